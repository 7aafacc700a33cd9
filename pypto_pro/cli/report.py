"""`pypto-pro report`: gathers a file's kernels and diagnostics, and writes the review page."""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from pypto_pro import review
from pypto_pro._errors import PyptoProError
from pypto_pro.cli import kernels, messages, running
from pypto_pro.compiler import Compiled
from pypto_pro.diagnostics import Diagnostic
from pypto_pro.runtime.jit import Kernel, observers
from pypto_pro.runtime.report import collect, merged


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    command = commands.add_parser("report", help="write an HTML page for reviewing those kernels")
    command.add_argument("-o", "--output", metavar="PAGE", help="by default FILE's name with .html, in this folder")
    command.add_argument("--run", action="store_true", help="run the file, and show what it launches and what is found")
    kernels.add_flags(command)
    command.set_defaults(handler=_write)


def _write(options: argparse.Namespace) -> int:
    """The page is written even if there are errors, and shows them."""
    path = Path(options.output or Path(options.file).with_suffix(".html").name)
    messages.require_report_or_nothing(path, review.MARK)
    target = path.absolute()  # before FILE runs, which may change the working folder
    with collect(all_threads=True) as found:  # autograd launches from a thread of its own
        compiled, completed = _launched(options, found) if options.run else (list(_defined(options, found)), True)
    diagnostics = merged(found) if options.run else found
    try:
        target.write_text(review.page(options.file, compiled, diagnostics), encoding="utf-8", errors="backslashreplace")
    except OSError as cause:
        messages.refuse(f"cannot write {path}: {cause.strerror}")
    errors = sum(diagnostic.severity == "error" for diagnostic in diagnostics)
    print(f"{path}: kernels {len(compiled)}, errors {errors}, warnings {len(diagnostics) - errors}")
    return int(errors > 0 or not compiled or not completed)


def _defined(options: argparse.Namespace, diagnostics: list[Diagnostic]) -> Iterator[Compiled]:
    for choice in kernels.choose(options):
        try:
            yield choice.compile()
        except PyptoProError as failure:
            diagnostics += choice.located(failure).diagnostics


def _launched(options: argparse.Namespace, diagnostics: list[Diagnostic]) -> tuple[list[Compiled], bool]:
    """What the program launched, and whether it ended well."""
    if options.shape or options.dtype or options.key:
        messages.refuse("with --run, the program's own launches give the shapes, dtypes and keys")
    source = running.read(options.file)
    defined: list[Kernel] = []
    observers.append(defined.append)
    completed = True
    try:
        with contextlib.redirect_stdout(sys.stderr):
            running.execute(source, "__main__", [options.file])
    except SystemExit as request:
        completed = not request.code
    except Exception as failure:  # a wrong result may be just what the page is wanted for
        messages.show_failure(failure)
        diagnostics += getattr(failure, "diagnostics", ())
        completed = False
    finally:
        observers.remove(defined.append)
    chosen = (kernel for kernel in defined if not options.kernel or kernels.names(kernel) & set(options.kernel))
    return [variant for kernel in chosen for variant in kernel.variants()], completed
