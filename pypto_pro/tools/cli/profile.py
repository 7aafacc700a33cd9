"""`pypto-pro profile`: runs a program on the CPU target, and says where its kernels' time would go on the chip."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from pypto_pro.tools.cli import estimating, kernels, messages, reports, running
from pypto_pro.tools.profile import summary, trace

_TRACE = reports.json_format(trace.START, flag="--trace")
_TRACED_INTERVALS = 100_000
"""Of each launch."""


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    command = commands.add_parser(
        "profile",
        help="run a program, and estimate how long its kernels would take on the chip",
        epilog="What follows -- is passed to the program.",
    )
    command.add_argument("file", metavar="FILE")
    command.add_argument("--trace", metavar="OUT.json", type=Path, help="write the timelines there, for Perfetto")
    command.add_argument("--kernel", metavar="NAME", action="append", default=[], help="show only this kernel")
    estimating.add_flags(command)
    command.set_defaults(handler=_profile)


def _profile(options: argparse.Namespace) -> int:
    """If the program fails, the launches that ended before are still shown."""
    source = running.read(options.file)
    trace_path = options.trace and options.trace.absolute()  # before FILE runs, which may change the working folder
    if trace_path:
        reports.require_replaceable(options.trace, _TRACE)
    argv = [options.file, *options.arguments[1:]]
    with estimating.launches(options, _TRACED_INTERVALS if trace_path else 0) as launched:
        completed, _ = running.attempt(lambda: running.execute(source, "__main__", argv))
    if completed and options.kernel:
        kernels.require_known(launched.kernels, options)
    chosen = kernels.named(launched.kernels, options.kernel)
    profiles, too_long = launched.of(chosen), launched.too_long(chosen)
    for compiled in too_long:
        print(f"\n{summary.text_without_estimate(compiled)}")
    if too_long and not profiles:
        return 1
    if not profiles:
        messages.refuse(f"no launch of {options.file} ran to its end, so there is nothing to estimate")
    if trace_path:
        reports.save(trace_path, trace.unclosed_json([each.longest for each in profiles]), _TRACE)
    for profile in profiles:
        print(f"\n{summary.text(profile)}")
    if omitted := trace_path and sum(each.longest.omitted_intervals for each in profiles):
        print(f"pypto-pro: the trace leaves out the last {omitted:,} intervals", file=sys.stderr)
    return int(not completed)
