"""The `--pypto-target` option. Every pytest run of the environment loads this file, so it does nothing unasked."""

from __future__ import annotations

import os
import sys

import pytest

import pypto_pro_entry

TARGETS = ("cpu", "npu")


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


def pytest_report_header() -> list[str]:
    target = os.environ.get("PYPTO_PRO_TARGET")
    version = getattr(sys.modules.get("pypto_pro"), "__version__", None)
    return [f"pypto_pro {version}: target {target}"] if target and version else []
