"""`pypto-pro doctor`, on machines that lack things or have broken ones."""

import re

import pytest

from tests.command import pypto_pro
from tests.stand_ins import install_cann, install_modules, install_pto

TORCH = """
from types import SimpleNamespace as Names
__version__, _C = "2.9.0", Names()
npu = Names(device_count=lambda: {count}, get_device_properties=lambda index: Names(
    name={chip!r}, cube_core_num=32, vector_core_num=64))
"""
A_950 = TORCH.format(count=2, chip="Ascend950PR_9589")
TORCH_NPU = "__version__ = '2.9.0.post2'"


@pytest.fixture
def doctor(tmp_path, capsys, monkeypatch):
    """Gives the exit status, and each line's state and text by its subject."""
    for name in ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CXX", "absent++")
    monkeypatch.setenv("PYPTO_PRO_CACHE", str(tmp_path / "cache"))

    def run(torch=None, torch_npu=None):
        install_modules(tmp_path / "modules", monkeypatch, torch=torch, torch_npu=torch_npu)
        done = pypto_pro(capsys, "doctor")
        assert done.err == ""
        checks, verdicts = done.out.split("\n\n")
        lines = re.findall(r"^(\w+) +(.{17})(.*(?:\n .*)*)", checks, re.MULTILINE)
        found = {subject.strip(): f"{state}: {text}" for state, subject, text in lines}
        return done.status, found | dict(line.split(": ") for line in verdicts.splitlines())

    return run


def test_a_bare_machine_is_told_how_to_get_each_thing(doctor):
    status, found = doctor()

    assert status == 1
    assert found["CPU target"] == "not ready; see C++ compiler"
    for subject, advice in [("C++ compiler", "apt install"), ("CANN", "set_env.sh"), ("torch", "pip install")]:
        assert re.fullmatch(rf"missing: .*\n +help: .*{advice}.*", found[subject])


def test_older_pto_headers_are_named_and_still_ready(doctor, tmp_path, monkeypatch):
    install_cann(tmp_path / "cann", monkeypatch)
    install_pto(tmp_path / "cann", "9.0")

    _, found = doctor()

    assert re.match(r"(?s)ok: .*as in CANN 9.0\n.*PYPTO_PRO_CANN_VERSION=9.0 ", found["PTO headers"])
    assert found["NPU builds"] == "ready"


def test_a_board_with_an_older_torch_is_ready_for_the_npu(doctor, tmp_path, monkeypatch):
    install_cann(tmp_path / "cann", monkeypatch)

    status, found = doctor(A_950, TORCH_NPU)

    assert (status, found["NPU launches"]) == (0, "ready")
    assert found["CANN"] == f"ok: 9.1.0 in {tmp_path}/cann"
    assert found["device"] == "ok: npu:0 of 2 is an Ascend950PR_9589, with 32 cube and 64 vector cores"
    assert re.match("missing: .*needs torch 2.*this is torch 2.9.0", found["emulated npu"])
    assert "pip install" not in found["emulated npu"]  # another torch would break torch_npu


@pytest.mark.parametrize(
    ("torch", "torch_npu", "subject", "said"),
    [
        ("raise OSError('libtorch.so is damaged')", None, "torch", "problem: .*OSError: libtorch.so is damaged"),
        ("import os; os.abort()", None, "torch", "problem: the process died of Aborted"),
        (A_950, "raise ImportError('libhccl.so')", "torch_npu", "problem: .*libhccl.so.*\n.*pip uninstall"),
        (A_950, "import os; print('no driver'); os._exit(3)", "torch_npu", "problem: .*status 3.*\n +no driver"),
        (TORCH.format(count=0, chip=""), TORCH_NPU, "device", "missing: .*\n.*npu-smi"),
        (TORCH.format(count="1 / 0", chip=""), TORCH_NPU, "device", "problem: ZeroDivisionError"),
        (TORCH.format(count=1, chip="Ascend910B3"), TORCH_NPU, "device", "problem: .*Ascend910B3\n.*only for the"),
    ],
    ids=range(7),
)
def test_a_broken_torch_or_device_is_named(doctor, torch, torch_npu, subject, said):
    _, found = doctor(torch, torch_npu)

    assert re.match(said, found[subject])
    assert subject in found["NPU launches"]


@pytest.mark.parametrize(
    ("removed", "subject"), [("bin/bisheng", "bisheng"), ("include/pto/npu/a5", "PTO headers"), ("lib64", "CANN")]
)
def test_a_part_that_cann_lacks_is_named(doctor, tmp_path, monkeypatch, removed, subject):
    install_cann(tmp_path / "cann", monkeypatch)
    (tmp_path / "cann" / removed).rename(tmp_path / "gone")
    monkeypatch.setenv("PATH", "")

    _, found = doctor()

    assert found["NPU builds"] == f"not ready; see {subject}"
    assert "help: " in found[subject]


def test_a_bad_setting_cache_compiler_and_upstreams_wheel_are_all_reported(doctor, tmp_path, monkeypatch):
    wheel = tmp_path / "site/pypto-0.2.1.dist-info"
    wheel.mkdir(parents=True)
    (wheel / "METADATA").write_text("Name: pypto\nVersion: 0.2.1\n")
    (wheel / "RECORD").write_text("pypto/__init__.py,,\npypto_pro/__init__.py,,\n")
    monkeypatch.syspath_prepend(wheel.parent)
    monkeypatch.setattr("pypto_pro.__file__", str(wheel.parent / "pypto_pro/__init__.py"))
    (tmp_path / "old++").write_text('#!/bin/sh\n[ "$1" = --version ] || { echo no -std=c++17; exit 1; }\n')
    (tmp_path / "old++").chmod(0o755)
    monkeypatch.setenv("CXX", str(tmp_path / "old++"))
    monkeypatch.setenv("PYPTO_PRO_CACHE", str(wheel / "RECORD/cache"))
    monkeypatch.setenv("PYPTO_PRO_MODE", "quick")

    _, found = doctor()

    assert found["CPU target"] == "not ready; see installation, settings, cache and C++ compiler"
    assert "upstream's pypto 0.2.1 also installs" in found["installation"]
    assert "not 'quick'" in found["settings"]
    assert "cannot compile C++17: no -std=c++17" in found["C++ compiler"]


def test_modules_in_the_working_folder_are_not_taken_for_the_installed_ones(doctor, tmp_path, monkeypatch):
    for name in ("random", "torch"):
        (tmp_path / f"{name}.py").write_text("1 / 0")
    monkeypatch.chdir(tmp_path)

    assert doctor(A_950)[1]["torch"] == "ok: 2.9.0"


def test_a_bad_thread_count_is_reported(doctor, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", "many")

    assert doctor()[1]["settings"].startswith("problem: PYPTO_PRO_THREADS must be")


def test_a_cache_limit_that_would_stop_every_build_is_reported(doctor, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_CACHE_LIMIT", "large")

    assert doctor()[1]["cache"].startswith("problem: PYPTO_PRO_CACHE_LIMIT is 'large'")
