"""Finds the host's C++ compiler."""

from __future__ import annotations

import importlib.util
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import Span

INSTALL = (
    "install g++ or clang (`apt install g++`, `dnf install gcc-c++`, `conda install cxx-compiler`), "
    "or run `pip install ziglang`, which needs no root. CXX chooses among them"
)

_ZIG_NAMES = {"zig", "python-zig", "ziglang"}
# Left to itself, zig builds for this very processor, with a sanitizer, and with the system's C headers.
_ZIG_FLAGS = ("-target", f"{os.uname().machine}-linux-gnu.2.17", "-fno-sanitize=undefined", "-g0")


def find(span: Span) -> tuple[str, ...]:
    """The words that start its command line."""
    if sys.platform != "linux":
        raise error("toolchain", span, "the CPU target runs only on Linux", "use a container, or WSL on Windows")
    chosen = os.environ.get("CXX", "").strip()
    for program, *options in _candidates(chosen):
        if path := shutil.which(program):
            command = (os.path.abspath(path), *options)
            return (*command, *_ZIG_FLAGS) if is_zig(command) else command
    found = f"CXX is {chosen!r}, which was not found" if chosen else "none was found"
    raise error("toolchain", span, f"the CPU target needs a C++17 compiler, and {found}", INSTALL)


def is_zig(command: Sequence[str]) -> bool:
    return not _ZIG_NAMES.isdisjoint(map(os.path.basename, command))


def advice(command: Sequence[str], output: str) -> str:
    """What to do about a compiler that failed on our own C++."""
    if is_zig(command) and "cache directory" in output:
        return "zig has a cache of its own: set ZIG_GLOBAL_CACHE_DIR to a folder you can write to"
    return INSTALL


def identity(command: Sequence[str]) -> str:
    """Changes when the compiler is upgraded, or one behind a word such as `ccache`. It is quicker than asking it."""
    programs = filter(None, (shutil.which(word) for word in command if not word.startswith("-")))
    return str([(status.st_size, int(status.st_mtime)) for status in map(os.stat, programs)])


def _candidates(chosen: str) -> Iterator[list[str]]:
    if not chosen:
        yield from (["g++"], ["clang++"], ["c++"])
    if chosen in ("", "ziglang"):
        spec = importlib.util.find_spec("ziglang")
        if spec and spec.origin:
            yield [os.path.join(os.path.dirname(spec.origin), "zig"), "c++"]
        return
    try:
        yield shlex.split(chosen)
    except ValueError:
        yield [chosen]
