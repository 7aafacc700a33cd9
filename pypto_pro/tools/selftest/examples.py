"""The examples that ship with the package, and their kernels."""

from __future__ import annotations

import contextlib
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import pypto_pro
from backend_cce.source import KernelSource
from pypto_pro.runtime.jit import Kernel, observing
from pypto_pro.tools.aot.library import Library
from pypto_pro.tuning.autotuned import without_untuned

_PACKAGE = Path(pypto_pro.__file__).resolve().parent
# A wheel carries them inside the package; a checkout keeps them beside it.
_FOLDER = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parent / "examples"
_ONLY_FOR_LAUNCHING = ("torch", "torch.distributed", "torch_npu", "pypto_pro.torch_ops")


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.py"))}


def sources(example: Path) -> list[KernelSource]:
    """An example whose kernel has STATIC axes, or constexprs with no default, gives them as SHAPES and CONSTEXPRS."""
    kernels: list[Kernel] = []
    with observing(kernels.append), _without_torch():
        names = runpy.run_path(str(example))
    library = Library(example.stem)
    for kernel in without_untuned(kernels):
        constexprs = names.get("CONSTEXPRS") or kernel.example_constexprs()
        library.add(kernel, names.get("SHAPES", {}), {}, only={}, constexprs=constexprs, suffix="")
    return [variant.source for variant in library.variants]


@contextlib.contextmanager
def _without_torch() -> Iterator[None]:
    """A machine that has CANN may have no torch, or one that cannot be imported."""
    stub = mock.MagicMock()
    before = {name: sys.modules.get(name) for name in _ONLY_FOR_LAUNCHING}
    sys.modules.update(dict.fromkeys(before, stub))
    try:
        with mock.patch.object(pypto_pro, "torch_ops", stub, create=True):
            yield
    finally:
        for name, module in before.items():
            if module is None:
                del sys.modules[name]
            else:
                sys.modules[name] = module
