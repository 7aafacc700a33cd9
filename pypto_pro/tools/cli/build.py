"""`pypto-pro build`: compiles a file's kernels ahead of time."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path

from pypto_pro._errors import PyptoProError
from pypto_pro.runtime import npu
from pypto_pro.runtime.target import TARGETS
from pypto_pro.tools.aot import binaries, folder, sources
from pypto_pro.tools.aot.library import Library
from pypto_pro.tools.aot.names import library_name
from pypto_pro.tools.cli import kernels, messages


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    command = commands.add_parser("build", help="compile those kernels with bisheng, or with -o make a C++ library")
    command.add_argument("-o", "--output", metavar="DIR", help="write sources, headers, a CMake project and libraries")
    meaning = "with -o, what to compile for; by default each target whose compiler is found"
    command.add_argument("--target", choices=[*TARGETS, "none"], action="append", default=[], help=meaning)
    kernels.add_flags(command)
    command.set_defaults(handler=_build)


def _build(options: argparse.Namespace) -> int:
    if options.output is not None:
        return _build_library(options)
    if options.target:
        messages.refuse("--target goes with -o DIR")

    def build(choice: kernels.Choice) -> None:
        built = npu.build(choice.compile().source, choice.kernel.options.compile_timeout)
        print(f"{choice.kernel.__name__}{choice.suffix}: {built}")

    return kernels.for_each(kernels.choose(options), build)


def _build_library(options: argparse.Namespace) -> int:
    _check_flags(options)
    output = Path(options.output).absolute()  # before FILE runs, which may change the working folder
    library = Library(library_name(options.file))
    only = {field: [value for name, value in options.key if name == field] for field, _ in options.key}

    def add(choice: kernels.Choice) -> None:
        library.add(choice.kernel, choice.shapes, choice.dtypes, only, choice.constexprs, choice.suffix)

    if kernels.for_each(kernels.choose(options, needs_key=False), add):
        messages.refuse(f"nothing was written to {options.output}")

    files = sources.fixed_files() | sources.generated_files(library)
    with _explained(options.output):
        _require_no_other_library(output, library)
        folder.check(output, files)  # before the wait for the compilers
    outcomes = {target: _compile(target, options, library, files) for target in TARGETS}
    with _explained(options.output):
        folder.write(output, files | sources.cmake_project(library, files))

    for function in library.functions:
        count = len(function.variants)
        keys = f", for {count} tiling key{'s' * (count > 1)}" if function.kernel.options.tiling_key else ""
        print(f"{library.name}::{function.name}{keys}")
    print(f"sources: {Path(options.output, 'CMakeLists.txt')}, {Path(options.output, 'include', library.name)}.h")
    for target, (_, outcome) in outcomes.items():
        print(f"{target}: {outcome}")
    return int(any(failed for failed, _ in outcomes.values()))


def _check_flags(options: argparse.Namespace) -> None:
    if not options.output:
        messages.refuse("-o needs the name of a folder")
    for flag, given in (("--shape", options.shape), ("--dtype", options.dtype), ("--constexpr", options.constexpr)):
        if repeated := [name for name, value in given if value != dict(given)[name]]:
            messages.refuse(f"{flag} {repeated[0]} has two values, but only --key may have several in one library")


def _require_no_other_library(output: Path, library: Library) -> None:
    """Its files would be removed as stale."""
    for file in map(Path, folder.written(output)):
        if file.match("src/*kernels.cpp") and file.stem != library.name:
            messages.refuse(f"{output} holds the library {file.stem}; give {library.name} a folder of its own")


def _compile(target: str, options: argparse.Namespace, library: Library, files: sources.Files) -> tuple[bool, str]:
    """Adds the target's libraries to `files`. Returns whether that failed, and what to tell the user."""
    if options.target and target not in options.target:
        return False, "not compiled: --target leaves it out"
    try:
        compiler = binaries.find_compiler(target, library.span)
    except PyptoProError as missing:
        return bool(options.target), f"not compiled: {messages.in_one_line(missing)}"
    try:
        files |= binaries.compile_for(target, library, files)
    except PyptoProError as failure:
        messages.show_failure(failure)
        return True, f"not compiled: {compiler} failed, as shown above"
    return False, f"{Path(options.output, 'lib', target, f'lib{library.name}.so')}, compiled with {compiler}"


@contextlib.contextmanager
def _explained(output: str) -> Iterator[None]:
    try:
        yield
    except folder.InTheWay as obstacle:
        messages.refuse(f"{obstacle}; move that away, or name another folder with -o. Nothing was written")
    except OSError as cause:
        messages.refuse(f"cannot write to {output}: {cause.strerror}")
