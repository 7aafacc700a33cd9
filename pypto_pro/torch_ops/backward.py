"""The two ways to work out gradients: one kernel, or a Python function. Each becomes an operator of its own.

That keeps it opaque to torch.compile, and makes a second derivative an error.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import torch

from pypto_pro.core.annotations import Ptr
from pypto_pro.core.diagnostics import did_you_mean, listing
from pypto_pro.core.dtypes import U8
from pypto_pro.runtime.jit import Kernel
from pypto_pro.torch_ops import schema
from pypto_pro.torch_ops.launch import Inputs, Launch, refusal
from pypto_pro.torch_ops.operator import Operator, Outputs, as_tuple
from pypto_pro.torch_ops.schema import Input


class Backward(Protocol):
    reads: list[str]
    """Inputs and outputs of the forward operator, and gradients that arrive."""
    values_read: list[str]
    """Those of `reads` that give more than a shape and a dtype."""
    differentiates: list[str]
    """The inputs that it can give a gradient."""

    def define(self) -> Any: ...

    def gradients(self, operator: Any, known: Inputs, wanted: Sequence[str]) -> Outputs:
        """By the names of the `wanted` inputs. `operator` is what `define` returned."""


def gradient_of(name: str) -> str:
    return f"grad_{name}"


def backward_of(forward: Operator, given: Kernel | Launch | Callable[..., Any]) -> Backward:
    if forward.mutated or not forward.launch.outputs:
        help = "name what the kernel writes in outputs="
        raise refusal(f"autograd needs {forward.name} to return its results, not to write them into its inputs", help)
    if isinstance(given, Launch):
        return _KernelBackward(forward, given)
    is_launch = isinstance(given, functools.partial) and any(isinstance(each, Kernel) for each in given.args)
    if callable(given) and not isinstance(given, Kernel) and not is_launch:
        return _FunctionBackward(forward, given)
    return _KernelBackward(forward, Launch(given))  # type: ignore[arg-type]


class _KernelBackward(Operator):
    def __init__(self, forward: Operator, launch: Launch):
        declared = launch.kernel.binder.declared
        self.differentiates = [name for name in _tensors(forward) if gradient_of(name) in declared]
        if not self.differentiates:
            raise refusal(f"the backward kernel writes no gradient, such as {gradient_of(_tensors(forward)[0])}")
        super().__init__(f"{forward.name}_backward", self._completed(launch, forward), forward.inputs)
        self.reads = [each.name for each in self.inputs]
        # A rule may look at values, or at strides.
        self.values_read = [name for name in self.reads if name in declared or name in self.launch.rule_inputs()]
        self._forward = forward
        _check_reads(forward, self.reads, self.mutated)

    def gradients(self, operator: Any, known: Inputs, wanted: Sequence[str]) -> Outputs:
        results = as_tuple(operator(*(known[name] for name in self.reads)))
        by_name = dict(zip(self.launch.outputs, results, strict=True))
        return {name: by_name[gradient_of(name)] for name in wanted}

    def run(self, inputs: Inputs) -> Outputs:
        if _is_empty_batch(self._forward, inputs):
            return {name: made.zero_() for name, made in self.allocate(inputs).items()}
        return super().run(inputs)

    def _completed(self, launch: Launch, forward: Operator) -> Launch:
        """With the gradients as outputs, and the forward's blocks and key unless it has its own."""
        options, declared = launch.kernel.options, launch.kernel.binder.declared
        gradients = {gradient_of(name): name for name in self.differentiates}
        # A gradient that is written through a pointer to bytes has the dtype of its input.
        untyped = {
            gradient: name
            for gradient, name in gradients.items()
            if _points_to_bytes(declared[gradient]) and gradient not in (options.datatype or {})
        }
        # A constexpr that the forward works out means the same in its backward.
        shared = launch.kernel.binder.constexprs.keys() & forward.launch.computed.keys()
        shared -= set(launch.kernel.tuned)
        has_own_blocks = launch.blocks is not None or launch.kernel.chooses_blocks
        if forward.launch.kernel.chooses_blocks and not has_own_blocks:
            message = f"{launch.kernel.__name__} cannot take the block count of {forward.name}, which is autotuned"
            raise refusal(message, f"write backward=Launch({launch.kernel.__name__}, blocks=...), or autotune it too")
        return replace(
            launch,
            computed={**{name: forward.launch.computed[name] for name in sorted(shared)}, **launch.computed},
            outputs={**gradients, **launch.outputs},
            dtypes={**untyped, **(launch.dtypes or {})},
            blocks=launch.blocks if has_own_blocks else forward.launch.blocks,
            key=forward.launch.key if launch.key is None and options.tiling_key else launch.key,
        )


