"""The `pypto-pro` command."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import pypto_pro
from pypto_pro._errors import PyptoProError
from pypto_pro.cli import kernels, running


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    # What follows FILE belongs to the program, `--` and `--help` included.
    ours = arguments[:2] if arguments[:1] == ["run"] else arguments
    parser = _parser()
    options = parser.parse_args(ours)
    try:
        source = Path(options.file).read_bytes()
    except OSError as cause:
        parser.exit(2, f"pypto-pro: cannot read {options.file}: {cause.strerror}\n")
    running.show_diagnostics_alone()
    try:
        if options.command == "report":
            return _report(source, options)
        if options.command != "run":
            return _compile_all(source, options)
        running.execute(source, "__main__", [options.file, *arguments[2:]])
    except (Exception, KeyboardInterrupt) as failure:
        running.show_failure(failure)
        return 130 if isinstance(failure, KeyboardInterrupt) else 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pypto-pro", description="Run or inspect Ascend 950 kernels without an NPU.")
    parser.add_argument("--version", action="version", version=f"pypto-pro {pypto_pro.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="run a program on the CPU target, with an emulated npu device")
    run.add_argument("file", metavar="FILE")
    run.add_argument("arguments", metavar="ARGS", nargs="*", default=[], help="passed to the program")
    dump = commands.add_parser("dump", help="print the C++ of each kernel that a file defines when it is imported")
    dump.add_argument("--ir", action="store_true", help="print IR instead of C++")
    kernels.add_flags(dump)
    kernels.add_flags(
        commands.add_parser("build", help="compile those kernels with bisheng, which needs CANN but no NPU")
    )
    report = commands.add_parser("report", help="write an HTML page for reviewing those kernels")
    report.add_argument("-o", "--output", metavar="PAGE", help="by default FILE's name with .html, in this folder")
    report.add_argument("--run", action="store_true", help="run the file, and show what it launches and what is found")
    kernels.add_flags(report)
    return parser


def _compile_all(source: bytes, options: argparse.Namespace) -> int:
    from pypto_pro.ir.text import to_text  # late, so that `run` starts quickly
    from pypto_pro.runtime.npu import build

    choices = kernels.choose(source, options)
    failed = not choices
    for choice in choices:
        try:
            compiled = choice.compile()
            if options.command == "build":
                print(f"{choice.kernel.__name__}: {build(compiled.source, choice.kernel.options.compile_timeout)}")
            else:
                print(to_text(compiled.ir) if options.ir else compiled.source.text)
        except PyptoProError as failure:
            running.show_failure(failure)
            failed = True
    return int(failed)


def _report(source: bytes, options: argparse.Namespace) -> int:
    from pypto_pro.cli import report

    return report.write(source, options)
