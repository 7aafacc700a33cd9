"""The C++ that the CPU target is built from, besides the kernel: the model of the chip, and a kernel's launcher."""

from __future__ import annotations

import functools
import os
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

from backend_cce import rendering
from backend_cce.files import INCLUDE, ROOT
from backend_cce.source import KernelSource
from pypto_pro.core.machine import Core

HOST = ROOT / "host"
_LAUNCHER = "cpu_launcher.cpp.j2"

Files = Mapping[str, bytes]
"""Texts by their relative paths."""


def read() -> Files:
    """All of the model, under `include/` and `src/`. Builds use this copy, so an edit cannot get under an old hash."""
    files = {}
    for prefix, top in [("include", HOST / "include"), ("include", INCLUDE), ("src", HOST / "src")]:
        for parent, _, names in os.walk(top):
            folder = prefix + parent.removeprefix(str(top))
            for name in names:
                if not name.startswith("."):
                    files[f"{folder}/{name}"] = _contents(f"{parent}/{name}")
    return dict(sorted(files.items()))


def _contents(path: str) -> bytes:
    """Every process reads all the model, and a file object would cost more than the reading."""
    file = os.open(path, os.O_RDONLY)
    try:
        data = b""
        while piece := os.read(file, 64 * 1024):
            data += piece
        return data
    finally:
        os.close(file)


def write(files: Files, folder: Path) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text)


def kernel_headers(model: Files, *, reports: bool = False) -> Files:
    """All that a kernel can include. For `reports`, see model/instruction.h."""
    files = {name.removeprefix("include/"): text for name, text in model.items() if name.startswith("include/")}
    return {**files, "all.h": _prelude(b"", reports)}


def optimised_headers(model: Files, *, reports: bool = False) -> Files:
    """The same for a kernel's optimised build, which inlines some of the model."""
    inner = [name for name in model if name.startswith("src/") and name.endswith(".h")]
    files = {name.removeprefix("src/"): model[name] for name in inner}
    prelude = _prelude(b'#include "vector/common_instructions.h"\n', reports)
    return {**files, **kernel_headers(model), "all.h": prelude}


def _prelude(inlined: bytes, reports: bool) -> bytes:
    text = b'#include <pto/pto-inst.hpp>\n#include "pypto_pro.h"\n' + inlined
    if not reports:
        return text
    return b"#define MODEL_REPORTS\n" + text + b'#include "model/inputs.h"\n#include "model/loops.h"\n'


def units(model: Files) -> dict[str, list[bytes]]:
    """Each translation unit, with its text and that of our headers that it includes."""

    @functools.cache
    def included(file: str) -> list[str]:
        names = re.findall(r'^#include "(.+)"', model[file].decode(), re.MULTILINE)
        places = (posixpath.dirname(file), "include", "src")
        return [path for name in names for place in places if (path := posixpath.normpath(f"{place}/{name}")) in model]

    def texts(unit: str) -> list[bytes]:
        files = [unit]
        for file in files:
            files.extend(header for header in included(file) if header not in files)
        return [model[file] for file in files]

    return {name: texts(name) for name in model if name.endswith(".cpp")}


def is_of_estimator(name: str) -> bool:
    """The estimator of times is a library of its own, which calls the model. The model never calls it by name."""
    return name.startswith("src/timing/")


def launcher(source: KernelSource) -> str:
    return rendering.fill_in(_LAUNCHER, _launcher_texts(source), **_launcher_values(source))


def launcher_key(source: KernelSource) -> list[str]:
    """What decides the launcher, so that a look in the cache need not render it."""
    return rendering.key(_LAUNCHER, **_launcher_texts(source), **_launcher_values(source))


def reported_inputs(source: KernelSource) -> str:
    """What comes before the launcher in a build that reports; see model/inputs.h."""
    inputs = source.scope_inputs.items()
    return "".join(f"#define MODEL_INPUTS_{line} MODEL_INPUTS({', '.join(names)})\n" for line, names in inputs)


def _launcher_texts(source: KernelSource) -> dict[str, str]:
    types = [f"{slot.ctype}*" if slot.is_pointer else slot.ctype for slot in source.slots]
    arguments = [f"model::from_word<{type}>(slots[{index}])" for index, type in enumerate(types)]
    uses = [f"{slot.is_read + 2 * slot.is_written}, " for slot in source.slots]
    return {"name": source.name, "arguments": ",\n        ".join(arguments), "uses": "".join(uses)}


def _launcher_values(source: KernelSource) -> dict[str, object]:
    halves = {core.value: f"run_{core.value}" if core in source.cores else "nullptr" for core in Core}
    return {"cores": [core.value for core in source.cores], **halves}
