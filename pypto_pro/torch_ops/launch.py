"""What an operator is told about launching its kernel."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pypto_pro._errors import PyptoProError, error
from pypto_pro.core.diagnostics import calling_line, did_you_mean
from pypto_pro.core.dtypes import DataType
from pypto_pro.runtime.jit import Kernel

Rule = Callable[..., Any]
"""A function that takes, by name, whichever of the operator's inputs it needs."""

Inputs = Mapping[str, Any]


@dataclass(frozen=True)
class Launch:
    """A kernel, and what an operator needs to launch it."""

    kernel: Kernel
    outputs: Mapping[str, str | Sequence[int] | Rule] = field(default_factory=dict)
    """The tensors to make and return. Each maps to the input whose shape it has, to a shape, or to a rule."""
    blocks: int | Rule | None = None
    """By default 1, or the forward's for a backward kernel."""
    computed: Mapping[str, Any] = field(default_factory=dict)
    """Parameters that are given a value or a rule, such as a tiling object."""
    key: Mapping[str, int] | Rule | None = None
    dtypes: Mapping[str, DataType | str | Rule] | None = None
    """For an output, or a parameter that the kernel's `datatype` names: a dtype, an input to follow, or a rule."""
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """An example for each tensor with STATIC axes, with which the kernel is compiled to see what it writes."""
    mutates: Collection[str] | None = None
    """The inputs that the kernel writes, where an example would not show them."""
    zeroed: bool | Collection[str] = True
    """Whether the outputs start as zeros, or which of them do."""

    def __post_init__(self) -> None:
        if isinstance(self.kernel, functools.partial):
            help = "pass the kernel itself, and its block count as blocks="
            raise refusal("an operator is made from a @pl.jit kernel, not from a launch", help)
        if not isinstance(self.kernel, Kernel):
            raise refusal(f"an operator is made from a @pl.jit kernel, not from {self.kernel!r}")
        for option in ("outputs", "computed", "dtypes", "shapes"):
            value = getattr(self, option)
            if not isinstance(value, Mapping) and not (option == "dtypes" and value is None):
                raise refusal(f"{option} must be a dict, not {value!r}", "its keys are parameters of the kernel")
        declared = self.kernel.signature.python.parameters
        for name in (*self.outputs, *self.computed):
            if name not in declared:
                raise refusal(f"{self.kernel.__name__} has no parameter {name}", did_you_mean(name, declared))
        if tuned := [name for name in self.computed if name in self.kernel.tuned]:
            raise refusal(f"computed names {tuned[0]}, which the configurations of {self.kernel.__name__} choose")
        if self.kernel.chooses_blocks and self.blocks is not None:
            raise refusal(f"the configurations of {self.kernel.__name__} choose the block count", "leave out blocks=")
        if not isinstance(self.zeroed, bool):
            check_names("zeroed", self.zeroed, self.outputs, "an output")

    def is_zeroed(self, output: str) -> bool:
        return self.zeroed if isinstance(self.zeroed, bool) else output in self.zeroed

    def needs(self) -> list[str]:
        """The inputs that it follows for a shape or a dtype, and those that its rules take."""
        followed = [rule for rule in self._followers() if isinstance(rule, str)]
        return followed + self.rule_inputs()

    def rule_inputs(self) -> list[str]:
        rules = [*self._followers(), *self.computed.values(), self.blocks, self.key]
        return [name for rule in rules if callable(rule) for name in _parameters(rule)]

    def _followers(self) -> list[object]:
        return [*self.outputs.values(), *(self.dtypes or {}).values()]


def evaluate(rule: Any, inputs: Inputs) -> Any:
    """What a rule gives. Anything else stands for itself."""
    if not callable(rule):
        return rule
    return rule(**{name: inputs[name] for name in _parameters(rule)})


def check_names(option: str, names: object, known: Collection[str], noun: str) -> None:
    if isinstance(names, str) or not isinstance(names, Collection):
        raise refusal(f"{option} must be a list of names, not {names!r}")
    for name in names:
        if name not in known:
            raise refusal(f"{option} names {name}, which is not {noun}", did_you_mean(str(name), known))


def refusal(message: str, help: str = "") -> PyptoProError:
    return error("launch-value", calling_line(), message, help)


def _parameters(rule: Rule) -> list[str]:
    return list(inspect.signature(rule).parameters)
