"""`pypto-pro dump`: prints the C++ or the IR of a file's kernels."""

from __future__ import annotations

import argparse

from pypto_pro.ir.text import to_text
from pypto_pro.tools.cli import kernels


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    command = commands.add_parser("dump", help="print the C++ of each kernel that a file defines when it is imported")
    command.add_argument("--ir", action="store_true", help="print IR instead of C++")
    kernels.add_flags(command)
    command.set_defaults(handler=_dump)


def _dump(options: argparse.Namespace) -> int:
    def show(choice: kernels.Choice) -> None:
        compiled = choice.compile()
        print(to_text(compiled.ir) if options.ir else compiled.source.text)

    return kernels.for_each(kernels.choose(options), show)
