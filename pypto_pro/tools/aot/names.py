"""Python names as a C++ programmer sees them: unchanged wherever C++ allows it."""

from __future__ import annotations

import re
from pathlib import Path

from pypto_pro.schema.code import identifier

_KEYWORDS = """
    alignas alignof and_eq asm auto bitand bitor bool case catch char char8_t char16_t char32_t co_await co_return
    co_yield compl concept const const_cast consteval constexpr constinit decltype default delete do double
    dynamic_cast enum explicit export extern false float friend goto inline int long mutable namespace new noexcept
    not_eq nullptr operator or_eq private protected public register reinterpret_cast requires short signed sizeof static
    static_assert static_cast struct switch template this thread_local throw true typedef typeid typename typeof union
    unsigned using virtual void volatile xor xor_eq and break class continue else for if not or return try while
"""
_MACROS = "BUFSIZ EDOM EOF ERANGE INFINITY NAN NULL assert errno linux offsetof stderr stdin stdout unix"
_RESERVED = frozenset(f"{_KEYWORDS} {_MACROS} std pypto_pro".split())


class Scope:
    """Hands out each name once."""

    def __init__(self, *taken: str):
        self._taken = set(taken)

    def new(self, name: str) -> str:
        wanted = identifier("", name)[1:]
        if not wanted or wanted[0].isdigit():
            wanted = f"_{wanted}"
        if wanted in _RESERVED or re.fullmatch(r"u?int\d+_t", wanted):
            wanted += "_"
        unique, count = wanted, 1
        while unique in self._taken:
            count += 1
            unique = f"{wanted}_{count}"
        self._taken.add(unique)
        return unique


def library_name(file: str) -> str:
    """Of the library, its header and its namespace. The suffix keeps `math.py` from hiding <math.h>."""
    stem = re.sub(r"[-. ]+", "_", Path(file).stem)
    return Scope().new(stem if stem.endswith("kernels") else f"{stem}_kernels")
