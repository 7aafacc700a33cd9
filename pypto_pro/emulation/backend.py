"""Registers the emulated device with torch, in the slot that torch_npu uses."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

from torch.utils.backend_registration import _setup_privateuseone_for_python_backend, rename_privateuse1_backend

_PACKAGE = "pypto_pro.emulation"
_ALIASES = {
    "torch.npu": f"{_PACKAGE}.npu",
    "torch_npu.npu": f"{_PACKAGE}.npu",
    "torch_npu": f"{_PACKAGE}.torch_npu",
}
_REGISTERING = (
    *("operators", "storages", "pinned", "accelerator", "compiling"),
    *("npu.npugraph_ex.backend", "torch_npu.namespace"),
)


def register() -> None:
    # The other modules name the device as they load, so they cannot be imported sooner.
    rename_privateuse1_backend("npu")
    _setup_privateuseone_for_python_backend("npu", backend_module=importlib.import_module(_ALIASES["torch.npu"]))
    for name in _REGISTERING:
        importlib.import_module(f"{_PACKAGE}.{name}").register()
    for alias, name in _ALIASES.items():
        sys.modules[alias] = importlib.import_module(name)
    sys.meta_path.insert(0, _SubmoduleAliases())


class _SubmoduleAliases(Loader):
    """Makes `import torch_npu.npu.amp` give our module. Python would run its file a second time, under that name."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        for alias, package in _ALIASES.items():
            if name.startswith(f"{alias}."):
                ours = package + name.removeprefix(alias)
                return ModuleSpec(name, self, loader_state=ours) if importlib.util.find_spec(ours) else None
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        # An import gives whatever is in sys.modules when it ends.
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)
