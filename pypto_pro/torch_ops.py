"""Kernels as PyTorch operators, which autograd, torch.compile and torch.export understand."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from pypto_pro._errors import PyptoProError, error
from pypto_pro.annotations import Ptr, Tensor
from pypto_pro.diagnostics import calling_line, did_you_mean, listing
from pypto_pro.dtypes import BOOL, DataType
from pypto_pro.runtime.arguments import torch_dtype_name
from pypto_pro.runtime.jit import Kernel

__all__ = ["Launch", "register"]

_GRADIENT = "grad_"
Rule = Callable[..., Any]
"""A function that takes, by name, whichever of the operator's inputs it needs."""


@dataclass(frozen=True)
class Launch:
    """A kernel, and what an operator needs to launch it. See `register`."""

    kernel: Kernel
    outputs: Mapping[str, str | Sequence[int] | Rule] = field(default_factory=dict)
    blocks: int | Rule = 1
    computed: Mapping[str, Any] = field(default_factory=dict)
    key: Mapping[str, int] | None = None
    dtypes: Mapping[str, DataType] | None = None
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)


def register(name: str, kernel: Kernel, *, backward: Kernel | Launch | None = None, **options: Any) -> Any:
    """Make `kernel` the operator `name`, given as "namespace::operator", and return it.

    The operator takes the kernel's parameters in order, less these two kinds:

    - `outputs`, which it makes (zeroed) and returns. Each maps to the name of the input whose shape it has, to a
      shape, or to a function of inputs that gives one. Any other tensor that the kernel writes is declared as mutated.
    - `computed`, each of which maps to a value, or to a function of inputs that gives one: a tiling object, say.

    `blocks` is a number or a function of inputs. `key` and `dtypes` are as in a launch. `shapes` gives one example for
    each tensor with STATIC axes, so that the kernel can be compiled to see what it writes.

    The parameters of a `backward` kernel are matched by name: `x` is the forward's input or output `x`, and `grad_x`
    is its gradient, incoming for an output and to be written for an input. Give a `Launch` to set its own options.
    """
    if unknown := next((word for word in options if word not in Launch.__dataclass_fields__), None):
        raise _refusal(f"register has no option {unknown}", did_you_mean(unknown, Launch.__dataclass_fields__))
    for word in ("outputs", "computed"):
        if not isinstance(options.get(word, {}), Mapping):
            raise _refusal(f"{word} must be a dict, not {options[word]!r}", 'outputs={"y": "x"} gives y the shape of x')
    forward = _Operator(name, Launch(kernel, **options))
    if backward is None:
        return forward.define()
    reverse = _reverse_of(forward, backward)
    operator = forward.define()
    _attach_gradient(operator, forward, reverse)
    return operator


