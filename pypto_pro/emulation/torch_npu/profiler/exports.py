"""Writes estimates in the forms of torch_npu's profiler. Each row and event says that it is an estimate."""

from __future__ import annotations

import csv
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pypto_pro.core.machine import Core
from pypto_pro.timing import Estimate

Row = dict[str, object]

_PREFIXES = {Core.CUBE: "aic", Core.VECTOR: "aiv"}
_TIME_COLUMNS = {Core.CUBE: "aicore_time(us)", Core.VECTOR: "aiv_time(us)"}
_PIPE_NAMES = {
    Core.CUBE: {"M": "mac", "S": "scalar", "MTE1": "mte1", "MTE2": "mte2", "MTE3": "mte3", "FIX": "fixpipe"},
    Core.VECTOR: {"V": "vec", "S": "scalar", "MTE2": "mte2", "MTE3": "mte3"},
}
_TASK_COLUMNS = (
    *("Step Id", "Device_id", "Name", "Type", "Accelerator Core"),
    *("Start Time(us)", "Duration(us)", "Wait Time(us)", "Block Num"),
)
_STATISTICS_COLUMNS = (
    *("OP Type", "Core Type", "Count"),
    *("Total Time(us)", "Min Time(us)", "Avg Time(us)", "Max Time(us)", "Ratio(%)", "Source"),
)


@dataclass(frozen=True)
class Task:
    """A launch. Tasks follow one another with no gap, since the host's time is not estimated."""

    estimate: Estimate
    step: int
    start: float
    """In microseconds."""

    @property
    def end(self) -> float:
        return self.start + self.estimate.microseconds

    @property
    def core_type(self) -> str:
        kinds = {core.kind for core in self.estimate.cores}
        if len(kinds) > 1:
            return "MIX_AIC"
        return "AI_CORE" if Core.CUBE in kinds else "AI_VECTOR_CORE"

    @property
    def source(self) -> str:
        text = f"estimate for {self.estimate.chip.device_name}; not measured"
        if missing := sorted({each.what for each in self.estimate.not_modelled}):
            text += f"; leaves out {' and '.join(missing)}"
        return text


def write_kernel_details(path: Path, tasks: Sequence[Task]) -> None:
    core_columns = [column for kind in Core for column in _core_columns(kind)]
    _write_table(path, [*_TASK_COLUMNS, *core_columns, "Source"], map(_details, tasks))


def write_statistics(path: Path, tasks: Sequence[Task]) -> None:
    by_kernel: dict[tuple[str, str], list[Task]] = defaultdict(list)
    for task in tasks:
        by_kernel[task.estimate.kernel, task.core_type].append(task)
    total_of_all = sum(task.estimate.microseconds for task in tasks)
    rows: list[Row] = []
    for (name, core_type), group in by_kernel.items():
        times = [task.estimate.microseconds for task in group]
        total = sum(times)
        figures = total, min(times), total / len(times), max(times), 100 * total / total_of_all
        values = name, core_type, len(times), *figures, group[0].source
        rows.append(dict(zip(_STATISTICS_COLUMNS, values, strict=True)))
    _write_table(path, _STATISTICS_COLUMNS, rows)


def write_trace(path: Path, tasks: Sequence[Task]) -> None:
    """In Chrome's format."""
    events: list[Row] = [{"ph": "M", "name": "process_name", "pid": 0, "args": {"name": "Ascend Hardware (estimated)"}}]
    for task in tasks:
        estimate = task.estimate
        details = {"Task Type": task.core_type, "Block Num": estimate.blocks, "Source": task.source}
        place = {"pid": 0, "tid": 0, "ts": task.start, "dur": estimate.microseconds}
        events.append({"ph": "X", "name": estimate.kernel, **place, "args": details})
    path.write_text(json.dumps(events), encoding="utf-8")


def _details(task: Task) -> Row:
    estimate = task.estimate
    identity = task.step, 0, estimate.kernel, "PyPTO", task.core_type
    values = *identity, task.start, estimate.microseconds, 0.0, estimate.blocks
    row: Row = dict(zip(_TASK_COLUMNS, values, strict=True))
    for kind in Core:
        row.update(zip(_core_columns(kind), _core_figures(estimate, kind), strict=True))
    return row | {"Source": task.source}


def _core_columns(kind: Core) -> list[str]:
    columns = [_TIME_COLUMNS[kind]]
    for name in _PIPE_NAMES[kind].values():
        columns += [f"{_PREFIXES[kind]}_{name}_time(us)", f"{_PREFIXES[kind]}_{name}_ratio"]
    return columns


def _core_figures(estimate: Estimate, kind: Core) -> list[float]:
    """For `_core_columns`: the launch's time on the cores, and what each pipe takes of it on an average core."""
    cores = [core for core in estimate.cores if core.kind is kind]
    if not cores:
        return [0.0] * len(_core_columns(kind))
    clock = estimate.chip.clock_mhz
    times = estimate.block_times
    cycles = max(max(block.end for block in times) - min(block.start for block in times), 1)
    figures = [cycles / clock]
    for pipe in _PIPE_NAMES[kind]:
        busy = sum(core.busy[pipe] for core in cores) / len(cores)
        figures += [busy / clock, busy / cycles]
    return figures


def _write_table(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        for row in rows:
            writer.writerow(
                {name: f"{value:.3f}" if isinstance(value, float) else value for name, value in row.items()}
            )
