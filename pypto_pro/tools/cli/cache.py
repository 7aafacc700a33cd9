"""`pypto-pro cache`: says where builds are kept and how large they are, or removes them."""

from __future__ import annotations

import argparse
import math
from collections.abc import Sequence

from pypto_pro._errors import PyptoProError
from pypto_pro.runtime import cache
from pypto_pro.runtime.cache import entries, limit
from pypto_pro.tools.cli import messages


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    command = commands.add_parser("cache", help="show where builds are kept and their size, or clear them")
    command.add_argument("action", nargs="?", choices=["clear"], help="remove every build that is not in use")
    command.set_defaults(handler=_handle)


def _handle(options: argparse.Namespace) -> int:
    try:
        print(_clear() if options.action else _describe())
    except PyptoProError as failure:
        messages.refuse(messages.in_one_line(failure))
    return 0


def _describe() -> str:
    most = limit.chosen()
    return (
        f"folder: {cache.root()}\n"
        f"size:   {_amount(entries.find(cache.root()))}\n"
        f"limit:  {'none' if math.isinf(most) else _size(most)} ({limit.VARIABLE})"
    )


def _clear() -> str:
    removed, left = cache.clear()
    return f"removed {_amount(removed)} from {cache.root()}" + (f"\nleft {_amount(left)} in use" if left else "")


def _amount(found: Sequence[entries.Entry]) -> str:
    return f"{_size(sum(entry.size for entry in found))} in {len(found)} {'entry' if len(found) == 1 else 'entries'}"


def _size(count: float) -> str:
    for unit, size in ("GiB", 2**30), ("MiB", 2**20):
        if count >= size:
            return f"{round(count / size, 1):g} {unit}"
    return f"{round(count / 2**10, 1):g} KiB"
