"""A compiler for Ascend 950 kernels written in Python. Kernels use `pypto_pro.language`.

PYTEST_DONT_REWRITE, or `pytest.main` warns that it was imported too early to have its assertions rewritten.
"""

import importlib
import os
import sys
from typing import Any

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # On demand, so that importing one layer does not import those above it.
    if name in ("language", "runtime", "timing"):
        return importlib.import_module(f"{__name__}.{name}")
    if name == "InternalError":
        return importlib.import_module(f"{__name__}._errors").InternalError
    if name == "DataType" or name.startswith("DT_"):
        dtypes = importlib.import_module(f"{__name__}.core.dtypes").DataType
        if found := dtypes if name == "DataType" else dtypes.__members__.get(name.removeprefix("DT_")):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _follow_target() -> None:
    """Emulate the npu device if the environment asks for the CPU target."""
    if os.environ.get("PYPTO_PRO_TARGET") == "cpu":
        importlib.import_module(f"{__name__}.emulation").install()


class _MissingTorchNpu:
    """The last finder. It adds a way forward to "No module named 'torch_npu'"."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name != "torch_npu" or sys.meta_path[-1] is not self:
            return
        # Libraries look for the device with importlib.util.find_spec, which must not raise.
        if sys._getframe(2).f_code.co_name == "_find_and_load_unlocked":
            advice = "with no NPU, use `pypto-pro run FILE` or `pytest --pypto-target=cpu`"
            raise ModuleNotFoundError(f"No module named {name!r}; {advice}", name=name)


sys.meta_path.append(_MissingTorchNpu())
_follow_target()
