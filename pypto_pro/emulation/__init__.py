"""An `npu` device for machines that have none, so that programs written for the Ascend 950 run unchanged."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import calling_line

TORCH_VERSION = "2.12"
"""The first that has the private parts that the device stands on."""
_AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"


def install() -> None:
    """Provide `device="npu"`, `torch.npu` and `torch_npu` for the rest of the process, as soon as it imports torch."""
    if _HOOK not in sys.meta_path:
        if torch := sys.modules.get("torch"):
            _activate(torch)
        sys.meta_path.insert(0, _HOOK)


def _activate(torch: ModuleType) -> None:
    if getattr(getattr(torch, "npu", None), "is_emulated", False):
        return
    if problem := too_old(torch):
        # Kernels on numpy arrays and CPU tensors still work.
        warnings.warn(problem, RuntimeWarning, stacklevel=2)
    elif (owner := torch._C._get_privateuse1_backend_name()) != "privateuseone":
        message = f"cannot emulate the npu device: torch has already loaded a real backend, {owner!r}"
        advice = f"start the program with `pypto-pro run`, or set {_AUTOLOAD}=0"
        raise error("emulation", calling_line(), message, advice)
    else:
        importlib.import_module("pypto_pro.emulation.backend").register()


def too_old(torch: ModuleType) -> str | None:
    if hasattr(torch._C, "_acc") and hasattr(torch._C.StorageBase, "_swap_data_ptr_"):
        return None
    problem = f"the emulated npu device needs torch {TORCH_VERSION} or later, and this is torch {torch.__version__}"
    if has_real_torch_npu():
        return f"{problem}; torch-npu depends on that version, so use another environment for the CPU target"
    return f"{problem}; run: pip install 'torch>={TORCH_VERSION}'"


def has_real_torch_npu() -> bool:
    """Whether it is installed. The stand-in may answer for its import, so this looks only at the path."""
    return PathFinder.find_spec("torch_npu") is not None


class _ImportHook:
    """Activates the device once torch has been imported, and answers for `torch_npu` and a missing `pypto`."""

    def __init__(self) -> None:
        self._searching = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name == "torch_npu":
            return ModuleSpec(name, _StandInLoader())
        if name not in ("torch", "pypto") or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if name == "pypto":
            # A mere folder of that name, such as a clone of upstream, has no origin.
            return spec if spec and spec.origin else ModuleSpec(name, _StandInLoader())
        if spec and spec.loader:
            spec.loader = _TorchLoader(spec.loader)
        return spec


class _TorchLoader(Loader):
    def __init__(self, loader: Loader):
        self._loader = loader

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__spec__.loader = module.__loader__ = self._loader
        # Otherwise torch loads a real torch_npu, which takes the device's name, or fails where CANN is missing.
        # Child processes must not inherit the setting: autoloading is how they get the emulated device.
        before = os.environ.get(_AUTOLOAD)
        os.environ[_AUTOLOAD] = "0"
        try:
            self._loader.exec_module(module)
        finally:
            if before is None:
                del os.environ[_AUTOLOAD]
            else:
                os.environ[_AUTOLOAD] = before
        _activate(module)


class _StandInLoader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if name == "torch_npu" and (problem := too_old(importlib.import_module("torch"))):
            raise ImportError(problem, name=name)
        # An import gives whatever is in sys.modules when it ends.
        sys.modules[name] = importlib.import_module(f"{__name__}.{name}")


_HOOK = _ImportHook()
