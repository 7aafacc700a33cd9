"""The figures on the reference page of the maths library: errors from the last sweep, and costs from the compiler."""

from __future__ import annotations

import inspect
import json
from pathlib import Path
from typing import Any, NamedTuple

from pypto_pro import ir
from pypto_pro.analysis.instructions import instructions
from pypto_pro.analysis.registers import VECTORS, Pressure
from pypto_pro.library import maths
from tools import maths_kernels

RECORD = Path(__file__).with_name("maths_errors.json")
_TRANSFERS = ("vlds", "vsts")


class Cost(NamedTuple):
    instructions: list[str]
    """Those of one trip of a loop."""
    constants: int
    registers: int
    """The most that are live, less the constants."""


def summary() -> str:
    return (
        f"{inspect.getdoc(maths)}\n\n"
        f"The errors are the worst that `python -m tools.sweep_maths` finds among {_record()['count']:,} values and "
        "the special ones, against torch in FP64, on the CPU target. A nudged chip has those four "
        "instructions 1 ULP off, each way. The instructions counted are those of one trip of a loop, "
        "with no `preg`, which zeroes the lanes outside it. "
        "Each constant is made before the loop if a register is free for it, and else in the loop."
    )


def facts(function: str) -> list[str]:
    lines = []
    for name, error in _record()["functions"].items():
        base, _, option = name.partition(", ")
        if base != function:
            continue
        found = cost(name)
        lead = f"With `{option}`, the" if option else "The"
        lines.append(
            f"{lead} worst error is {error['plain']} {error['unit']}, and {error['nudged']} on a nudged chip. "
            f"Instructions: {len(found.instructions)}. Registers: {found.registers}. Constants: {found.constants}."
        )
    return lines


def cost(name: str) -> Cost:
    (function,) = maths_kernels.compile_alone(maths_kernels.FUNCTIONS[name]).functions
    (scope,) = (each for each in ir.walk(function.body) if isinstance(each, ir.VectorScope))
    (loop,) = (each for each in scope.body if isinstance(each, ir.For))
    in_loop = [each for statement in loop.body for each in instructions(statement) if each not in _TRANSFERS]
    hoisted = [each for statement in scope.body for each in instructions(statement)]
    constants = hoisted.count("vbr") + hoisted.count("vdup")
    return Cost(in_loop, constants, Pressure(scope.body).peak(loop.body)[VECTORS] - constants)


def _record() -> Any:
    return json.loads(RECORD.read_text(encoding="utf-8"))
