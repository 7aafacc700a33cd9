"""`pypto-pro run`: runs a program on the CPU target."""

from __future__ import annotations

import argparse
import bdb
import os

from pypto_pro.tools.cli import running


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    command = commands.add_parser("run", help="run a program on the CPU target, with an emulated npu device")
    command.add_argument("--pdb", action="store_true", help="stop in pdb at a kernel's fault or mistake")
    command.add_argument("file", metavar="FILE")
    command.add_argument("arguments", metavar="ARGS", nargs="*", default=[], help="passed to the program")
    command.set_defaults(handler=_run)


def _run(options: argparse.Namespace) -> int:
    if options.pdb:
        os.environ["PYPTO_PRO_PDB"] = "1"
    try:
        running.execute(running.read(options.file), "__main__", [options.file, *options.arguments])
    except bdb.BdbQuit:  # the user has typed `q`, and needs no traceback
        return 1
    return 0
