"""No command or variable destroys a file that it did not write."""

import sys
from pathlib import Path

import pytest

from tests import stand_ins
from tests.command import pypto_pro
from tests.support import kernel_from

PROGRAM = '''"""Review with: pypto-pro report k.py"""
import pypto_pro.language as pl

@pl.jit
def kernel(out: pl.Tensor[[1], pl.DT_INT64]):
    with pl.section_vector():
        out[0] = 1
'''
COMMANDS = {"k.html": ["report", "k.py"], "pypto-pro-selftest.md": ["selftest", "--only", "exp_sub"]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stand_ins.install_modules(tmp_path / "modules", monkeypatch, torch=None, torch_npu=None)
    for name in ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CXX", "absent++")
    Path("k.py").write_text(PROGRAM)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("k.html", "<h1>Notes</h1> I ran pypto-pro report"),
        ("pypto-pro-selftest.md", "# pypto-pro selftest\n\nMy notes"),
    ],
)
def test_a_file_that_only_mentions_the_command_is_kept(capsys, name, text):
    Path(name).write_text(text)

    done = pypto_pro(capsys, *COMMANDS[name])

    assert (done.status, "is not a report" in done.err, Path(name).read_text()) == (1, True, text)


def test_the_kernels_own_source_is_kept(capsys):
    assert pypto_pro(capsys, "report", "k.py", "-o", "k.py").status == 1
    assert Path("k.py").read_text() == PROGRAM


@pytest.mark.parametrize("name", COMMANDS)
def test_a_report_is_replaced_until_someone_edits_it(capsys, name):
    assert [pypto_pro(capsys, *COMMANDS[name]).err for _ in range(2)] == ["", ""]
    edited = Path(name).read_text() + "Seen on the board in room 4.\n"
    Path(name).write_text(edited)

    done = pypto_pro(capsys, *COMMANDS[name])

    assert (done.status, "has been edited" in done.err, Path(name).read_text()) == (1, True, edited)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_report_whose_end_was_cut_off_counts_as_edited(capsys, name):
    pypto_pro(capsys, *COMMANDS[name])
    edited = "".join(Path(name).read_text().splitlines(keepends=True)[:-1]) + "My notes\n"
    Path(name).write_text(edited)

    done = pypto_pro(capsys, *COMMANDS[name])

    assert ("has been edited" in done.err, Path(name).read_text()) == (True, edited)


def test_a_private_report_stays_private(capsys):
    pypto_pro(capsys, "report", "k.py")
    Path("k.html").chmod(0o600)

    assert pypto_pro(capsys, "report", "k.py").status == 0
    assert Path("k.html").stat().st_mode & 0o777 == 0o600


def test_a_name_that_is_too_long_gets_a_message(capsys):
    done = pypto_pro(capsys, "report", "k.py", "-o", "a" * 300)

    assert (done.status, "cannot write" in done.err) == (1, True)


def test_what_the_program_itself_writes_is_kept(capsys):
    Path("k.py").write_text(PROGRAM + "import pathlib\npathlib.Path('k.html').write_text('a plot')\n")

    done = pypto_pro(capsys, "report", "k.py")

    assert (done.status, Path("k.html").read_text()) == (1, "a plot")


def test_a_misspelt_kernel_does_not_empty_the_page(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # which the program replaces

    done = pypto_pro(capsys, "report", "k.py", "--run", "--kernel", "kernle")

    assert done.err == "pypto-pro: no such kernel: k.py has no kernel kernle; it has kernel"
    assert not Path("k.html").exists()


@pytest.mark.parametrize("as_link", [False, True])
def test_a_dump_keeps_what_has_taken_its_name(tmp_path, monkeypatch, as_link):
    monkeypatch.setenv("PYPTO_PRO_DUMP", "dumps")
    kernel = kernel_from(tmp_path, "out[0] = n")
    text = kernel.compile_for().source.text
    [taken] = Path("dumps").glob("*.cpp")
    if as_link:
        taken.unlink()
        taken.symlink_to(tmp_path / "notes.txt")
    taken.write_text("mine")

    kernel.compile_for()
    kernel.compile_for()

    found = {path.name: path.read_text() for path in Path("dumps").glob("*.cpp")}
    assert found == {taken.name: "mine", f"{taken.stem}-2.cpp": text}
