"""`pypto-pro selftest`: tries bisheng and the device, and writes a report."""

from __future__ import annotations

import argparse
import math
from collections.abc import Collection, Iterator
from pathlib import Path

from pypto_pro.core.diagnostics import listing
from pypto_pro.tools.cli import doctor, messages, reports
from pypto_pro.tools.doctor import machine
from pypto_pro.tools.doctor.check import Check
from pypto_pro.tools.selftest import examples, findings, page, steps
from pypto_pro.tools.selftest.questions import PROBES
from pypto_pro.tools.selftest.results import Result, Results

_REPORT = reports.Format(page.START)


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    command = commands.add_parser("selftest", help="compile the examples with bisheng, and try them on a device")
    command.add_argument(
        "-o", "--output", metavar="REPORT", default="pypto-pro-selftest.md", help="by default %(default)s"
    )
    names = [*examples.shipped(), *PROBES]
    for flag, meaning in (("--only", f"take only this example or probe: {listing(names)}"), ("--skip", "leave it out")):
        command.add_argument(flag, metavar="NAME", choices=names, action="append", default=[], help=meaning)
    command.add_argument("--no-device", action="store_true", help="only compile, even if there is a device")
    meaning = "how long each may take on the device; by default %(default)s"
    command.add_argument("--timeout", metavar="SECONDS", type=float, default=180, help=meaning)
    command.set_defaults(handler=_selftest)


def _selftest(options: argparse.Namespace) -> int:
    def chosen(names: Collection[str]) -> list[Result]:
        return [Result(name) for name in names if name in (options.only or names) and name not in options.skip]

    if not 0 < options.timeout < math.inf:
        messages.refuse("--timeout must be a number of seconds above 0")
    results = Results(chosen(examples.shipped()), chosen(PROBES))
    if not results.examples and not results.probes:
        messages.refuse("--skip leaves nothing to test")
    path = Path(options.output)
    if path.exists() and not path.is_file():  # it is written again after each step
        messages.refuse(f"cannot write {path}: it is not a plain file")
    reports.save(path, page.page([], results), _REPORT)
    checks = doctor.show_checks()
    failed = True
    try:
        # The report is always up to date, since a probe may take the whole machine down.
        for line in _run(options, checks, results):
            reports.save(path, page.page(checks, results), _REPORT)
            print(line, flush=True)
        failed, results.status = _status(options, checks, results)
    finally:
        reports.save(path, page.page(checks, results), _REPORT)
        print(f"\n{results.status}\nThe report is {path}.")
    return int(failed)


def _run(options: argparse.Namespace, checks: list[Check], results: Results) -> Iterator[str]:
    if machine.lacking("NPU builds", checks):
        return
    everything = [*results.examples, *results.probes]
    yield "\nCompiling with bisheng"
    yield from (f"  {result.name:20}{findings.compiling(result)}" for result in steps.compile_all(everything))
    if options.no_device or machine.lacking("NPU launches", checks):
        return
    if has_model := not machine.lacking("CPU target", checks):
        yield "\nAsking the model"
        yield from (f"  {result.name}" for result in steps.ask_model(everything))
    yield "\nRunning on the device"
    for result in steps.use_device(everything, has_model, options.timeout):
        yield f"  {result.name:20}{findings.running(result)}"


def _status(options: argparse.Namespace, checks: list[Check], results: Results) -> tuple[bool, str]:
    """Whatever a probe finds is an answer, and no failure."""
    if lacks := machine.lacking("NPU builds", checks):
        return True, f"Nothing was compiled or run; see {listing(lacks, 'and')}."
    failed = [example.name for example in results.examples if findings.failed(example)]
    status = f"FAILED: {listing(failed, 'and')}." if failed else "No example failed."
    if unanswered := [probe.name for probe in results.probes if not findings.answered(probe)]:
        status += f" No result from {listing(unanswered, 'and')}."
    if options.no_device:
        status += " Nothing was run, as --no-device asks."
    elif lacks := machine.lacking("NPU launches", checks):
        status += f" Nothing was run; see {listing(lacks, 'and')}."
    return bool(failed), status
