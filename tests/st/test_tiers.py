"""A kernel's optimised build does what its quick one does, comes by itself, and leaves nothing behind."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import pypto_pro.language as pl
from backend_cce.toolchain import instruction_sets
from backend_cce.toolchain.host_toolchain import Toolchain
from pypto_pro import timing
from pypto_pro.language import Vf as vf
from pypto_pro.runtime import tiers
from tests.st.test_instruction_sets import example, hostile, lanes
from tests.support import assert_same, compile_vf, cpu_only, error_of, run_vf, warnings_of

pytestmark = cpu_only
ROOT = Path(__file__).parents[2]
Row = pl.Tensor[[1, 64], pl.DT_FP32]


@pytest.fixture
def used(monkeypatch):
    """For each launch that could have taken the optimised build, whether it did."""
    launches = []
    choose = tiers.SecondTier.kernel

    def recorded(self):
        chosen = choose(self)
        launches.append(chosen is not None)
        return chosen

    monkeypatch.setattr(tiers.SecondTier, "kernel", recorded)
    monkeypatch.delenv("PYPTO_PRO_TIER", raising=False)
    return launches


@pytest.fixture
def in_both_tiers(used, monkeypatch):
    def run(action):
        results = []
        for tier in "quick", "optimised":
            monkeypatch.setenv("PYPTO_PRO_TIER", tier)
            used.clear()
            results.append(action())
            assert set(used) == {tier == "optimised"}
        return results

    return run


def masked():
    @pl.vector_function
    def everything(a, b, out):
        some, every = vf.update_mask(37), vf.create_mask()
        x, y = vf.load_align(a, 0), vf.load_align(b, 0)
        results = [op(x, y, some) for op in (vf.add, vf.div, vf.max, vf.min, vf.exp_sub)]
        results += [vf.muls(x, 0.3, some), vf.maxs(x, -0.0, every), vf.full(2.5, some), vf.full(x, some)]
        results += [vf.abs(x, some), vf.neg(x, every), vf.select(x, y, some), vf.exp(x, some), vf.sqrt(x, some)]
        results += [op(x, mask) for op in (vf.reduce_max, vf.reduce_min, vf.reduce_sum) for mask in (some, every)]
        [vf.store_align(out, result, every, i * 64) for i, result in enumerate(results)]
        vf.store_align(out, x, some, len(results) * 64)

    a, b = hostile(np.float32, 1), hostile(np.float32, 2)
    return run_vf(everything, a, b, out=np.tile(b, 21))


def all_bits():
    results = [
        lanes(np.float32, [pl.DT_FP16, pl.DT_INT32]),
        lanes(np.float16, [pl.DT_FP32]),
        masked(),
        example("softmax", "softmax", torch.float32, (19, 1000)),
    ]
    return [result.tobytes() for result in results]


@pytest.mark.parametrize("mode", ["fast", "strict"])
@pytest.mark.parametrize("instruction_set", instruction_sets.available())
def test_both_tiers_give_the_same_bits(instruction_set, mode, in_both_tiers, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ISA", instruction_set)
    monkeypatch.setenv("PYPTO_PRO_MODE", mode)

    quick, optimised = in_both_tiers(all_bits)

    assert quick == optimised


@pytest.mark.parametrize("instruction_set", instruction_sets.available())
def test_both_tiers_find_the_same_mistakes(instruction_set, in_both_tiers, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ISA", instruction_set)

    @pl.vector_function
    def careless(a, out):
        every = vf.create_mask()
        for at in pl.range(0, 128, 64):
            vf.store_align(out, vf.load_align(a, at), every, at)
        again = vf.load_align(out, 0)
        vf.mem_bar(mode=pl.MemBarMode.VV_ALL)
        vf.store_align(out, vf.add(again, vf.load_align(a, 96), every), every, 64)

    quick, optimised = in_both_tiers(lambda: warnings_of(run_vf, careless, np.ones((3, 128), np.float32)))

    assert {"missing-mem-bar", "undefined-data"} <= {finding.kind for finding in quick}
    assert quick == optimised


def test_both_tiers_print_and_assert_alike(in_both_tiers, capsys):
    @pl.vector_function
    def talkative(a, out):
        for at in pl.range(0, 128, 64):
            tripled = vf.load_align(a, at) * 3.0
            print(at, tripled)
            assert at < 64, "too far"

    def run():
        return warnings_of(run_vf, talkative, np.full(128, 7, np.float32)), capsys.readouterr().out

    quick, optimised = in_both_tiers(run)

    assert [finding.kind for finding in quick[0]] == ["failed-assertion"]
    assert "21." in quick[1]
    assert quick == optimised


def test_a_recorded_launch_has_an_optimised_build_that_gives_the_same_estimate(used, monkeypatch):
    kernel = scaler(2.0)

    with timing.record() as launches:
        for tier in ("quick", "optimised"):
            monkeypatch.setenv("PYPTO_PRO_TIER", tier)
            assert_same(scale(kernel), 2)

    assert used == [False, True]
    assert launches[0] == launches[1]


def scaler(factor):
    @pl.jit
    def kernel(x: Row, at: pl.DT_INT64):
        tile = pl.make_tile(pl.TileType(shape=[1, 64], dtype=pl.DT_FP32))
        with pl.section_vector():
            pl.load(tile, x, [0, 0])
            with pl.vector_scope():
                vf.store_align(tile, vf.load_align(tile, at) * factor, vf.create_mask())
            pl.store(x, tile, [0, 0])

    return kernel


def scale(kernel, at=0):
    x = np.ones((1, 64), np.float32)
    kernel(x, at)
    return x


@pytest.fixture
def new_factor():
    """One that makes a kernel which no cache holds."""
    return float(time.time_ns() // 1000 % 2**24)


@pytest.mark.parametrize("mode", ["fast", "checked"])
@pytest.mark.parametrize(("at", "kind"), [(1, "misaligned"), (1 << 20, "outside-memory")])
def test_both_tiers_fault_alike(mode, at, kind, in_both_tiers, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_MODE", mode)
    kernel = scaler(2.0)

    quick, optimised = in_both_tiers(lambda: error_of(scale, kernel, at))

    assert quick.kind == kind
    assert quick == optimised


def launch_until(condition, kernel, factor):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        assert_same(scale(kernel), factor)
        time.sleep(0.02)


def test_a_hot_kernel_is_optimised_and_stays_so_in_the_cache(used, new_factor, monkeypatch):
    kernel = scaler(new_factor)
    monkeypatch.setattr(tiers, "HOT_SECONDS", 1e9)
    scale(kernel)
    scale(kernel)
    assert used == [False, False]

    monkeypatch.setattr(tiers, "HOT_SECONDS", 1e-9)
    launch_until(lambda: used[-1], kernel, new_factor)

    used.clear()
    assert_same(scale(scaler(new_factor)), new_factor)
    assert used == [True]


def test_a_failed_build_is_tried_once_and_in_silence(used, new_factor, monkeypatch, tmp_path, capfd):
    attempts = tmp_path / "attempts"
    command = ["sh", "-c", 'echo attempt >> "$0"; echo no room; exit 1', str(attempts)]
    monkeypatch.setattr(Toolchain, "optimising_command", lambda *_: command)
    monkeypatch.setattr(tiers, "HOT_SECONDS", 1e-9)
    kernel = scaler(new_factor)
    scale(kernel)
    capfd.readouterr()

    launch_until(lambda: attempts.exists() and not tiers._building, kernel, new_factor)
    scale(kernel)

    assert not any(used)
    assert capfd.readouterr() == ("", "")
    monkeypatch.setenv("PYPTO_PRO_TIER", "optimised")
    assert "no room" in error_of(scale, kernel).message
    assert attempts.read_text() == "attempt\n"


def test_ctrl_c_stops_an_optimised_kernel_in_an_empty_endless_loop(used, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_TIER", "optimised")

    @pl.jit
    def spin(x: Row, n: pl.DT_INT64):
        tile = pl.make_tile(pl.TileType(shape=[1, 64], dtype=pl.DT_FP32))
        with pl.section_vector():
            with pl.vector_scope():
                vf.store_align(tile, vf.full(3.0), vf.create_mask())
            pl.store(x, tile, [0, 0])
            while n > 0:
                pass

    x = np.zeros((1, 64), np.float32)

    def interrupt_the_loop():
        deadline = time.monotonic() + 600
        while not x.any() and time.monotonic() < deadline:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    scale(spin)
    threading.Thread(target=interrupt_the_loop, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        spin(x, 1)

    assert_same(scale(spin), 3)
    assert all(used)


def test_a_shift_by_a_variable_keeps_a_kernel_in_the_quick_tier(used, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_TIER", "optimised")

    @pl.vector_function
    def shifted(a, out):
        for count in pl.range(1):
            vf.store_align(out, vf.load_align(a, (1 << count) - 1), vf.create_mask())

    assert_same(run_vf(shifted, np.ones(64, np.float32)), 1)
    assert used == []


@pytest.mark.parametrize(("length", "is_optimisable"), [(900, True), (1100, False)])
def test_a_very_long_vector_function_keeps_to_the_quick_tier(length, is_optimisable):
    @pl.vector_function
    def long(tile):
        value = vf.load_align(tile, 0)
        for _ in range(length):
            value = value * value
        vf.store_align(tile, value, vf.create_mask())

    assert compile_vf(long, pl.DT_FP32).source.is_optimisable == is_optimisable


def test_an_unknown_tier_is_refused(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_TIER", "2")

    found = error_of(scale, scaler(2.0))

    assert found.kind == "bad-environment"
    assert "optimised" in found.message


PROGRAM = """
import os, sys, time
import numpy as np
import pypto_pro.language as pl
from backend_cce.toolchain.host_toolchain import Toolchain
from pypto_pro.language import vf
from pypto_pro.runtime import tiers

