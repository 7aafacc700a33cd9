"""Real builds in a cache that is shared, interrupted, damaged, read-only or full."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.runtime import cache, cpu_build, npu
from tests.support import cpu_only

pytestmark = cpu_only
ROOT = Path(__file__).parents[2]
PROGRAM = """
import os, sys
import numpy as np
import pypto_pro.language as pl
from pypto_pro._errors import PyptoProError

def result(n):
    @pl.jit
    def kernel(x: pl.Tensor[[1], pl.DT_INT64]):
        with pl.section_vector():
            x[0] = x[0] + n

    x = np.array([100])
    try:
        kernel(x)
    except PyptoProError as failure:
        return failure.message
    return x[0]

for step in sys.argv[1:]:
    if step.isdigit():
        print(result(int(step)), flush=True)
    else:
        assert os.system(step) == 0
"""


def adder(n):
    @pl.jit
    def kernel(x: pl.Tensor[[1], pl.DT_INT64]):
        with pl.section_vector():
            x[0] = x[0] + n

    return kernel


def result(kernel):
    x = np.array([100])
    kernel(x)
    return x[0]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A cache of the test's own, which has the model and nothing else."""
    with cpu_build.built(adder(0).compile_for().source, 600) as (model, _):
        shutil.copytree(model.parent, tmp_path / "cache" / model.parent.relative_to(cache.root()))
    monkeypatch.setenv("PYPTO_PRO_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def start(tmp_path):
    """Starts a process whose steps are shell commands, or numbers for a kernel to add to 100."""
    (tmp_path / "program.py").write_text(PROGRAM)

    def start(*steps, prefix=()):
        command = [*prefix, sys.executable, tmp_path / "program.py", *map(str, steps)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"PYTHONPATH": str(ROOT)})

    return start


def lines(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return output.splitlines()


def halve(file):
    os.truncate(file, file.stat().st_size // 2)


def test_eight_processes_that_want_one_kernel_all_get_it(folder, start):
    processes = [start(7) for _ in range(8)]

    assert [lines(process) for process in processes] == [["107"]] * 8
    assert [len(list((folder / kind).iterdir())) for kind in ("cpu", "cpu-headers", "cpu-precompiled")] == [1, 1, 1]


def test_threads_build_and_launch_while_the_cache_is_trimmed(folder, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_CACHE_LIMIT", "1")
    shared = adder(50)

    with cpu_build.built(shared.compile_for().source, 600), ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda n: (result(adder(n)), result(shared)), range(1, 5)))

    assert found == [(101, 150), (102, 150), (103, 150), (104, 150)]
    assert len(list((folder / "cpu").iterdir())) < 5


def test_a_process_killed_while_its_compiler_writes_harms_no_other(folder, start):
    victim = start(7)
    while not any(folder.glob("cpu-precompiled/*.pypto-partial/*/prelude.h")):
        assert victim.poll() is None
        time.sleep(0.005)
    victim.kill()
    victim.communicate()
    assert victim.returncode == -signal.SIGKILL

    assert lines(start(7)) == ["107"]
    assert not list(folder.glob("*/*.pypto-*"))


@pytest.mark.parametrize(("pattern", "n"), [("cpu/*/kernel.so", 7), ("*/*/prelude.h.gch", 8), ("*/*/vector.h", 8)])
def test_a_truncated_file_is_built_again(folder, start, pattern, n):
    result(adder(7))
    halve(*folder.glob(pattern))

    assert lines(start(n)) == [str(100 + n)]


def test_a_truncated_model_is_linked_again(request, start):
    objects = cache.root() / "cpu-objects"
    folder = request.getfixturevalue("folder")
    shutil.copytree(objects, folder / objects.name, ignore=shutil.ignore_patterns("*.pypto-*"))
    halve(*folder.glob("cpu-model/*/*.so"))

    assert lines(start(7)) == ["107"]


def test_a_truncated_npu_library_is_built_again(folder, tmp_path, monkeypatch):
    bisheng = tmp_path / "bin/bisheng"
    bisheng.parent.mkdir()
    bisheng.write_text('#!/bin/sh\n[ "$1" = --version ] && exit\nfor last; do :; done; echo whole > "$last"\n')
    bisheng.chmod(0o755)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    monkeypatch.setenv("PATH", str(bisheng.parent))
    source = adder(7).compile_for().source
    halve(npu.build(source))

    assert npu.build(source).read_text() == "whole\n"


@pytest.fixture
def on_own_disk(folder, start):
    """Runs steps with the cache moved to a small disk that only that process sees. Permissions would not stop root."""
    prefix = ["unshare", "--map-root-user", "--mount"]
    mount = f"mount -t tmpfs -o size=64m,mode=700 none {shlex.quote(str(folder))}"
    if not shutil.which("unshare") or subprocess.run([*prefix, "sh", "-c", mount], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    # The shell stays in the folder that the mount covers.
    move = f'cd "$PYPTO_PRO_CACHE" && {mount} && cp -r . "$PYPTO_PRO_CACHE"'
    return lambda *steps: lines(start(move, *steps, prefix=prefix))


def test_a_read_only_cache_serves_what_it_has_and_refuses_the_rest(folder, on_own_disk):
    found = on_own_disk(7, 'mount -o remount,bind,ro "$PYPTO_PRO_CACHE"', 7, 8)

    assert found == ["107", "107", f"cannot use {folder} as the build cache: Read-only file system"]


def test_a_full_disk_is_named_whoever_was_writing_and_leaves_nothing_bad(folder, on_own_disk):
    def leave(kib):
        return f'cd "$PYPTO_PRO_CACHE"; cat /dev/zero >> filler 2> /dev/null; truncate -s -{kib}K filler'

    # It fills as we write the headers, as they are precompiled, and as a kernel is compiled.
    found = on_own_disk(leave(0), 7, leave(1000), 7, leave(40000), 7, leave(12), 8, 7, leave(1000), 8)

    full = f"cannot use {folder} as the build cache: No space left on device"
    assert found == [full, full, "107", full, "107", "108"]
