"""`pypto-pro profile`, and its trace."""

import itertools
import json
import re
import sys

import pytest

from pypto_pro.timing import recording
from tests.command import pypto_pro
from tests.support import cpu_only

pytestmark = cpu_only
REMARK = '"},{ \\ </script> 加'
PROGRAM = f"""import sys
import numpy as np
import pypto_pro.language as pl

@pl.jit
def double(x: pl.Tensor[[pl.DYNAMIC, 4096], pl.DT_FP32]):
    with pl.section_vector():
        for row in pl.share(x.shape[0]):
            for src, dst in pl.stream(x[row, :], out=x[row, :], size=4096):
                pl.add(dst, src, src)  # {REMARK}

@pl.jit
def unused(n: pl.DT_INT32):
    pass

print("given", sys.argv[1:])
double[2](np.ones((2, 4096), np.float32))
double[2](np.ones((16, 4096), np.float32))
"""


@pytest.fixture
def profile(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])

    def run(*flags, more=""):
        (tmp_path / "a b.py").write_text(PROGRAM + more, encoding="utf-8")
        return pypto_pro(capsys, "profile", "a b.py", *flags)

    return run


def test_each_kernel_gets_the_estimate_of_its_longest_launch(profile):
    done = profile("--chip", "950DT_9581", "--l2", "warm", "--", "--chip", "x")

    assert done.status == 0, done.err
    assert done.out.startswith("given ['--chip', 'x']\n")
    longest = float(
        re.search(r"double \(a b.py:6\): an estimated (\S+) us on the 950DT_9581, from a warm", done.out)[1]
    )
    total = float(re.search(r"the longest of 2, which add up to (\S+) us", done.out)[1])
    assert total / 2 < longest < total
    assert "2, where the chip runs 64 at once" in done.out
    assert f"a b.py:10  pl.add(dst, src, src)  # {REMARK}" in done.out
    assert "unused" not in done.out


def test_a_launch_under_the_debugger_is_estimated_too(profile, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_PDB", "1")

    assert "the longest of 2" in profile().out


def test_a_launch_too_long_to_estimate_is_named_and_the_program_goes_on(profile, monkeypatch):
    monkeypatch.setattr(recording, "MOST_STEPS", 200)  # the shorter launch of `double` has fewer

    done = profile(more="unused(1)")

    assert done.status == 0, done.err
    assert "double (a b.py:6): a launch is too long to estimate: it issues over 200 instructions" in done.out
    assert re.findall(r"(\w+) \(.*an estimated", done.out) == ["unused"]
    assert profile().status == 1


def test_a_launch_too_long_to_estimate_gets_its_page_without_a_timeline(profile, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(recording, "MOST_STEPS", 200)
    (tmp_path / "long.py").write_text(PROGRAM, encoding="utf-8")

    done = pypto_pro(capsys, "report", "long.py", "--run")

    page = (tmp_path / "long.html").read_text(encoding="utf-8")
    assert (done.status, done.out) == (0, "long.html: kernels 1, errors 0, warnings 0\n")
    assert "There is no timeline, since a launch is too long to estimate" in page
    assert 'class="timeline"' not in page


def test_what_is_not_modelled_is_named(profile):
    more = """
@pl.vector_function(mode="simt", max_threads=32)
def fill(x):
    x[pl.simt.thread_idx().x] = 1.0

@pl.jit
def threads(x: pl.Tensor[[32], pl.DT_FP32]):
    with pl.section_vector():
        fill[32](x)

threads(np.ones(32, np.float32))
"""

    done = profile("--kernel", "threads", more=more)

    assert re.search(r"Not modelled  SIMT at a b.py:\d+; so the estimate is probably too low", done.out), done.err
    assert "double" not in done.out


def test_the_trace_has_each_instruction_on_its_pipe_and_source_stays_text(profile, tmp_path):
    profile("--trace", "out.json")

    events = json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    pipes = {each["tid"]: each["args"]["name"] for each in events if each["name"] == "thread_name"}
    launch, *work = (each for each in events if each["ph"] == "X")
    adds = [each for each in work if each["name"].endswith(REMARK) and pipes[each["tid"]] == "V"]
    assert (len(adds), len({each["pid"] for each in adds})) == (16, 2)
    assert {each["args"]["line"] for each in adds} == {"a b.py:10"}
    assert max(each["ts"] + each["dur"] for each in work) <= launch["dur"]
    for track in pipes:
        for before, after in itertools.pairwise(each for each in work if each["tid"] == track):
            assert before["ts"] + before["dur"] <= after["ts"] + 1e-9


def test_only_an_unedited_trace_is_replaced(profile, tmp_path):
    trace = tmp_path / "out.json"
    assert [profile("--trace", trace).status for _ in range(2)] == [0, 0]
    written = trace.read_text()

    for theirs in ['{"traceEvents": []}', written.replace("double", "mine"), written[: len(written) // 2]]:
        trace.write_text(theirs)
        done = profile("--trace", trace)

        assert (done.status, done.out, trace.read_text()) == (1, "", theirs)
        assert "name another file with --trace" in done.err


def test_a_program_that_fails_still_gets_the_profile_of_what_it_launched(profile):
    done = profile(more="1 / 0")

    assert (done.status, "ZeroDivisionError" in done.err, "an estimated" in done.out) == (1, True, True)


@pytest.mark.parametrize(("name", "said"), [("unused", "nothing to estimate"), ("absent", "no such kernel")])
def test_a_profile_of_nothing_is_a_failure(profile, name, said):
    done = profile("--kernel", name)

    assert (done.status, said in done.err) == (1, True)
