"""An operator's inputs, as `torch.library` spells them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

from pypto_pro.core.dtypes import BOOL, DataType


@dataclass(frozen=True)
class Input:
    name: str
    scalar: DataType | None = None
    """None for a tensor."""
    default: Any = Parameter.empty
    is_optional: bool = False
    is_mutated: bool = False


def spell(inputs: Sequence[Input]) -> str:
    """Only the last inputs of a schema may have defaults."""
    spelt = [f"{_type(each, position)} {each.name}" for position, each in enumerate(inputs)]
    for position in reversed(range(len(inputs))):
        if not _can_spell_default(inputs[position]):
            break
        spelt[position] += f"={inputs[position].default}"
    return ", ".join(spelt)


def by_name(inputs: Sequence[Input], args: Sequence[Any]) -> dict[str, Any]:
    """torch leaves out the last arguments if they equal their defaults."""
    values = [*args, *(each.default for each in inputs[len(args) :])]
    return {each.name: value for each, value in zip(inputs, values, strict=True)}


def _type(input: Input, position: int) -> str:
    if input.scalar is None:
        tensor = f"Tensor(a{position}!)" if input.is_mutated else "Tensor"
        return f"{tensor}?" if input.is_optional else tensor
    if input.scalar is BOOL:
        return "bool"
    return "float" if input.scalar.is_float() else "SymInt"


def _can_spell_default(input: Input) -> bool:
    default = input.default
    if input.scalar is None:
        return default is None
    if input.scalar is BOOL:
        return type(default) is bool
    if input.scalar.is_float():
        return type(default) is float and math.isfinite(default)
    return type(default) is int and abs(default) < 2**62
