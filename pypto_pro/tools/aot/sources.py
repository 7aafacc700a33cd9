"""Every source file of a library's folder, and the CMake project that builds them."""

from __future__ import annotations

import os
from pathlib import Path

from backend_cce.files import INCLUDE
from backend_cce.rendering import render
from backend_cce.toolchain import dialects, host_sources, host_toolchain, instruction_sets, npu_toolchain
from pypto_pro.core import cann, kinds
from pypto_pro.core.chips import DEFAULT_CHIP
from pypto_pro.core.diagnostics import listing
from pypto_pro.runtime import cache
from pypto_pro.tools.aot import interface
from pypto_pro.tools.aot.library import Library, Variant

_LAUNCHER = Path(__file__).with_name("launcher")
"""The C++ that starts a kernel in a program with no Python."""

Files = dict[str, bytes]
"""By their paths in the folder."""


def fixed_files() -> Files:
    """Those that are the same for every library."""
    kinds_header = render("project/kinds.h.j2", kinds=kinds)
    return {
        "src/chip.h": render("project/chip.h.j2", chip=DEFAULT_CHIP).encode(),
        "src/kinds.h": kinds_header.encode(),
        **_tree(_LAUNCHER / "include", "include"),
        **_tree(_LAUNCHER / "src", "src"),
        **_tree(host_sources.HOST, "model"),
        **_tree(INCLUDE, "kernels"),
    }


def generated_files(library: Library) -> Files:
    texts = interface.files(library)
    dialect = dialects.chosen_dialect(library.span)
    for variant in library.variants:
        texts[f"kernels/{variant.name}/kernel.cpp"] = variant.source.text
        texts[f"kernels/{variant.name}/launcher.cpp"] = host_sources.launcher(variant.source)
        texts[f"kernels/{variant.name}/call_kernel.cpp"] = dialect.launcher(variant.source)
    return {name: text.encode() for name, text in texts.items()}


def cmake_project(library: Library, files: Files) -> Files:
    """For a folder that holds `files`, with or without compiled libraries among them."""
    model = {name: data for name, data in files.items() if name.startswith("model/")}
    units = [name for name in model if name.endswith(".cpp")]
    prebuilt = (Path(name).name for name in files if name.startswith("lib/cpu/libpypto-model-"))
    isa = instruction_sets.chosen(library.span)
    needs = [need for variant in library.variants for need in variant.source.cann_needs]
    text = render(
        "project/CMakeLists.txt.j2",
        library=library.name,
        variants=[{"name": variant.name, "bisheng": _bisheng(variant)} for variant in library.variants],
        need=max(needs, key=lambda need: need.release, default=None),
        releases=cann.Cann,
        processor=f'"{os.uname().machine}"',
        isa=isa,
        isa_choices=listing(dict.fromkeys([isa, "portable"])),
        isa_flags=instruction_sets.flags(library.span),
        features=processor_features(library),
        prebuilt_model=next(prebuilt, '""'),
        model_sources=[name for name in units if not host_sources.is_of_estimator(name.removeprefix("model/"))],
        model_hash=cache.digest(model.values()),
        model_flags=host_toolchain.MODEL_FLAGS,
        kernel_flags=host_toolchain.KERNEL_FLAGS,
    )
    return {"CMakeLists.txt": text.encode()}


def processor_features(library: Library) -> str:
    """What the model needs, as /proc/cpuinfo names it."""
    return ",".join(flag.removeprefix("-m") for flag in instruction_sets.flags(library.span))


def _bisheng(variant: Variant) -> str:
    """The command of a first launch, with CMake's variables for this machine's paths."""
    compiler, home, toolkit = (Path(f"${{PYPTO_PRO_{name}}}") for name in ("BISHENG", "CANN", "TOOLKIT"))
    dialect = dialects.chosen_dialect(variant.source.span)
    toolchain = npu_toolchain.Toolchain(compiler, home, toolkit, dialect, ("${more_flags}",))
    *words, _ = toolchain.command(variant.source, Path("${here}/kernels", variant.name), Path("${here}/kernels"))
    words.append(f"${{output}}/{variant.name}.so")
    return " ".join(f'"{word}"' if "$" in word and word != "${more_flags}" else word for word in words)


def _tree(folder: Path, prefix: str) -> Files:
    files = (file for file in sorted(folder.rglob("*")) if file.is_file() and not file.name.startswith("."))
    return {f"{prefix}/{file.relative_to(folder)}": file.read_bytes() for file in files}