class _Operator:
    def __init__(self, name: str, launch: Launch, forward: _Operator | None = None):
        """A backward operator also takes those inputs of its `forward` that a rule needs."""
        if not (isinstance(name, str) and name.count("::") == 1 and all(map(str.isidentifier, name.split("::")))):
            raise _refusal(f"an operator's name has the form namespace::operator, unlike {name!r}")
        self.name, self.launch, self.parameters = name, launch, _declared(launch.kernel)
        self.needed = [
            n for rule in (*launch.outputs.values(), *launch.computed.values(), launch.blocks) for n in _needs(rule)
        ]
        lent = {n: forward.declared[n] for n in forward.inputs if n in self.needed} if forward else {}
        self.declared: dict[str, Any] = {**self.parameters, **{n: lent[n] for n in lent if n not in self.parameters}}
        self.inputs: list[str] = [n for n in self.declared if n not in launch.outputs and n not in launch.computed]
        python = launch.kernel.signature.python.parameters
        self.defaults = {n: p.default for n, p in python.items() if p.default is not p.empty}
        self.optional: set[str] = {n for n, default in self.defaults.items() if default is None}
        self.optional |= forward.optional if forward else set()
        compiled = launch.kernel.compile_for(launch.shapes, launch.key, launch.dtypes)
        self.written = [n for n, slot in zip(self.parameters, compiled.source.slots, strict=False) if slot.is_written]
        self.mutated = [parameter for parameter in self.inputs if parameter in self.written]
        self._check()

    def define(self) -> Any:
        parameters = ", ".join(f"{self._schema_type(name)} {name}{self._schema_default(name)}" for name in self.inputs)
        schema = f"({parameters}) -> ({', '.join(['Tensor'] * len(self.launch.outputs))})"
        operator = torch.library.custom_op(self.name, self._run, mutates_args=self.mutated, schema=schema)
        operator.register_fake(lambda *args: _returned(self._allocate(self.named(args))))
        return operator

    def named(self, args: Sequence[Any]) -> dict[str, Any]:
        """torch leaves out the last arguments if they equal their defaults."""
        return dict(zip(self.inputs, (*args, *(self.defaults[n] for n in self.inputs[len(args) :])), strict=True))

    def _run(self, *args: Any) -> Any:
        launch, inputs = self.launch, self.named(args)
        outputs = self._allocate(inputs)
        values = {name: self._readable(name, value) for name, value in inputs.items() if name in self.parameters}
        values |= {name: _apply(rule, inputs) for name, rule in launch.computed.items()}
        values |= {name: None if self._is_absent(name, inputs) else made for name, made in outputs.items()}
        launch.kernel[(None, _apply(launch.blocks, inputs), *filter(None, (launch.key, launch.dtypes)))](**values)
        return _returned(outputs)

    def _readable(self, name: str, value: Any) -> Any:
        """Autograd hands over expanded and transposed tensors. One that is only read can be copied."""
        is_copied = value is not None and isinstance(self.declared[name], Tensor) and name not in self.written
        return value.contiguous() if is_copied else value

    def _is_absent(self, output: str, inputs: Mapping[str, Any]) -> bool:
        """One that has the shape of an input that is None is None to the kernel, and is returned empty."""
        rule = self.launch.outputs[output]
        return isinstance(rule, str) and inputs[rule] is None

    def _allocate(self, inputs: Mapping[str, Any]) -> dict[str, torch.Tensor]:
        model = next((value for value in inputs.values() if isinstance(value, torch.Tensor)), None)
        if model is None:
            raise _refusal(f"{self.name} needs a tensor that is not None, to tell it the device")
        outputs = {}
        for name, rule in self.launch.outputs.items():
            shape = getattr(inputs[rule], "shape", [0]) if isinstance(rule, str) else _apply(rule, inputs)
            dtype = (self.launch.dtypes or {}).get(name) or self.declared[name].dtype
            outputs[name] = model.new_zeros(shape, dtype=getattr(torch, torch_dtype_name(dtype), torch.uint8))
        return outputs

    def _schema_type(self, name: str) -> str:
        declared = self.declared[name]
        if isinstance(declared, DataType):
            return "bool" if declared is BOOL else "float" if declared.is_float() else "SymInt"
        tensor = f"Tensor(a{self.inputs.index(name)}!)" if name in self.mutated else "Tensor"
        return f"{tensor}?" if name in self.optional else tensor

    def _schema_default(self, name: str) -> str:
        """A schema has defaults only at its end."""
        return (
            f"={self.defaults[name]}" if all(map(self._keeps_default, self.inputs[self.inputs.index(name) :])) else ""
        )

    def _keeps_default(self, name: str) -> bool:
        """Whether it has one that a schema can spell."""
        default, kind = self.defaults.get(name, ...), self._schema_type(name)
        if type(default) is float:
            return kind == "float" and math.isfinite(default)
        if type(default) is int:
            return kind == "SymInt" and abs(default) < 2**62
        return kind == "bool" if type(default) is bool else default is None and kind.startswith("Tensor")

    def _check(self) -> None:
        launch, kernel = self.launch, self.launch.kernel.__name__
        for name in (*launch.outputs, *launch.computed):
            if name not in self.declared:
                raise _refusal(f"{kernel} has no parameter {name}", did_you_mean(name, self.declared))
        if unwritten := [name for name in launch.outputs if name not in self.written]:
            raise _refusal(f"{kernel} never writes its output {listing(unwritten, 'and')}")
        if foreign := [name for name in self.needed if name not in self.inputs]:
            raise _refusal(f"{self.name} has no input {foreign[0]}", f"its inputs are {listing(self.inputs, 'and')}")
        kinds = [self.declared[name] for name in self.inputs]
        if not all(isinstance(kind, Tensor | Ptr | DataType) for kind in kinds):
            raise _refusal("a tiling object cannot be an operator's input", "work it out from the inputs, in computed=")
        if all(isinstance(kind, DataType) for kind in kinds):
            raise _refusal(f"{self.name} needs a tensor among its inputs, to tell it the device")