class _FunctionBackward:
    """Its operator takes the names of the wanted gradients, their inputs, and then what the function reads."""

    def __init__(self, forward: Operator, function: Callable[..., Any]):
        self._forward, self._function = forward, function
        offered = {each.name: each for each in _offered(forward)}
        parameters = inspect.signature(function).parameters.values()
        self.reads = [each.name for each in parameters if each.name in offered or each.default is each.empty]
        _check_reads(forward, self.reads, ())
        self.values_read = self.reads
        self.differentiates = _tensors(forward)
        self._inputs = [replace(offered[name], default=inspect.Parameter.empty) for name in self.reads]

    def define(self) -> Any:
        spelt = ", ".join(filter(None, ["str _wanted", "Tensor[] _inputs", schema.spell(self._inputs)]))
        name = f"{self._forward.name}_backward"
        operator = torch.library.custom_op(name, self._call, mutates_args=(), schema=f"({spelt}) -> Tensor[]")
        operator.register_fake(lambda wanted, inputs, *args: [each.new_empty(each.shape) for each in inputs])
        return operator

    def gradients(self, operator: Any, known: Inputs, wanted: Sequence[str]) -> Outputs:
        results = operator(",".join(wanted), [known[name] for name in wanted], *(known[name] for name in self.reads))
        return dict(zip(wanted, results, strict=True))

    def _call(self, wanted: str, inputs: list[torch.Tensor], *args: Any) -> list[torch.Tensor]:
        values = schema.by_name(self._inputs, args)
        if _is_empty_batch(self._forward, values):
            return [each.new_zeros(each.shape) for each in inputs]
        with autograd_available():
            returned = self._call_function(values)
        # An operator's results may share no memory with its arguments, or with one another.
        taken = {_memory(each) for each in (*inputs, *args) if isinstance(each, torch.Tensor)}
        results = []
        for name, input in zip(wanted.split(","), inputs, strict=True):
            gradient = self._checked(returned, name, input)
            is_plain = gradient.dtype == input.dtype and gradient.is_contiguous() and not gradient.storage_offset()
            if not is_plain or _memory(gradient) in taken:
                gradient = input.new_empty(input.shape).copy_(gradient)
            taken.add(_memory(gradient))
            results.append(gradient.detach())
        return results

    def _call_function(self, values: Inputs) -> Mapping[str, Any]:
        tensors = {name: value for name, value in values.items() if isinstance(value, torch.Tensor)}
        tensors = {name: tensor.detach().contiguous() for name, tensor in tensors.items()}
        versions = {name: tensor._version for name, tensor in tensors.items() if not tensor.is_inference()}
        returned = self._function(**{**values, **tensors})
        subject = f"the backward function of {self._forward.name}"
        for name, version in versions.items():
            if tensors[name]._version != version:
                raise refusal(f"{subject} writes {name}, which autograd may still need", f"write {name}.clone()")
        known = [gradient_of(name) for name in self.differentiates]
        if not isinstance(returned, Mapping):
            raise refusal(f"{subject} must return a dict", f'such as {{"{known[0]}": ...}}')
        for name in returned:
            if name not in known:
                help = did_you_mean(str(name), known) or f"it can return {listing(known, 'and')}"
                raise refusal(f"{subject} returns {name}, which is the gradient of no input", help)
        return returned

    def _checked(self, returned: Mapping[str, Any], name: str, input: torch.Tensor) -> torch.Tensor:
        gradient = returned.get(gradient_of(name))
        subject = f"the backward function of {self._forward.name}"
        if not isinstance(gradient, torch.Tensor):
            help = f'return a tensor as {gradient_of(name)}, or register it with non_differentiable=["{name}"]'
            raise refusal(f"{name} needs a gradient, and {subject} gives it none", help)
        if gradient.shape != input.shape or gradient.device != input.device:
            given = f"{gradient_of(name)} of shape {list(gradient.shape)} on {gradient.device}"
            raise refusal(f"{subject} returns {given}, but {name} has shape {list(input.shape)} on {input.device}")
        return gradient


@contextlib.contextmanager
def autograd_available() -> Iterator[None]:
    """Make torch.enable_grad() work, which inside an operator records nothing."""
    keys = torch._C.DispatchKey
    exclude = torch._C._SetExcludeDispatchKeyGuard
    with exclude(keys.AutogradFunctionality, False), exclude(keys.ADInplaceOrView, False), torch.no_grad():
        yield


def _tensors(forward: Operator) -> list[str]:
    return [each.name for each in forward.inputs if each.scalar is None]


def _points_to_bytes(declared: object) -> bool:
    return isinstance(declared, Ptr) and declared.dtype is U8


def _offered(forward: Operator) -> list[Input]:
    outputs = list(forward.launch.outputs)
    return [*forward.inputs, *map(Input, outputs), *(Input(gradient_of(name)) for name in outputs)]


def _check_reads(forward: Operator, reads: Sequence[str], mutated: Collection[str]) -> None:
    offered = [each.name for each in _offered(forward)]
    for name in reads:
        if name not in offered or name in mutated:
            verb = "write" if name in mutated else "use"
            raise refusal(f"the backward of {forward.name} cannot {verb} {name}", f"it can read {listing(offered)}")


def _is_empty_batch(forward: Operator, inputs: Inputs) -> bool:
    """If the gradients that arrive have no elements, those of the inputs are sums of nothing."""
    names = map(gradient_of, forward.launch.outputs)
    incoming = [inputs[name] for name in names if name in inputs]
    return bool(incoming) and not any(gradient.numel() for gradient in incoming)


def _memory(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()
