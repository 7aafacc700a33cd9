import bdb
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import vf
from pypto_pro.runtime import locks
from tests.support import assert_same, cpu_only, kernel_from
from tests.terminal import typing

pytestmark = cpu_only

SCALE = 2.0
Rows = pl.Tensor[[pl.DYNAMIC, 192], pl.DT_FP32]
X = np.arange(3 * 192, dtype=np.float32).reshape(3, 192) / 7


def scaled(reg, factor):
    product = reg * factor
    return product + 1.0


@pl.vector_function
def scale_row(src, dst):
    for i in pl.range(3):
        reg = vf.load_align(src, i * 64)
        unused = i * 100  # noqa: F841
        result = scaled(reg, SCALE)
        vf.store_align(dst, result, offset=i * 64)


@pl.jit
def scale(x: Rows, out: Rows):
    src = pl.make_tile(pl.TileType(shape=[1, 192], dtype=pl.DT_FP32))
    dst = pl.make_tile(pl.TileType(shape=[1, 192], dtype=pl.DT_FP32))
    spare = pl.make_tile(pl.TileType(shape=[8, 192], dtype=pl.DT_FP32))  # noqa: F841
    with pl.section_vector():
        row = pl.get_block_idx()
        pl.load(src, x, [row, 0])
        breakpoint()
        scale_row(src, dst)
        pl.store(out, dst, [row, 0])


def line_of(text):
    with open(__file__, encoding="utf-8") as file:
        return next(number for number, line in enumerate(file, 1) if line.strip().startswith(text))


def debug(*commands, blocks=1):
    out = np.zeros_like(X)
    with typing(*commands) as session:
        scale[blocks](X, out)
    assert_same(out[:blocks], X[:blocks] * np.float32(SCALE) + np.float32(1))
    return session


def run(folder, body, before="", n=3):
    out = np.zeros(4, np.int64)
    kernel_from(folder, body, before)(np.ones((4, 64), np.float32), out, n)
    return out


@pytest.fixture(autouse=True)
def _default_hook(monkeypatch):
    monkeypatch.delenv("PYTHONBREAKPOINT", raising=False)


def test_it_stops_at_the_breakpoint_with_the_kernels_values():
    expressions = ["row", "(src == x[:1]).all()", "dst[0, :2]", "[SCALE * row for _ in range(2)]", "spare"]
    session = debug(*(f"p {expression}" for expression in expressions), "c")
    assert session.opening.line == "breakpoint()"
    assert session.exchanges[0].place == "block 0, vector"
    assert session.printed[0] == "0"
    assert "True" in session.printed[1]
    assert session.printed[2:] == [
        "array([undefined, undefined], dtype=float32)",
        "[0.0, 0.0]",
        "<a [8, 192] Vec tile of FP32 that nothing uses>",
    ]


def test_step_enters_calls_and_next_passes_over_them():
    session = debug("n", "s", "n", "n", "n", "s", "r", "n", "until", "c")
    assert [exchange.line.partition("  #")[0] for exchange in session.exchanges[:-1]] == [
        "scale_row(src, dst)",
        "for i in pl.range(3):",
        "reg = vf.load_align(src, i * 64)",
        "unused = i * 100",
        "result = scaled(reg, SCALE)",
        "product = reg * factor",
        "vf.store_align(dst, result, offset=i * 64)",
        "reg = vf.load_align(src, i * 64)",
        "unused = i * 100",
    ]


def test_a_conditional_breakpoint_stops_in_one_trip_of_a_vector_loop():
    session = debug(f"b {line_of('result = scaled')}, i == 2 and reg[0] > 0", "c", "p i, unused", "p reg.tolist()", "c")
    assert session.printed == ["(2, 200)", str(X[0, 128:].tolist())]


