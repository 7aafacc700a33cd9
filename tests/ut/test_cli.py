"""The command line, the pytest option and PYPTO_PRO_TARGET, each in a process of its own."""

import os
import subprocess
import sys
import textwrap
from importlib.machinery import PathFinder
from pathlib import Path

import pytest

import pypto_pro

ROOT = Path(pypto_pro.__file__).parent.parent


@pytest.fixture
def python(tmp_path):
    """Runs Python in a folder that holds `files`, with none of our variables but those given."""

    def run(*arguments, files=None, **variables):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        env = {name: value for name, value in os.environ.items() if not name.startswith(("PYPTO", "TORCH_DEVICE"))}
        env |= {"PYTHONPATH": f"{ROOT}{os.pathsep}{tmp_path}", "PYTHONUTF8": "1", **variables}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, encoding="utf-8", timeout=300)

    return run


@pytest.mark.parametrize("ending", ["", "sys.exit(3)", "sys.exit('bad')", "fail()", "def broken(:"])
def test_run_behaves_as_python_does(python, ending):
    program = f"""
        import atexit, pickle, sys
        from beside import fail
        class Saved: ...
        def f(x: int): ...
        atexit.register(lambda: print(len(pickle.dumps(Saved()))))
        print(__name__, __file__, __package__, sys.argv, sys.path[0], f.__annotations__)
        {ending}
    """
    files = {"a 目录/main.py": program, "a 目录/beside.py": "def fail():\n    raise KeyError(1)"}
    arguments = ["a 目录/main.py", "--", "--help", "-x", ""]
    theirs, ours = python(*arguments, files=files), python("-m", "pypto_pro", "run", *arguments)
    assert (ours.returncode, ours.stdout, ours.stderr) == (theirs.returncode, theirs.stdout, theirs.stderr)
    assert ours.stdout or "SyntaxError" in ours.stderr


def test_run_prints_diagnostics_with_only_the_programs_frames(python):
    program = """
        from pypto_pro._errors import warn
        from pypto_pro.core.diagnostics import Diagnostic, Span
        from pypto_pro.runtime import jit
        warn(Diagnostic("odd", Span(__file__, 1), "something", severity="warning"))
        def main():
            jit(auto_mutx=True)
        main()
    """
    done = python("-m", "pypto_pro", "run", "p.py", files={"p.py": program})
    assert done.returncode == 1
    assert done.stderr.startswith("p.py:1:1: warning[odd]: something\nTraceback (most recent call last):\n")
    assert [line.split()[-1] for line in done.stderr.splitlines() if "File" in line] == ["<module>", "main"]
    assert done.stderr.endswith(
        "p.py:6:5: error[bad-option]: jit got an unexpected keyword argument 'auto_mutx'\n"
        " 6 |     jit(auto_mutx=True)\n"
        "   |     ^^^^^^^^^^^^^^^^^^^\n"
        " help: did you mean auto_mutex?\n"
    )


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["--version"], 0, f"pypto-pro {pypto_pro.__version__}"),
        (["run", "absent.py"], 2, "cannot read absent.py: No such file"),
        (["report", "."], 2, "cannot read .: Is a directory"),
        (["dump", "empty.py"], 1, "empty.py defines no kernel"),
        (["dump", "empty.py", "--shape", "x=wide"], 2, "'x=wide' is not of the form x=64x128"),
    ],
)
def test_the_command_explains_itself(python, arguments, status, said):
    done = python("-m", "pypto_pro", *arguments, files={"empty.py": ""})
    assert (done.returncode, said in done.stdout + done.stderr) == (status, True), done


def test_a_low_layer_imports_nothing_above_it(python):
    code = "import sys, pypto_pro as p; print(p.DT_FP16 is p.DataType.FP16, p.InternalError.__name__, *sys.modules)"
    same, name, *modules = python("-c", code).stdout.split()
    assert (same, name) == ("True", "InternalError")
    assert not {"pypto_pro.runtime", "pypto_pro.emulation", "torch", "numpy", "jinja2"} & set(modules)


def test_the_variable_emulates_the_device_even_if_torch_is_imported_first(python):
    entry_points = (ROOT / "pyproject.toml").read_text().partition('"torch.backends"]\n')[2].splitlines()[0]
    files = {
        "installed-1.dist-info/METADATA": "Name: installed\nVersion: 1\n",
        "installed-1.dist-info/entry_points.txt": "[torch.backends]\n" + entry_points.replace('"', ""),
    }
    code = "import torch, torch_npu; print(torch.ones(1).npu().device)"
    done = python("-c", code, files=files, PYPTO_PRO_TARGET="cpu")
    assert done.stdout == "npu:0\n", done.stderr


def test_a_missing_torch_npu_points_to_the_run_command(python):
    code = "import importlib.util, pypto_pro; print(importlib.util.find_spec('torch_npu')); import torch_npu"
    done = python("-c", code)
    if PathFinder.find_spec("torch_npu"):
        pytest.skip("torch_npu is installed")
    assert done.stdout == "None\n"
    assert "ModuleNotFoundError: No module named 'torch_npu'; with no NPU, use `pypto-pro run FILE`" in done.stderr


