"""The timelines of launches in Chrome's Trace Event format, which Perfetto opens."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from pypto_pro.timing import PIPES, Estimate
from pypto_pro.tools.profile.summary import place

START = '{"displayTimeUnit": "ns", "generator": "pypto-pro profile",'
"""How every trace begins."""


def unclosed_json(estimates: Sequence[Estimate]) -> str:
    """All but the last member and the closing brace, which the checksum supplies."""
    events = ",\n".join(map(json.dumps, _events(estimates)))
    return f'{START}\n"traceEvents": [\n{events}\n],'


def _events(estimates: Sequence[Estimate]) -> Iterator[dict[str, Any]]:
    """Each launch follows the one before. A core is a process, and a pipe a thread."""
    process = 0
    origin = 0.0
    for estimate in estimates:
        process += 1
        yield from _launch_events(estimate, process, origin)
        processes = {core.name: number for number, core in enumerate(estimate.cores, process + 1)}
        process += len(processes)
        yield from _core_events(estimate, processes, origin)
        origin += estimate.microseconds


def _launch_events(estimate: Estimate, process: int, origin: float) -> Iterator[dict[str, Any]]:
    yield from _naming("process", f"{estimate.kernel}: estimated for the {estimate.chip.sku}", process, process)
    details = {
        "blocks": estimate.blocks,
        "cycles": estimate.cycles,
        "not modelled": [f"{each.what} at {place(each.line)}" for each in estimate.not_modelled],
        "omitted intervals": estimate.omitted_intervals,
    }
    times = {"ts": origin, "dur": estimate.microseconds}
    yield {
        "ph": "X",
        "name": estimate.kernel,
        "cat": "launch",
        "pid": process,
        "tid": process,
        **times,
        "args": details,
    }


def _core_events(estimate: Estimate, processes: dict[str, int], origin: float) -> Iterator[dict[str, Any]]:
    clock = estimate.chip.clock_mhz
    tracks = sorted({(processes[each.core], each.core, PIPES.index(each.pipe)) for each in estimate.timeline})
    for process, core in dict.fromkeys((process, core) for process, core, _ in tracks):
        yield from _naming("process", f"{estimate.kernel}: {core}", process, process)
    for process, _, pipe in tracks:
        yield from _naming("thread", PIPES[pipe], process, _thread(process, pipe))
    for each in estimate.timeline:
        process = processes[each.core]
        yield {
            "ph": "X",
            "name": each.line.text,
            "cat": each.name,
            "pid": process,
            "tid": _thread(process, PIPES.index(each.pipe)),
            "ts": origin + each.start / clock,
            "dur": (each.end - each.start) / clock,
            "args": {"line": place(each.line), "block": each.block, "cycles": each.end - each.start},
        }


def _thread(process: int, pipe: int) -> int:
    """Perfetto takes equal numbers in two processes for one thread."""
    return 1_000_000 + process * len(PIPES) + pipe


def _naming(kind: str, name: str, process: int, thread: int) -> Iterator[dict[str, Any]]:
    where = {"ph": "M", "pid": process, "tid": thread}
    yield {**where, "name": f"{kind}_name", "args": {"name": name}}
    yield {**where, "name": f"{kind}_sort_index", "args": {"sort_index": thread}}