def test_where_up_and_list_follow_the_inlined_calls():
    session = debug("tbreak scaled", "c", "where", "args", "up", "p i", "ll", "up", "p row", "list", "n", "c")
    answers = {exchange.command: exchange.answer for exchange in session.exchanges}
    functions = [line.rpartition(")")[0].rpartition(")")[2] for line in answers["where"].splitlines()[::2]]
    assert functions == ["debug(", "scale(", "scale_row(", "scaled("]
    assert answers["args"].endswith("factor = 2.0")
    assert session.printed == ["0", "0"]
    assert "def scale_row(src, dst):" in answers["ll"]
    assert "->\t        scale_row(src, dst)" in answers["list"]
    assert session.exchanges[-2].line == "pl.store(out, dst, [row, 0])"


def test_display_shows_a_register_when_it_changes():
    session = debug(f"b {line_of('unused = ')}", "c", "display reg[:1]", "n", "c", "detach")
    assert "display" not in session.exchanges[3].answer
    assert f"display reg[:1]: {X[0, 64:65]!r}" in session.exchanges[4].answer


def test_stepping_through_every_line_gives_the_same_bits():
    # Each block has 2 statements after its breakpoint, 1 + 3 * 6 in its vector function, and 7 up to its breakpoint.
    session = debug(*["s"] * (21 + 28 + 1), blocks=2)
    assert session.exchanges[-1].place == "block 1, vector"


def test_jump_is_refused():
    assert "cannot jump" in debug("j 1", "c").exchanges[0].answer


def test_it_can_stay_with_a_block():
    session = debug("stay 2", "c", "p row", "stay one", "c", blocks=3)
    assert [exchange.place for exchange in session.exchanges[1:3]] == ["block 0, vector", "block 2, vector"]
    assert session.printed == ["2"]
    assert session.exchanges[3].answer.startswith("*** ")


def test_after_quitting_the_next_launch_works():
    handler = signal.getsignal(signal.SIGINT)
    out = np.zeros_like(X)
    with typing("s", "s", "s", "q"), pytest.raises(bdb.BdbQuit):
        scale[2](X, out)
    assert not out.any()
    assert signal.getsignal(signal.SIGINT) is handler
    is_free = []
    other = threading.Thread(target=lambda: is_free.append(locks.chip.acquire(False) and not locks.chip.release()))
    other.start()
    other.join()
    assert is_free == [True]
    debug("detach", blocks=3)


def test_a_launch_from_the_prompt_is_refused_and_harms_nothing():
    session = debug("p scale(X, X.copy())", "n", "p row", "c")
    assert "cannot launch a kernel" in session.printed[0]
    assert session.printed[1] == "0"


def test_ctrl_c_at_the_prompt_does_not_end_the_launch():
    session = debug("signal.raise_signal(signal.SIGINT)", "p row", "c")
    assert "KeyboardInterrupt" in session.exchanges[0].answer
    assert session.printed == ["0"]


def test_pythonbreakpoint_0_switches_it_off(monkeypatch):
    monkeypatch.setenv("PYTHONBREAKPOINT", "0")
    assert not debug(blocks=3).screen.getvalue()


seen_by_hook = []


def hook():
    frame = sys._getframe(1)
    seen_by_hook.append((frame.f_code.co_name, frame.f_lineno, frame.f_locals["row"]))


def test_another_hook_is_called_from_the_kernels_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "hooks", sys.modules[__name__])
    monkeypatch.setenv("PYTHONBREAKPOINT", "hooks.hook")
    debug(blocks=2)
    assert seen_by_hook == [("scale", line_of("breakpoint()"), row) for row in (0, 1)]


def test_it_stops_in_short_form_code_and_in_its_last_trip():
    @pl.jit
    def total(x: pl.Tensor[[pl.DYNAMIC], pl.DT_FP32], y: pl.Tensor[[pl.DYNAMIC], pl.DT_FP32]):
        with pl.section_vector():
            for src, dst in pl.stream(x, out=y, size=128):
                with pl.vector_scope():
                    sums = vf.full(0.0)
                    for at in vf.lanes(src):
                        piece = vf.load_as(src, at, pl.DT_FP32)
                        sums += piece
                        breakpoint()
                    breakpoint()
                    sums = vf.sum(sums)
                    for at in vf.lanes(src):
                        piece = vf.load_as(src, at, pl.DT_FP32)
                        vf.store_as(dst, piece + sums, at)

    x, y = np.arange(70, dtype=np.float32), np.zeros(70, np.float32)
    show = "p at, src.shape, piece[5:7].tolist()"
    with typing(show, "c", show, "c", "p at, sums[5:7].tolist()", "c") as session:
        total(x, y)
    assert session.printed == ["(0, (1, 70), [5.0, 6.0])", "(64, (1, 70), [69.0, None])", "(64, [74.0, 6.0])"]
    assert_same(y, x + x.sum())


