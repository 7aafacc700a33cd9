"""`pypto-pro build`: compiles a file's kernels ahead of time."""

from __future__ import annotations

import argparse

from pypto_pro.cli import kernels
from pypto_pro.runtime import npu


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    command = commands.add_parser("build", help="compile those kernels with bisheng, which needs CANN but no NPU")
    kernels.add_flags(command)
    command.set_defaults(handler=_build)


def _build(options: argparse.Namespace) -> int:
    def build(choice: kernels.Choice) -> None:
        print(f"{choice.kernel.__name__}: {npu.build(choice.compile().source, choice.kernel.options.compile_timeout)}")

    return kernels.for_each(kernels.choose(options), build)
