"""Times the CPU target and its peers on the same inputs, and prints a Markdown table of the figures and targets."""

from __future__ import annotations

import argparse
import sys

from benchmarks import throughput
from benchmarks.table import HEADER
from benchmarks.workloads import WORKLOADS, WrongResult

FOR_EACH_WORKLOAD = {
    "torch": throughput.over_torch,
    "checked": throughput.checked_over_fast,
    "threads": throughput.two_threads,
    "size": throughput.ten_times,
}


def main(arguments: list[str] | None = None) -> int:
    groups = [*FOR_EACH_WORKLOAD]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("-w", "--work", nargs="+", choices=WORKLOADS, default=[*WORKLOADS], help="by default all")
    parser.add_argument("-r", "--rows", nargs="+", choices=groups, default=groups, help="by default all")
    parser.add_argument("--skip", nargs="+", choices=groups, default=[], help="rows to leave out")
    parser.add_argument("-s", "--seconds", type=float, default=2, help="for how long to repeat each row (default 2)")
    options = parser.parse_args(arguments)

    print(HEADER, flush=True)
    try:
        for group in groups:
            if group in options.rows and group not in options.skip:
                for name in options.work:
                    for row in FOR_EACH_WORKLOAD[group](WORKLOADS[name], options.seconds):
                        print(row, flush=True)
    except WrongResult as wrong:
        print(f"error: {wrong}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