def test_both_kinds_of_core_stop_and_show_what_is_pending():
    @pl.jit
    def mixed(out: pl.Tensor[[4], pl.DT_INT64]):
        with pl.section_cube():
            side = "cube"
            pl.system.set_cross_core(pipe=pl.PipeType.FIX, event_id=3)
            pl.system.sync_src(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.MTE1, event_id=1)
            pl.system.mutex_lock(pipe=pl.PipeType.M, mutex_id=7)
            breakpoint()
            pl.system.mutex_unlock(pipe=pl.PipeType.M, mutex_id=7)
            pl.system.sync_dst(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.MTE1, event_id=1)
        with pl.section_vector():
            side = pl.get_subblock_idx()  # noqa: F841
            pl.system.wait_cross_core(pipe=pl.PipeType.V, event_id=3)
            breakpoint()

    with typing("p side", "pipes", "c", "p side", "c", "p side", "pipes", "c") as session:
        mixed(np.zeros(4, np.int64))
    places = [exchange.place for exchange in session.exchanges if exchange.command == "p side"]
    assert places == ["block 0, cube", "block 0, vector 0", "block 0, vector 1"]
    assert session.printed == ["'cube'", "0", "1"]
    assert [line.partition(", since")[0] for line in session.exchanges[1].answer.splitlines()] == [
        "cube, pipe M: holds mutex 7",
        "cube, pipe MTE1: has yet to wait for event 1 from pipe MTE2 to pipe MTE1",
        "vector 0: has yet to wait for cross-core event 3 from the cube core",
        "vector 1: has yet to wait for cross-core event 3 from the cube core",
    ]
    assert session.exchanges[-2].answer == "No pipe has a pending flag or lock"


def test_a_step_follows_its_thread_past_a_barrier(tmp_path):
    before = """
        @pl.simt.function(max_threads=32)
        def each(out, n):
            i = pl.simt.linear_thread_idx()
            if i == 2:
                breakpoint()
            pl.simt.syncthreads()
            out[i] = i * n
    """
    with typing("n", "n", "p i, out.tolist()", "up", "p x.shape", "down", "n", "c") as session:
        out = run(tmp_path, "each[4](out, n)\npass", before)
    assert {exchange.place for exchange in session.exchanges[:-1]} == {"block 0, vector, thread 2"}
    assert session.printed == ["(2, [0, 3, 0, 0])", "(4, 64)"]
    assert (session.exchanges[-2].line, session.exchanges[-1].place) == ("pass", "block 0, vector")
    assert out.tolist() == [0, 3, 6, 9]


def test_a_name_that_this_path_has_not_assigned_is_not_defined(tmp_path):
    body = "if n > 5:\n    high = n\nelse:\n    low = n\npl.printf('before\\n')\nbreakpoint()"
    with typing("p high", "p low", "c") as session:
        run(tmp_path, body)
    assert session.opening.answer.startswith("before\n")
    assert "NameError" in session.printed[0]
    assert session.printed[1] == "3"


def test_a_launch_on_another_thread_stops_too():
    sessions = []
    thread = threading.Thread(target=lambda: sessions.append(debug("p row", "c")))
    thread.start()
    thread.join()
    assert sessions[0].printed == ["0"]


def test_a_program_is_debugged_through_a_pipe(tmp_path):
    kernel_from(tmp_path, "out[0] = n + 1\nbreakpoint()")
    program = next(tmp_path.glob("*.py"))
    with program.open("a") as file:
        file.write("import numpy as np\nkernel(np.ones((4, 64), np.float32), np.zeros(4, np.int64), 41)\n")
    done = subprocess.run([sys.executable, program], input="p int(out[0])\nc\n", capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "[block 0, vector] (Pdb) 42\n" in done.stdout
