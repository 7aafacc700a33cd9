"""Compares estimates with published timings of the Ascend 950, and prints the errors as Markdown.

A third of the series are held out of calibration, and are shown only by --held-out. That ends with
status 1 if their mean error is over 15%, if one is over 40%, or if a gap above 20% is ranked wrongly.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from fnmatch import fnmatchcase

from benchmarks.published import points, report
from benchmarks.published.estimates import estimate
from benchmarks.published.kernels import BUILDERS, LEFT_OUT
from benchmarks.published.points import Point


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    published = points.load()
    held_out = points.held_out(published)
    chosen = [
        point
        for point in published
        if point.kind in options.kind
        and any(fnmatchcase(point.id, pattern) for pattern in options.id)
        and (point.id in held_out) == options.held_out
    ]
    if not chosen:
        parser.error(f"no {'held-out' if options.held_out else 'calibration'} point fits; see --list")
    if options.list:
        _list(chosen)
        return 0

    results = _run([point for point in chosen if point.id in BUILDERS], options)
    if not results:
        parser.error("each point that fits is left out, or needs --large; see --list")
    print("", *report.summary(results), sep="\n")
    if not options.held_out:
        return 0
    missed = list(report.missed_goals(results))
    for goal in missed:
        print(f"Missed: {goal}")
    return 1 if missed else 0


def _run(chosen: Sequence[Point], options: argparse.Namespace) -> list[report.Result]:
    print(report.HEADER, flush=True)
    results = []
    skipped = 0
    for point in chosen:
        program = BUILDERS[point.id](small=False)
        if program.is_large and not options.large:
            skipped += 1
            continue
        result = estimate(point, program)
        results.append(result)
        pipes = report.pipe_rows(result) if options.pipes else []
        print(report.row(result), *pipes, sep="\n", flush=True)
    if skipped:
        print(f"\nLarge points that were not run, for want of --large: {skipped}")
    return results


def _list(chosen: Sequence[Point]) -> None:
    print("| Point | Series | Compared with | Chip | L2 | Notes |\n|---|---|---|---|---|---|")
    for point in chosen:
        if point.id in BUILDERS:
            program = BUILDERS[point.id](small=False)
            notes = ["Large." if program.is_large else "", program.assumes]
            notes.append("" if point.is_scored else "Ranked only.")
            cells = [point.quantity, point.chip, point.l2, " ".join(filter(None, notes))]
        else:
            cells = ["", "", "", f"Left out. {LEFT_OUT[point.id]}"]
        print(f"| {' | '.join([point.id, point.series or '', *cells])} |")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.published", description=__doc__)
    add = parser.add_argument
    add("--id", nargs="+", default=["*"], metavar="PATTERN", help="such as 'load-ub-*'; by default all")
    add("--kind", nargs="+", choices=points.KINDS, default=points.KINDS, help="by default all")
    add("--held-out", action="store_true", help="the held-out points, in place of the others")
    add("--large", action="store_true", help="also the points that take many seconds, or 1 GB")
    add("--pipes", action="store_true", help="also each pipe's busy time, where it is published")
    add("--list", action="store_true", help="run nothing: say how each point is rebuilt, or why not")
    return parser
