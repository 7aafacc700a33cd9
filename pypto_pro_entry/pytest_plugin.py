"""`--pypto-target`, and pdb in kernels. Every pytest run of the environment loads this, so it does nothing unasked."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator

import pytest

import pypto_pro_entry

TARGETS = ("cpu", "npu")

_configs: list[pytest.Config] = []
"""Of the runs that are under way, the innermost last."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("pypto_pro").addoption(
        "--pypto-target",
        choices=TARGETS,
        help="run kernels on the CPU, with an emulated npu device, or on a real NPU (default: $PYPTO_PRO_TARGET)",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This early, because a conftest may import torch_npu."""
    option, variable = early_config.known_args_namespace.pypto_target, os.environ.get("PYPTO_PRO_TARGET")
    if variable and variable not in TARGETS:
        raise pytest.UsageError(f"PYPTO_PRO_TARGET must be cpu or npu, not {variable!r}")
    if option == "npu" and variable == "cpu":
        raise pytest.UsageError("PYPTO_PRO_TARGET=cpu has already emulated the device: unset it to test on an NPU")
    if option:
        os.environ["PYPTO_PRO_TARGET"] = option  # for workers and other child processes too
    if option or variable:
        try:
            pypto_pro_entry.import_ours()
        except Exception as problem:
            raise pytest.UsageError(f"cannot run kernels on the {option or variable} target: {problem}") from None


def pytest_configure(config: pytest.Config) -> None:
    _configs.append(config)
    config.add_cleanup(_configs.pop)  # type: ignore[arg-type]
    if config.getoption("usepdb", False):
        patch = pytest.MonkeyPatch()
        patch.setenv("PYPTO_PRO_PDB", "1")
        config.add_cleanup(patch.undo)


@contextlib.contextmanager
def terminal() -> Iterator[None]:
    """Within the block, pytest captures neither input nor output. A kernel's debugger prompts in it."""
    capture = _configs[-1].pluginmanager.getplugin("capturemanager") if _configs else None
    # A test that has put its own stream in place of stdin means to answer the prompt itself.
    if capture is None or not type(sys.stdin).__module__.startswith("_pytest."):
        yield
        return
    capture.suspend(in_=True)
    try:
        print()  # after the line of progress
        yield
    finally:
        capture.resume()


def pytest_report_header() -> list[str]:
    target = os.environ.get("PYPTO_PRO_TARGET")
    version = getattr(sys.modules.get("pypto_pro"), "__version__", None)
    return [f"pypto_pro {version}: target {target}"] if target and version else []
