"""`pypto-pro report`: gathers a file's kernels and diagnostics, and writes the review page."""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from pypto_pro import review
from pypto_pro._errors import PyptoProError
from pypto_pro.cli import kernels, running
from pypto_pro.compiler import Compiled
from pypto_pro.diagnostics import Diagnostic
from pypto_pro.runtime.jit import Kernel, observers
from pypto_pro.runtime.report import collect


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    command = commands.add_parser("report", help="write an HTML page for reviewing those kernels")
    command.add_argument("-o", "--output", metavar="PAGE", help="by default FILE's name with .html, in this folder")
    command.add_argument("--run", action="store_true", help="run the file, and show what it launches and what is found")
    kernels.add_flags(command)
    command.set_defaults(handler=_write)


def _write(options: argparse.Namespace) -> int:
    """The page is written even if there are errors, and shows them."""
    path = Path(options.output or Path(options.file).with_suffix(".html").name)
    running.require_report_or_nothing(path, review.MARK)
    with collect() as diagnostics:
        compiled = list((_launched if options.run else _defined)(options, diagnostics))
    try:
        path.write_text(review.page(options.file, compiled, diagnostics), encoding="utf-8", errors="backslashreplace")
    except OSError as cause:
        running.refuse(f"cannot write {path}: {cause.strerror}")
    errors = sum(diagnostic.severity == "error" for diagnostic in diagnostics)
    print(f"{path}: kernels {len(compiled)}, errors {errors}, warnings {len(diagnostics) - errors}")
    return int(errors > 0 or not compiled)


def _defined(options: argparse.Namespace, diagnostics: list[Diagnostic]) -> Iterator[Compiled]:
    for choice in kernels.choose(options):
        try:
            yield choice.compile()
        except PyptoProError as failure:
            diagnostics += choice.located(failure).diagnostics


def _launched(options: argparse.Namespace, diagnostics: list[Diagnostic]) -> Iterator[Compiled]:
    if options.shape or options.dtype or options.key:
        running.refuse("with --run, the program's own launches give the shapes, dtypes and keys")
    defined: list[Kernel] = []
    observers.append(defined.append)
    try:
        with contextlib.redirect_stdout(sys.stderr), contextlib.suppress(SystemExit):
            running.execute(running.read(options.file), "__main__", [options.file])
    except Exception as failure:  # a wrong result may be just what the page is wanted for
        running.show_failure(failure)
        diagnostics += getattr(failure, "diagnostics", ())
    finally:
        observers.remove(defined.append)
    for kernel in defined:
        if not options.kernel or {kernel.__name__, kernel.options.name} & set(options.kernel):
            yield from kernel.variants()