def _reverse_of(forward: _Operator, backward: Kernel | Launch) -> _Operator:
    """Besides its kernel's parameters it takes the forward's inputs that its shapes and block count depend on."""
    if forward.mutated or not forward.launch.outputs:
        help = "name what the kernel writes in outputs="
        raise _refusal(f"autograd needs {forward.name} to return its results, not to write them into its inputs", help)
    launch = backward if isinstance(backward, Launch) else Launch(backward, blocks=forward.launch.blocks)
    declared = _declared(launch.kernel)
    outputs = {_GRADIENT + name: name for name in forward.inputs if _GRADIENT + name in declared}
    if not outputs:
        raise _refusal(f"the backward kernel writes no gradient, such as {_GRADIENT}{forward.inputs[0]}")
    reverse = _Operator(f"{forward.name}_backward", replace(launch, outputs={**outputs, **launch.outputs}), forward)
    offered = [*forward.inputs, *forward.launch.outputs, *(_GRADIENT + name for name in forward.launch.outputs)]
    if stranger := next((name for name in reverse.inputs if name not in offered or name in reverse.mutated), None):
        raise _refusal(f"the backward kernel cannot use {stranger} so", f"it can read {listing(offered)}")
    return reverse


def _declared(kernel: object) -> Mapping[str, Any]:
    if not isinstance(kernel, Kernel):
        help = "pass the kernel itself, and its block count as blocks=" if isinstance(kernel, functools.partial) else ""
        raise _refusal(
            f"an operator is made from a @pl.jit kernel, not from {'a launch' if help else repr(kernel)}", help
        )
    return kernel.binder.declared


def _attach_gradient(operator: Any, forward: _Operator, reverse: _Operator) -> None:
    compute = reverse.define()

    def save(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        known = forward.named(inputs) | dict(zip(forward.launch.outputs, _as_tuple(output), strict=True))
        kept = {name: value for name, value in known.items() if name in reverse.inputs}
        ctx.scalars = {name: value for name, value in kept.items() if not isinstance(value, torch.Tensor)}
        ctx.absent = [name for name, value in known.items() if value is None]
        ctx.tensor_names = [name for name in kept if name not in ctx.scalars]
        ctx.save_for_backward(*(kept[name] for name in ctx.tensor_names))

    def differentiate(ctx: Any, *incoming: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        known = ctx.scalars | dict(zip(ctx.tensor_names, ctx.saved_tensors, strict=True))
        known |= {_GRADIENT + name: gradient for name, gradient in zip(forward.launch.outputs, incoming, strict=True)}
        results = _as_tuple(compute(*(known[name] for name in reverse.inputs)))
        gradients = dict(zip(reverse.launch.outputs, results, strict=True))
        return tuple(None if name in ctx.absent else gradients.get(_GRADIENT + name) for name in forward.inputs)

    operator.register_autograd(differentiate, setup_context=save)


def _needs(rule: Any) -> list[str]:
    return [rule] if isinstance(rule, str) else list(inspect.signature(rule).parameters) if callable(rule) else []


def _apply(rule: Any, inputs: Mapping[str, Any]) -> Any:
    return rule(**{name: inputs[name] for name in _needs(rule)}) if callable(rule) else rule


def _returned(outputs: Mapping[str, torch.Tensor]) -> Any:
    tensors = tuple(outputs.values())
    return tensors[0] if len(tensors) == 1 else tensors or None


def _as_tuple(results: Any) -> tuple[torch.Tensor, ...]:
    return (results,) if isinstance(results, torch.Tensor) else tuple(results)


def _refusal(message: str, help: str = "") -> PyptoProError:
    return error("launch-value", calling_line(), message, help)
