"""Tests run on the CPU target unless another is chosen, in strict mode, and any warning of ours fails them."""

import os
import signal

import pytest

from pypto_pro import emulation

os.environ["PYPTO_PRO_MODE"] = "strict"
os.environ.pop("PYPTO_PRO_ALLOW", None)
os.environ["PYPTO_PRO_TARGET"] = os.environ.get("PYPTO_PRO_TARGET") or "cpu"
if os.environ["PYPTO_PRO_TARGET"] == "cpu":
    emulation.install()

pytest_plugins = ["tests.signatures.plugin"]


def pytest_addoption(parser):
    parser.addoption("--update-golden", action="store_true", help="rewrite the files that hold expected output")


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "error::pypto_pro._errors.KernelWarning")


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_interrupts():
    """A suite that was started in the background ignores SIGINT, and so would the programs that it starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def device():
    """The npu device of the chosen target, real or emulated."""
    import torch
    import torch_npu  # noqa: F401

    torch.npu.set_device("npu:0")
    return "npu:0"