@pl.jit
def kernel(x: pl.Tensor[[1, 64], pl.DT_FP32]):
    tile = pl.make_tile(pl.TileType(shape=[1, 64], dtype=pl.DT_FP32))
    with pl.section_vector():
        with pl.vector_scope():
            vf.store_align(tile, vf.full(41.5), vf.create_mask())
        pl.store(x, tile, [0, 0])

def launch():
    x = np.zeros((1, 64), np.float32)
    kernel(x)
    assert (x == 41.5).all()

ending, pids = sys.argv[1:]
# Like a compiler's driver, it has a child and a temporary file.
slow_compiler = 'touch "$TMPDIR/part.o"; sleep 600 & echo $PPID $$ $! > "$0.new"; mv "$0.new" "$0"; wait'
Toolchain.optimising_command = lambda *_: ["sh", "-c", slow_compiler, pids]
tiers.HOT_SECONDS = 1e-9
launch()
launch()
while not os.path.exists(pids):
    time.sleep(0.01)

if ending == "fork":
    if not os.fork():
        tiers.HOT_SECONDS = 1e9
        launch()
        sys.exit()
    assert os.wait()[1] == 0
    launch()
    assert os.listdir(os.environ["TMPDIR"]), "the child has ended its parent's build"
if ending == "orphan":
    if not os.fork():
        sys.stdin.read()
    os._exit(0)