@pytest.mark.parametrize(
    ("options", "variables", "said"),
    [
        ([], {}, "target=None emulated=False"),
        (["--pypto-target=cpu"], {}, "target=cpu emulated=True"),
        (["--pypto-target", "npu"], {}, "target=npu emulated=False"),
        (["--pypto-target=npu"], {"PYPTO_PRO_TARGET": "cpu"}, "unset it to test on an NPU"),
        ([], {"PYPTO_PRO_TARGET": "gpu"}, "must be cpu or npu, not 'gpu'"),
    ],
)
def test_the_pytest_option_chooses_the_target_before_conftest_runs(python, options, variables, said):
    conftest = """
        import os, sys
        print(f"target={os.environ.get('PYPTO_PRO_TARGET')} emulated={'pypto_pro.emulation' in sys.modules}")
    """
    arguments = ["-m", "pytest", "-s", "-p", "pypto_pro_entry.pytest_plugin", *options]
    done = python(*arguments, files={"conftest.py": conftest}, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", **variables)
    assert said in done.stdout + done.stderr


KERNELS = """
    import pypto_pro.language as pl
    from pypto_pro.runtime.tilingkey import TilingKeyField
    from factory import imported, make
    print("chatter")

    class Key:
        Mode = TilingKeyField(bits=1, values=[3, 12345])

    @pl.jit
    def any_size(x: pl.Tensor[[pl.DYNAMIC, 8], pl.DT_INT32]):
        x[0, 0] = 1

    @pl.jit(tiling_key=Key, datatype={"p": "io"})
    def particular(x: pl.Tensor[[pl.STATIC, ...], pl.DT_INT32], p: pl.Ptr[pl.DT_UINT8]):
        x[0, 0] = Mode
        x[0, 1] = x.shape[1]

    table = [make()]
    if __name__ == "__main__":
        raise SystemExit("not when imported")
"""
FACTORY = """
    import pypto_pro.language as pl

    def make():
        @pl.jit
        def from_factory(n: pl.DT_INT32): pass
        return from_factory

    @pl.jit
    def imported(n: pl.DT_INT32): pass
"""
CHOICES = ["--kernel", "particular", "--shape", "x=2x54321", "--key", "Mode=12345", "--dtype", "p=fp16"]


@pytest.fixture
def pypto(python):
    def run(command, *flags, more="", **variables):
        files = {"k.py": KERNELS + more, "factory.py": FACTORY}
        return python("-m", "pypto_pro", command, "k.py", *flags, files=files, **{"PATH": "", **variables})

    return run


def test_dump_prints_the_files_own_kernels_and_says_what_others_need(pypto):
    done = pypto("dump")
    names = ["any_size", "from_factory", "particular", "imported", "chatter"]
    assert (done.returncode, [name for name in names if name in done.stdout]) == (0, names[:2]), done.stderr
    assert "skipped particular, which needs --shape x=... --dtype p=... --key Mode=..." in done.stderr


@pytest.mark.parametrize("form", [[], ["--ir"]])
def test_dump_flags_supply_what_a_launch_would(pypto, form):
    done = pypto("dump", *CHOICES, *form)
    assert (done.returncode, done.stderr) == (0, "chatter\n")
    assert ["12345" in done.stdout, "54321" in done.stdout, "#include" in done.stdout] == [True, True, not form]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--kernel", "any"], "has no kernel any; it has any_size, particular and from_factory"),
        (["--key", "Mood=3"], "no kernel takes --key Mood"),
        ([*CHOICES, "--key", "Mode=4"], "Mode cannot be 4"),
        (["--shape", "x=2x9"], "axis 1 must be 8"),
    ],
)
def test_dump_refuses_flags_that_do_not_fit(pypto, flags, said):
    done = pypto("dump", *flags)
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr


def test_dump_reports_a_faulty_kernel_and_goes_on(pypto):
    more = "    @pl.jit\n    def faulty(n: pl.DT_INT32): n = absent\n    make()\n"
    done = pypto("dump", "--kernel", "faulty", "--kernel", "from_factory", more=more)
    assert (done.returncode, "k.py:22:33: error[undefined-name]" in done.stderr) == (1, True), done.stderr
    assert "from_factory" in done.stdout


@pytest.mark.parametrize(("more", "status"), [("", 141), ("raise BrokenPipeError", 1)])
def test_dump_ends_quietly_only_if_it_is_its_reader_that_has_left(tmp_path, more, status):
    (tmp_path / "k.py").write_text(f"import pypto_pro.language as pl\n@pl.jit\ndef k(n: pl.DT_INT32): pass\n{more}")
    command = [sys.executable, "-m", "pypto_pro", "dump", tmp_path / "k.py"]

    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        if not more:
            process.stdout.close()
        said = process.stderr.read()

    assert (process.returncode, said.splitlines()[-1:]) == (status, ["BrokenPipeError"] * bool(more))


def test_build_hands_each_kernel_to_bisheng(pypto, tmp_path):
    bisheng = tmp_path / "cann/bin/bisheng"
    bisheng.parent.mkdir(parents=True)
    bisheng.write_text('#!/bin/sh\n[ "$1" = --version ] && exit\nfor last; do :; done\necho "$@" > "$last"\n')
    bisheng.chmod(0o755)
    done = pypto("build", *CHOICES, ASCEND_HOME_PATH=str(tmp_path / "cann"), PYPTO_PRO_CACHE=str(tmp_path / "cache"))
    name, _, library = done.stdout.strip().partition(": ")
    assert (done.returncode, name) == (0, "particular"), done.stderr
    assert "-xcce" in Path(library).read_text()
