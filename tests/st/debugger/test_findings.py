"""`--pdb` stops at a fault or a mistake."""

import subprocess
import sys

import numpy as np
import pytest

from tests.command import pypto_pro
from tests.support import cpu_only, error_of, kernel_from, warnings_of
from tests.terminal import typing

pytestmark = cpu_only

RACE = """
    pl.load(tile, x, [n, 0])
    pl.mul(tile, tile, 2.0)
    out[0] = 1
"""
ARGUMENTS = "np.full((4, 64), 21, np.float32), np.zeros(4, np.int64), 1"


@pytest.fixture
def launcher(tmp_path, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_PDB", "1")

    def make(body, before=""):
        kernel = kernel_from(tmp_path, body, before)
        return lambda n: kernel(np.arange(256, dtype=np.float32).reshape(4, 64), np.zeros(4, np.int64), n)

    return make


def test_a_race_stops_before_its_instruction_and_still_raises(launcher):
    run = launcher(RACE)
    with typing("p float(tile[0, 1])", "n", "p float(tile[0, 1])", "c") as session:
        assert error_of(run, 1).kind == "race"
    assert "error[race]" in session.opening.answer
    assert session.opening.line == "pl.mul(tile, tile, 2.0)"
    assert session.printed == ["65.0", "130.0"]


def test_quitting_raises_the_finding_and_the_next_launch_works(launcher):
    run = launcher(RACE)
    for n in (1, 2):
        with typing("p n", "q") as session:
            assert error_of(run, n).kind == "race"
        assert session.printed == [str(n)]


def test_a_fault_stops_in_the_function_that_has_it(launcher):
    before = """
        def less(a):
            return a - 2

        def share(total, parts):
            each = total // less(parts)
            return each
    """
    run = launcher("for i in pl.range(4):\n    out[i] = share(n, i)", before)
    with typing("p total, parts", "up", "p i", "c") as session:
        assert error_of(run, 7).kind == "zero-divisor"
    assert session.opening.line == "each = total // less(parts)"
    assert session.printed == ["(7, 2)", "2"]


def test_a_deadlock_stops_at_the_wait(launcher):
    wait = "pl.system.sync_dst(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.V, event_id=n)"
    with typing("pipes", "p tile.shape", "c") as session:
        assert error_of(launcher(f"pl.expands(tile, 0.0)\n{wait}\npass"), 2).kind == "deadlock"
    assert session.opening.line == wait
    assert session.exchanges[0].answer.startswith("vector, pipe V: waits for event 2 from pipe MTE2 to pipe V")
    assert session.printed == ["(1, 64)"]


def test_a_failed_assertion_of_a_vector_function_stops(launcher):
    run = launcher("with pl.vector_scope():\n    for i in pl.range(4):\n        assert i < n")
    with typing("p i", "c") as session:
        assert error_of(run, 2).kind == "failed-assertion"
    assert session.printed == ["2"]


def test_what_would_not_raise_does_not_stop(launcher):
    with typing() as session:
        launcher(RACE.replace("2.0)", "2.0)  # pypto: ignore[race]"))(1)
        assert [finding.kind for finding in warnings_of(launcher(RACE), 1)] == ["race"]
    assert not session.screen.getvalue()


def program_with(folder, ending):
    kernel_from(folder, RACE, "import numpy as np")
    program = next(folder.glob("*.py"))
    program.write_text(program.read_text() + ending)
    return program


def test_run_takes_the_option(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    program = program_with(tmp_path, f"kernel({ARGUMENTS})\n")
    with typing("p int(tile[0, 0]) * 2", "q") as session:
        result = pypto_pro(capsys, "run", "--pdb", program)
    assert session.printed == ["42"]
    assert result.status == 1
    assert "error[race]" in result.err


def test_pytest_takes_the_option_and_gives_up_the_terminal(tmp_path, monkeypatch):
    monkeypatch.delenv("PYPTO_PRO_TARGET")
    program = program_with(tmp_path, f"def test_it():\n    kernel({ARGUMENTS})\n")
    command = [sys.executable, "-m", "pytest", "--pdb", "-p", "no:cacheprovider", program.name]
    done = subprocess.run(command, cwd=tmp_path, input="p int(tile[0, 0]) * 2\nq\nq\n", capture_output=True, text=True)
    assert "[block 0, vector] (Pdb) 42\n" in done.stdout
    assert "1 failed" in done.stdout