if ending.startswith("SIG"):
    print("building", flush=True)
    while True:
        launch()
"""


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("ending", ["exit", "fork", "orphan", "SIGINT", "SIGKILL"])
def test_a_process_that_ends_during_a_build_leaves_nothing_behind(ending, tmp_path):
    program, pids, temporary = tmp_path / "program.py", tmp_path / "pids", tmp_path / "a temporary folder"
    program.write_text(PROGRAM)
    temporary.mkdir()
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(temporary), "PYPTO_PRO_TIER": "auto"}
    del environment["PYPTO_PRO_TARGET"]  # which would import torch
    command = [sys.executable, "-W", "error::ResourceWarning", program, ending, pids]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)

    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        if ending.startswith("SIG"):
            assert process.stdout.readline() == "building\n"
            process.send_signal(signal.Signals[ending])
        process.wait(600)
        if ending not in ("orphan", "SIGKILL"):  # which give Python no chance to wait
            assert not list(temporary.iterdir())
        deadline = time.monotonic() + 60
        while list(temporary.iterdir()) or any(map(is_running, pids.read_text().split())):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        _, errors = process.communicate()

    assert process.returncode == (-signal.Signals[ending] if ending.startswith("SIG") else 0)
    assert errors.endswith("KeyboardInterrupt\n") if ending == "SIGINT" else not errors
