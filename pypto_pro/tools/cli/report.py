"""`pypto-pro report`: gathers a file's kernels and diagnostics, and writes the review page."""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pypto_pro._errors import PyptoProError
from pypto_pro.compiler import Compiled
from pypto_pro.core.diagnostics import Diagnostic
from pypto_pro.runtime.jit import Kernel
from pypto_pro.runtime.report import collect, merged
from pypto_pro.tools import review
from pypto_pro.tools.cli import estimating, kernels, messages, reports, running
from pypto_pro.tools.profile.kernels import KernelProfile

_PAGE = reports.Format(review.START)


class _Outcome(NamedTuple):
    compiled: list[Compiled]
    diagnostics: list[Diagnostic]
    completed: bool
    """Whether the user's program ended well."""
    profiles: Sequence[KernelProfile] = ()
    too_long: Sequence[Compiled] = ()


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    command = commands.add_parser("report", help="write an HTML page for reviewing those kernels")
    command.add_argument("-o", "--output", metavar="PAGE", help="by default FILE's name with .html, in this folder")
    command.add_argument("--run", action="store_true", help="run the file, and show its launches, times and findings")
    kernels.add_flags(command)
    estimating.add_flags(command)
    command.set_defaults(handler=_write)


def _write(options: argparse.Namespace) -> int:
    """The page is written even if there are errors, and shows them."""
    source = running.read(options.file)
    path = Path(options.output or Path(options.file).with_suffix(".html").name)
    reports.require_replaceable(path, _PAGE)
    target = path.absolute()  # before FILE runs, which may change the working folder
    gather = _launched if options.run else _defined
    compiled, diagnostics, completed, profiles, too_long = gather(options, source)
    reports.save(target, review.page(options.file, compiled, diagnostics, profiles, too_long), _PAGE)
    errors = sum(diagnostic.severity == "error" for diagnostic in diagnostics)
    print(f"{path}: kernels {len(compiled)}, errors {errors}, warnings {len(diagnostics) - errors}")
    return int(errors > 0 or not compiled or not completed)


def _defined(options: argparse.Namespace, source: bytes) -> _Outcome:
    if options.chip or options.l2:
        messages.refuse("--chip and --l2 are for the estimates of launches, so they need --run")
    defined: list[Kernel] = []
    diagnostics, completed = _watch(lambda: kernels.define(options.file, source, defined))
    if not (defined or completed):
        raise SystemExit(1)
    compiled = []
    with collect() as found:
        for choice in kernels.choose_among(defined, options):
            try:
                compiled.append(choice.compile())
            except PyptoProError as failure:
                found += choice.located(failure).diagnostics
    # A script with no `__main__` guard has compiled its kernels once already.
    known = set(diagnostics)
    return _Outcome(compiled, diagnostics + [each for each in found if each not in known], completed)


def _launched(options: argparse.Namespace, source: bytes) -> _Outcome:
    if options.shape or options.dtype or options.key or options.constexpr:
        messages.refuse("with --run, the program's own launches give the shapes, dtypes and keys")
    with estimating.launches(options, review.INTERVALS_OF_A_LAUNCH) as launched, contextlib.redirect_stdout(sys.stderr):
        diagnostics, completed = _watch(lambda: running.execute(source, "__main__", [options.file]))
    if completed:  # or it may have stopped before that kernel
        kernels.require_known(launched.kernels, options)
    chosen = kernels.named(launched.kernels, options.kernel)
    variants = [variant for kernel in chosen for variant in kernel.variants()]
    return _Outcome(variants, diagnostics, completed, launched.of(chosen), launched.too_long(chosen))


def _watch(program: Callable[[], None]) -> tuple[list[Diagnostic], bool]:
    """What is found while the user's program runs, and whether it ends well."""
    with collect(all_threads=True) as found:  # autograd launches from a thread of its own
        completed, faults = running.attempt(program)  # a wrong result may be just what the page is wanted for
    return [*merged(found), *faults], completed
