"""Puts results into words and tables."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pypto_pro.core.dtypes import U32, DataType
from pypto_pro.tools.selftest.probe import Bits, Trial, values
from pypto_pro.tools.selftest.questions import PROBES
from pypto_pro.tools.selftest.results import ExampleRun, Failure, Result, Timing

_MOST_ROWS = 8


@dataclass(frozen=True)
class Table:
    title: str
    heads: list[str]
    rows: list[list[str]]


def compiling(result: Result) -> str:
    if isinstance(result.compiled, Failure):
        return f"FAILED: {result.compiled.summary}"
    return (
        "not tried" if result.compiled is None else f"compiled {result.compiled} kernel{'s' * (result.compiled != 1)}"
    )


def running(result: Result) -> str:
    device = result.device
    if device is None:
        return "not run"
    if isinstance(device, Failure):
        return f"{'' if result.name in PROBES else 'FAILED: '}{device.summary}"
    return _example(device) if isinstance(device, ExampleRun) else _probe(result, device)


def failed(example: Result) -> bool:
    return any(text.startswith("FAILED") for text in (compiling(example), running(example)))


def answered(probe: Result) -> bool:
    return not isinstance(probe.compiled, Failure) and not isinstance(probe.device, Failure)


def _example(run: ExampleRun) -> str:
    different, too_different = (sum(getattr(c, n) for c in run.comparisons) for n in ("different", "too_different"))
    if run.failures:
        return f"FAILED: {run.failures[0].summary}"
    if too_different:
        return f"FAILED: {too_different} values are far from the model's"
    if not run.comparisons:
        return "passed its own check; not compared with the model"
    return "passed, " + (
        f"with {different} values that differ a little from the model's" if different else "equal to the model"
    )


def _probe(result: Result, device: list[Bits]) -> str:
    trials = PROBES[result.name].trials
    if trials[0].copies:
        return (
            "yes: the data came through" if np.array_equal(device[0], trials[0].operands[0]) else "no: the data changed"
        )
    if not isinstance(result.model, list):
        return "answered, but the model did not"
    different = sum(int((ours != theirs).sum()) for ours, theirs in zip(result.model, device, strict=True))
    return (
        f"DIFFERS from the model in {different} of {sum(map(len, device))} results" if different else "as in the model"
    )


def failures(result: Result) -> list[tuple[str, Failure]]:
    """Each with who failed."""
    in_example = result.device.failures if isinstance(result.device, ExampleRun) else []
    steps = [("bisheng", result.compiled), ("The model", result.model), ("The device", result.device)]
    return [(who, step) for who, step in [*steps, *(("The run", f) for f in in_example)] if isinstance(step, Failure)]


def tables(result: Result) -> list[Table]:
    if isinstance(result.device, ExampleRun):
        heads = ["Kernel", "Tensor", "Values", "Different", "Far off", "Largest difference"]
        rows = [
            [
                c.kernel,
                c.parameter,
                *map(str, (c.elements, c.different, c.too_different)),
                f"{c.largest_difference:.3g}",
            ]
            for c in result.device.comparisons
        ]
        compared = Table("The device against the model, from the same inputs", heads, rows)
        return [table for table in (compared, _timings(result.device.timings)) if table.rows]
    steps = {"Model": result.model, "Device": result.device}
    answers = {who: answer for who, answer in steps.items() if isinstance(answer, list)}
    trials = PROBES[result.name].trials if answers else ()
    return [_table(trial, {who: answer[n] for who, answer in answers.items()}) for n, trial in enumerate(trials)]


def _timings(timings: list[Timing]) -> Table:
    heads = ["Kernel", "Blocks", "Measured, us", "Estimated, us", "Error", "Estimated for", "Not modelled"]
    rows = [
        [
            each.kernel,
            str(each.blocks),
            f"{each.measured:.1f}",
            f"{each.estimated:.1f}",
            f"{each.estimated / each.measured - 1:+.0%}" if each.measured else "",
            each.chip,
            ", ".join(each.not_modelled),
        ]
        for each in timings
    ]
    return Table("Measured times beside the estimates, from a cold L2", heads, rows)


def _table(trial: Trial, answers: dict[str, Bits]) -> Table:
    first, *others = answers.values()
    expected = trial.operands[0] if trial.copies else first
    different = np.flatnonzero(expected != (others[0] if others else first))
    title, shown = trial.label, np.arange(len(first))[:_MOST_ROWS]
    if len(first) > _MOST_ROWS and (others or trial.copies):
        title += f": {len(different)} of {len(first)} differ"
        if len(different) and not trial.copies:
            title += f", by at most {_steps(first, others[0]).max()} steps"
        shown = different[:: max(1, len(different) // _MOST_ROWS)][:_MOST_ROWS]
    columns = {name: _show(operand[shown], trial.dtype) for name, operand in zip("ab", trial.operands, strict=False)}
    columns |= {who: _show(answer[shown], trial.result or trial.dtype) for who, answer in answers.items()}
    columns[""] = ["differs" * bool(position in different) for position in shown]
    return Table(title, list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def _steps(a: Bits, b: Bits) -> NDArray[np.int64]:
    """How many floats lie between the two."""
    sign = 1 << a.itemsize * 8 - 1
    first, second = (np.where(x >= sign, sign - x.astype(np.int64), x) for x in (a, b))
    return np.asarray(np.abs(first - second))


def _show(bits: Bits, dtype: DataType) -> list[str]:
    numbers = None if dtype is U32 else values(bits, dtype)
    digits = [f"0x{int(word):0{2 * dtype.size}x}" for word in bits]
    return digits if numbers is None else [f"{word} ({number!s})" for word, number in zip(digits, numbers, strict=True)]
