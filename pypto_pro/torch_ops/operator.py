"""One kernel as an operator of `torch.library`."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from inspect import Parameter
from typing import Any

import torch

from pypto_pro.core.annotations import Ptr, Tensor
from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import BOOL, F32, I64, DataType
from pypto_pro.torch_ops import schema
from pypto_pro.torch_ops.dtypes import DtypeChoice
from pypto_pro.torch_ops.launch import Inputs, Launch, check_names, evaluate, refusal
from pypto_pro.torch_ops.schema import Input

Outputs = Mapping[str, torch.Tensor]
_NUMBER_TYPES = {bool: BOOL, int: I64, float: F32}


class Operator:
    def __init__(self, name: str, launch: Launch, forward_inputs: Sequence[Input] = ()):
        """A backward operator also takes those of its `forward_inputs` that a rule needs."""
        if not (isinstance(name, str) and name.count("::") == 1 and all(map(str.isidentifier, name.split("::")))):
            raise refusal(f"an operator's name has the form namespace::operator, unlike {name!r}")
        self.name, self.launch = name, launch
        inputs = _inputs(launch, forward_inputs)
        tensors = [each.name for each in inputs if each.scalar is None]
        self._dtypes = DtypeChoice(launch, tensors)
        self.mutated = self._find_mutated(tensors)
        self.inputs = [replace(each, is_mutated=each.name in self.mutated) for each in inputs]
        self._check_inputs()

    def define(self) -> Any:
        returns = ", ".join("Tensor" for _ in self.launch.outputs)
        spelt = f"({schema.spell(self.inputs)}) -> ({returns})"
        operator = torch.library.custom_op(self.name, self._call, mutates_args=self.mutated, schema=spelt)
        operator.register_fake(self._call_on_fakes)
        return operator

    def run(self, inputs: Inputs) -> Outputs:
        inputs = {name: self._contiguous(name, value) for name, value in inputs.items()}
        outputs = self.allocate(inputs)
        results = [*outputs.values(), *(inputs[name] for name in self.mutated if inputs[name] is not None)]
        is_empty_batch = bool(results) and not any(result.numel() for result in results)
        if not is_empty_batch:
            self._launch(inputs, outputs)
        return outputs

    def allocate(self, inputs: Inputs) -> Outputs:
        model = next((value for value in inputs.values() if isinstance(value, torch.Tensor)), None)
        if model is None:
            raise refusal(f"{self.name} needs a tensor that is not None, to tell it the device")
        outputs = {}
        for name, rule in self.launch.outputs.items():
            if self._is_absent(name, inputs):
                shape: Sequence[int] = [0]
            else:
                shape = inputs[rule].shape if isinstance(rule, str) else evaluate(rule, inputs)
            make = model.new_zeros if self.launch.is_zeroed(name) else model.new_empty
            outputs[name] = make(shape, dtype=self._dtypes.of_output(name, inputs))
        return outputs

    def _call(self, *args: Any) -> Any:
        return _returned(self.run(schema.by_name(self.inputs, args)))

    def _call_on_fakes(self, *args: Any) -> Any:
        return _returned(self.allocate(schema.by_name(self.inputs, args)))

    def _launch(self, inputs: Inputs, outputs: Outputs) -> None:
        launch, kernel = self.launch, self.launch.kernel
        present = [name for name in outputs if not self._is_absent(name, inputs)]
        values = dict(inputs)
        values |= {name: evaluate(rule, inputs) for name, rule in launch.computed.items()}
        values |= {name: made if name in present else None for name, made in outputs.items()}
        requested = 1 if launch.blocks is None else evaluate(launch.blocks, inputs)
        subscript = None, requested, evaluate(launch.key, inputs) or None, self._dtypes.for_launch(inputs)
        stream, blocks, constants = kernel.options.subscript(kernel.__name__, subscript)
        kernel.run(
            stream,
            None if kernel.chooses_blocks else blocks,
            constants,
            [values[name] for name in kernel.binder.declared],
            check_writes=functools.partial(self._check_writes, inputs, present),
            constexprs={name: values[name] for name in kernel.binder.constexprs if name in values},
        )

    def _contiguous(self, name: str, value: Any) -> Any:
        """Autograd hands over expanded and transposed tensors. One that is only read can be copied."""
        is_passed = isinstance(value, torch.Tensor) and name in self.launch.kernel.binder.declared
        if not is_passed or value.is_contiguous():
            return value
        if name in self.mutated:
            help = f"pass {name}.contiguous(), and copy the result back"
            raise refusal(f"{self.name} writes {name}, which is not contiguous", help)
        return value.contiguous()

    def _is_absent(self, output: str, inputs: Inputs) -> bool:
        """One that has the shape of an input that is None is None to the kernel, and is returned empty."""
        rule = self.launch.outputs[output]
        return isinstance(rule, str) and inputs[rule] is None

    def _find_mutated(self, tensors: list[str]) -> list[str]:
        """torch must be told before the first call, so they are declared or found in an example of the kernel."""
        launch = self.launch
        if launch.mutates is not None:
            check_names("mutates", launch.mutates, tensors, "a tensor among the inputs")
            return [name for name in tensors if name in launch.mutates]
        constexprs = _example_constexprs(launch)
        if callable(launch.key) or not self._dtypes.is_fixed or constexprs is None:
            return []
        written = launch.kernel.writes_for(launch.shapes, launch.key, self._dtypes.for_launch({}), constexprs)
        if not constexprs:  # or other values may write other outputs
            self._check_outputs(launch.outputs, written)
        return [name for name in tensors if name in written]

    def _check_writes(self, inputs: Inputs, outputs: Collection[str], written: Collection[str]) -> None:
        """Each variant of the kernel may write other tensors than the example did."""
        self._check_outputs(outputs, written)
        hidden = [name for name in written if inputs.get(name) is not None and name not in self.mutated]
        if hidden:
            message = f"{self.name} was registered as only reading {listing(sorted(hidden), 'and')}"
            help = f"register it with mutates={[*self.mutated, *sorted(hidden)]}"
            raise refusal(f"{message}, which {self.launch.kernel.__name__} writes in this call", help)

    def _check_outputs(self, outputs: Collection[str], written: Collection[str]) -> None:
        if unwritten := [name for name in outputs if name not in written]:
            raise refusal(f"{self.launch.kernel.__name__} never writes its output {listing(unwritten, 'and')}")

    def _check_inputs(self) -> None:
        declared = self.launch.kernel.binder.declared
        names = [each.name for each in self.inputs]
        for name in self.launch.needs():
            if name not in names:
                raise refusal(f"{self.name} has no input {name}", f"its inputs are {listing(names, 'and')}")
        if not all(isinstance(declared[name], Tensor | Ptr | DataType) for name in names if name in declared):
            raise refusal("a tiling object cannot be an operator's input", "work it out from the inputs, in computed=")
        if all(each.scalar for each in self.inputs):
            raise refusal(f"{self.name} needs a tensor among its inputs, to tell it the device")


def as_tuple(results: Any) -> tuple[torch.Tensor, ...]:
    """Of what an operator returns."""
    return (results,) if isinstance(results, torch.Tensor) else tuple(results)


def _returned(outputs: Outputs) -> Any:
    tensors = tuple(outputs.values())
    if len(tensors) == 1:
        return tensors[0]
    return tensors or None


def _example_constexprs(launch: Launch) -> dict[str, Any] | None:
    """None if one of them has no value before a call."""
    values = dict(launch.kernel.example_constexprs())
    for name, parameter in launch.kernel.binder.constexprs.items():
        if name in values:
            continue
        is_fixed = name in launch.computed and not callable(launch.computed[name])
        values[name] = launch.computed[name] if is_fixed else parameter.default
        if values[name] is Parameter.empty:
            return None
    return values


def _constexpr_input(parameter: Parameter, forward_inputs: Sequence[Input]) -> list[Input]:
    """Its input, if it has one. A schema can hold only numbers, and a backward has only the forward's inputs."""
    default = parameter.default
    for each in forward_inputs:
        if each.name == parameter.name:
            return [replace(each, default=Parameter.empty)]
    if default is Parameter.empty:
        return [Input(parameter.name, I64)]
    if forward_inputs or type(default) not in _NUMBER_TYPES:
        return []
    return [Input(parameter.name, _NUMBER_TYPES[type(default)], default)]


def _inputs(launch: Launch, forward_inputs: Sequence[Input]) -> list[Input]:
    parameters = launch.kernel.signature.python.parameters
    optional = {each.name for each in forward_inputs if each.is_optional}
    inputs = []
    for name, parameter in parameters.items():
        if name in launch.outputs or name in launch.computed or name in launch.kernel.tuned:
            continue
        if name in launch.kernel.binder.constexprs:
            inputs += _constexpr_input(parameter, forward_inputs)
            continue
        declared, default = launch.kernel.binder.declared[name], parameter.default
        scalar = declared if isinstance(declared, DataType) else None
        inputs.append(Input(name, scalar, default, is_optional=default is None or name in optional))
    borrowed = set(launch.needs()).difference(parameters)
    return inputs + [replace(each, default=Parameter.empty) for each in forward_inputs if each.name in borrowed]
