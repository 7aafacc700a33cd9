"""Imports the files in examples/ without an npu device, real or emulated."""

from __future__ import annotations

import functools
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

EXAMPLES = Path(__file__).parent.parent / "examples"


@functools.cache
def example(name: str) -> ModuleType:
    return load(EXAMPLES / f"{name}.py")


def load(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    # An example imports torch_npu for the sake of its main() alone.
    placeholder = ModuleType("torch_npu")
    sys.modules.setdefault("torch_npu", placeholder)
    try:
        spec.loader.exec_module(module)
    finally:
        if sys.modules["torch_npu"] is placeholder:
            del sys.modules["torch_npu"]
    return module
