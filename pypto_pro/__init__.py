"""A compiler for Ascend 950 kernels written in Python. Kernels use `pypto_pro.language`."""

import importlib
import os
from typing import Any

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # On demand, so that importing one layer does not import those above it.
    if name in ("language", "runtime"):
        return importlib.import_module(f"{__name__}.{name}")
    if name == "InternalError":
        return importlib.import_module(f"{__name__}._errors").InternalError
    if name == "DataType" or name.startswith("DT_"):
        dtypes = importlib.import_module(f"{__name__}.dtypes").DataType
        if found := dtypes if name == "DataType" else dtypes.__members__.get(name.removeprefix("DT_")):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _follow_target() -> None:
    """Emulate the npu device if the environment asks for the CPU target. torch also calls this, as it is imported."""
    if os.environ.get("PYPTO_PRO_TARGET") == "cpu":
        importlib.import_module(f"{__name__}.emulation").install()


_follow_target()
