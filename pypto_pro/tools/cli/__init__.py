"""The `pypto-pro` command. Each of its commands is a module here, whose `add_parser` names its handler."""

from __future__ import annotations

import argparse
import importlib
import os
import select
import signal
import sys
from collections.abc import Sequence

import pypto_pro
from pypto_pro.tools.cli import messages

_COMMANDS = ("run", "dump", "report", "profile", "build", "doctor", "selftest", "cache")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    ours = _count_ours(arguments)
    options = _parser(arguments[:1]).parse_args(arguments[:ours])
    options.arguments = arguments[ours:]
    messages.show_diagnostics_alone()
    try:
        status = int(options.handler(options))
        if options.command != "run" and sys.stdout:
            sys.stdout.flush()
        return status
    except (Exception, KeyboardInterrupt) as failure:
        if isinstance(failure, BrokenPipeError) and options.command != "run" and _reader_has_left():
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # for the flush at exit
            return 128 + signal.SIGPIPE
        messages.show_failure(failure)
        return 130 if isinstance(failure, KeyboardInterrupt) else 1


def _count_ours(arguments: list[str]) -> int:
    """The rest belong to the user's program."""
    if arguments[:1] == ["run"]:
        # All that follows FILE is the program's, `--` and `--help` included.
        return 3 if arguments[1:2] == ["--pdb"] else 2
    if arguments[:1] == ["profile"] and "--" in arguments:
        return arguments.index("--")
    return len(arguments)


def _reader_has_left() -> bool:
    """As `head` does. Any other broken pipe is the file's own, and a failure."""
    output = select.poll()
    output.register(1, select.POLLERR | select.POLLHUP)
    return bool(output.poll(0))


def _parser(wanted: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pypto-pro", description="Run, inspect and build Ascend 950 kernels.")
    parser.add_argument("--version", action="version", version=f"pypto-pro {pypto_pro.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    # A command starts quickly because it imports none of the others.
    for name in [name for name in _COMMANDS if name in wanted] or _COMMANDS:
        importlib.import_module(f"{__name__}.{name}").add_parser(commands)
    return parser
