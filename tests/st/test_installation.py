"""The wheel, installed in an environment of its own, on a machine where CANN puts the vendor's pypto_pro first."""

import os
import shlex
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

from tests import stand_ins
from tests.support import cpu_only

pytestmark = cpu_only

ROOT = Path(__file__).parents[2]
WHICH = "import pypto_pro; print('ours' if hasattr(pypto_pro, '__version__') else pypto_pro.WHOSE)"


def succeed(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """It borrows torch and the other dependencies from the environment of the tests."""
    home = tmp_path_factory.mktemp("installed")
    succeed(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", home, cwd=ROOT)
    succeed(sys.executable, "-m", "venv", "--without-pip", home / "venv")
    install = ["install", "--no-deps", "--no-index", "--no-compile", *home.glob("*.whl")]
    succeed(sys.executable, "-m", "pip", "--python", home / "venv/bin/python", *install)
    [site] = home.glob("venv/lib/python*/site-packages")
    borrowed = [folder for folder in sys.path if Path(folder).name in ("site-packages", "dist-packages")]
    (site / "borrowed.pth").write_text("\n".join(borrowed))
    vendor = home / "cann/python/site-packages"
    (vendor / "pypto_pro").mkdir(parents=True)
    (vendor / "pypto_pro/__init__.py").write_text("WHOSE = 'vendor'\n")
    return SimpleNamespace(programs=home / "venv/bin", site=site, vendor=vendor)


@pytest.fixture
def run(installed, tmp_path, monkeypatch):
    """Runs one of the environment's programs, which must succeed, and gives what it prints."""
    monkeypatch.setenv("PYTHONPATH", str(installed.vendor))
    for name in ("PYPTO_PRO_TARGET", "PYTEST_ADDOPTS"):
        monkeypatch.delenv(name, raising=False)
    shutil.copy(ROOT / "examples/exp_sub.py", tmp_path)

    def run(program, *arguments, **variables):
        return succeed(installed.programs / program, *arguments, cwd=tmp_path, env=os.environ | variables)

    return run


def test_no_extra_can_replace_the_torch_of_a_board(installed):
    [wheel] = metadata.distributions(name="pypto-pro", path=[str(installed.site)])
    needs = [Requirement(text) for text in wheel.requires]

    assert [str(need) for need in needs if "torch" in need.name] == ['torch; extra == "cpu"']


def test_a_program_that_does_not_ask_gets_the_vendors_package(run, tmp_path):
    """And `pytest.main` finds nothing to warn of, though torch has loaded our entry point."""
    (tmp_path / "test_which.py").write_text(f"def test_which():\n    {WHICH}\n")

    said = run("python", "-c", "import torch, pytest; raise SystemExit(pytest.main(['-s', '-W', 'error']))")

    assert "test_which.py vendor\n" in said


@pytest.mark.parametrize("target", ["cpu", "npu"])
def test_the_variable_chooses_our_package(run, target):
    assert run("python", "-c", WHICH, PYPTO_PRO_TARGET=target) == "ours\n"


def test_pytest_main_has_no_warning_about_a_package_that_is_imported_already(run, tmp_path):
    (tmp_path / "test_nothing.py").write_text("def test_nothing(): pass\n")
    program = "import pypto_pro.language, backend_cce, pytest; raise SystemExit(pytest.main(['-W', 'error']))"

    assert "1 passed" in run("python", "-c", program, PYPTO_PRO_TARGET="cpu")


def test_asking_too_late_does_not_break_torch(run):
    program = """if True:
        import os, sys, pypto_pro
        os.environ["PYPTO_PRO_TARGET"], sys.stderr = "cpu", sys.stdout
        import torch
    """
    assert "Set PYPTO_PRO_TARGET before Python starts" in run("python", "-c", program)


def test_the_command_runs_our_kernels(run):
    assert run("pypto-pro", "run", "exp_sub.py") == "exp_sub matches torch\n"


def test_python_dash_m_and_its_children_get_our_package(run, tmp_path):
    (tmp_path / "parent.py").write_text(f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {WHICH!r}])\n")

    assert run("python", "-m", "pypto_pro", "run", "parent.py") == "ours\n"


def test_dash_m_may_be_joined_to_other_options(run):
    assert run("python", "-Bmpypto_pro", "--version").startswith("pypto-pro ")


def test_the_pytest_option_runs_our_kernels(run, tmp_path):
    (tmp_path / "test_example.py").write_text("from exp_sub import main as test_example\n")

    assert "1 passed" in run("python", "-m", "pytest", "--pypto-target=cpu")


def test_the_doctor_names_the_vendors_folder_and_the_way_to_choose(run, installed, tmp_path, monkeypatch):
    stand_ins.install_modules(tmp_path / "modules", monkeypatch, torch="__version__, _C = '2.9.0', None")

    said = run("pypto-pro", "doctor")

    assert f"another pypto_pro, in {installed.vendor}, comes first" in said
    assert "set PYPTO_PRO_TARGET to npu or cpu" in said
    assert "ok       torch            2.9.0" in said  # which a child process found
    assert "CPU target: ready" in said


BISHENG = """#!/bin/sh
if [ "$1" = --version ]; then echo stand-in; exit; fi
for library; do :; done
grep -q 'vexpdif(' "$(dirname "$library")/kernel.cpp" || exit 1
exec COMPILER -shared -fPIC -x c++ - -o "$library" <<'END'
extern "C" int printf(const char*, ...);
extern "C" int call_kernel(unsigned blocks, void* stream) { return printf("%u blocks on %p", blocks, stream) < 0; }
END
"""
TORCH_NPU = """
import torch
from pypto_pro import emulation

emulation.install()
torch.npu.is_emulated = False
torch.npu.current_stream().npu_stream = 0xC0FFEE
"""


def test_the_variable_takes_a_kernel_to_the_launch_on_an_npu(run, tmp_path, monkeypatch):
    compiler = shutil.which("g++") or shutil.which("clang++")
    if not compiler:
        pytest.skip("the stand-in for bisheng needs a host C++ compiler")
    stand_ins.install_cann(tmp_path / "cann", monkeypatch)
    (tmp_path / "cann/bin/bisheng").write_text(BISHENG.replace("COMPILER", shlex.quote(compiler)))
    stand_ins.install_modules(tmp_path / "modules", monkeypatch, torch_npu=TORCH_NPU)
    program = """if True:
        import torch, exp_sub
        exp_sub.exp_sub_kernel[None, 8](*(torch.zeros(64, device="npu:0") for _ in range(3)))
    """

    said = run("python", "-c", program, PYPTO_PRO_TARGET="npu", PYPTO_PRO_CACHE=str(tmp_path / "cache"))

    assert said == "8 blocks on 0xc0ffee"
