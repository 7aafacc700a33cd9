"""The benchmarks run, and time nothing whose result is wrong. No test here looks at a time."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks import cli, estimates, latency, throughput
from benchmarks.contestants import CHECKED, FAST, TRITON
from benchmarks.kernels import ours
from benchmarks.table import Row, Target
from benchmarks.workloads import WORKLOADS, WrongResult

SMALL = {
    "softmax": [(32, 512)],
    "short_softmax": [(31, 500)],
    "exp_sub": [(32, 512)] * 2,
    "matmul": [(128, 256), (256, 256)],
    "attention": [(1, 256, 128)] * 3,
}


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_TARGET", "cpu")


def small(name):
    return replace(WORKLOADS[name], shapes=SMALL[name])


@pytest.mark.parametrize("name", WORKLOADS)
def test_our_result_is_accepted_until_one_value_is_off(name):
    workload = small(name)
    CHECKED.ready(workload)
    result = FAST.ready(workload).once()

    result.flat[result.argmax()] *= 1.01

    with pytest.raises(WrongResult, match="gets 1 of the"):
        workload.check("fast", result)


def test_a_result_that_only_broadcasts_to_the_right_one_is_refused():
    workload = small("softmax")

    with pytest.raises(WrongResult, match="shape"):
        workload.check("fast", workload.expected[np.newaxis])


def test_a_kernel_that_writes_nothing_ends_the_run_without_a_row(monkeypatch, capsys):
    monkeypatch.setattr(ours, "softmax_kernel", {(None, ours.BLOCKS): lambda x, out: None})

    assert cli.main(["--work", "softmax", "--rows", "checked"]) == 1

    printed = capsys.readouterr()
    assert "softmax" not in printed.out
    assert printed.err.endswith("error: checked gets 1048576 of the 1048576 values of softmax 2048x512 wrong\n")


def test_an_estimate_is_compared_with_a_checked_run(monkeypatch):
    monkeypatch.setattr(estimates, "_SOFTMAX_SHAPES", [(9, 100)])
    monkeypatch.setattr(estimates, "_LAYER_NORM_SHAPES", [(3, 100)])

    rows = list(estimates.over_checked([small("exp_sub")], 0))

    assert [row.work for row in rows] == ["exp_sub 32x512", "examples/softmax.py 9x100", "examples/layer_norm.py 3x100"]
    assert {row.target for row in rows} == {Target(2)}


def test_a_missing_peer_is_a_row(monkeypatch):
    monkeypatch.setattr(throughput, "TRITON", replace(TRITON, package="absent_peer"))

    (row,) = throughput.triton_over_fast(small("softmax"), 0)

    assert str(row).endswith("| absent_peer is not installed |  | 50x or more | not measured |")


@pytest.mark.parametrize(
    ("value", "target", "ending"),
    [
        (3.5, Target(4), "| 3.5x | 4x or less | met |"),
        (4.5, Target(4), "| 4.5x | 4x or less | missed |"),
        (1234.5, Target(50, or_more=True), "| 1234x | 50x or more | met |"),
        (49, Target(50, or_more=True), "| 49x | 50x or more | missed |"),
    ],
)
def test_a_row_says_whether_its_target_is_met(value, target, ending):
    assert str(Row("figure", "work", "measured", value, target)).endswith(ending)


@pytest.fixture
def environments(monkeypatch):
    """Those asked for. The work is done in this process and its warm cache instead, since a build takes long."""
    asked = []

    def in_this_process(function, *args, environment):
        asked.append(environment)
        return function(*args)

    monkeypatch.setattr(latency, "in_fresh_process", in_this_process)
    return asked


def test_the_first_build_is_timed_with_a_cache_of_its_own(environments, monkeypatch):
    monkeypatch.setattr(latency, "perf_counter", iter([100.0, 145.0]).__next__)

    (row,) = latency.first_build(0)

    assert str(row).endswith("| 45 s | 30 s or less | missed |")
    (environment,) = environments
    assert not Path(environment["PYPTO_PRO_CACHE"]).exists()


def test_the_first_build_of_a_kernel_that_writes_nothing_gives_no_row(environments, monkeypatch):
    monkeypatch.setattr(latency, "_kernel_in", lambda file: lambda a, b, out: None)

    with pytest.raises(WrongResult, match="gets 64 of the 64 values"):
        list(latency.first_build(0))
