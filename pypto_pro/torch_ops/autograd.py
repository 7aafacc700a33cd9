"""Joins an operator to autograd, so that a derivative is right or refused."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch._library.autograd import make_autograd_impl
from torch._library.custom_ops import CustomOpDef
from torch.autograd import forward_ad

from pypto_pro._errors import PyptoProError, error
from pypto_pro.core.diagnostics import calling_line
from pypto_pro.torch_ops import schema
from pypto_pro.torch_ops.backward import Backward, autograd_available, gradient_of
from pypto_pro.torch_ops.launch import check_names, refusal
from pypto_pro.torch_ops.operator import Operator, as_tuple

# A kernel for one of these takes precedence over custom_op's own, which is for Autograd as a whole.
_AUTOGRAD_KEYS = ("AutogradCPU", "AutogradPrivateUse1")


class _CheckedOperator(CustomOpDef):
    """torch turns a tensor that is given for a scalar into a number, before any dispatch key can see its gradient."""

    scalars: list[tuple[int, str]]
    """The position and the name of each scalar input."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        for position, name in self.scalars:
            value = args[position] if position < len(args) else kwargs.get(name)
            if isinstance(value, torch.Tensor) and (need := _derivative_needed(value)):
                message = f"{name} {need}, but {self._qualname} takes it as a plain number"
                raise refusal(message, f"declare it a pl.Tensor, or pass {name}.item()")
        return self._opoverload(*args, **kwargs)


def _has_tangent(tensor: torch.Tensor) -> bool:
    return forward_ad.unpack_dual(tensor).tangent is not None


def _derivative_needed(tensor: torch.Tensor) -> str | None:
    if tensor.requires_grad and torch.is_grad_enabled():
        return "requires a gradient"
    return "has a tangent" if _has_tangent(tensor) else None


def _anchor(tensor: torch.Tensor) -> torch.Tensor:
    """A tensor with no elements that depends on `tensor`, so that autograd sees what else depends on it."""
    with autograd_available(), torch.enable_grad():
        return tensor.unsqueeze(0)[:0].neg()


class Derivative:
    def __init__(self, forward: Operator, backward: Backward | None, non_differentiable: Collection[str]):
        tensors = [each.name for each in forward.inputs if each.scalar is None]
        check_names("non_differentiable", non_differentiable, [*tensors, *forward.launch.outputs], "a tensor")
        self._forward, self._backward = forward, backward
        self._constant = frozenset(non_differentiable)
        self._reads = backward.reads if backward else []
        self._values_read = backward.values_read if backward else []
        self._backward_operator: Any = None
        self._place = calling_line()
        """Where it was registered. A backward pass may run on a thread that has no line of the user's."""

    def attach(self, operator: Any) -> None:
        if self._backward:
            self._backward_operator = self._backward.define()
        # Otherwise torch itself refuses to go backward through the outputs.
        if (self._backward or self._constant) and self._forward.launch.outputs and not self._forward.mutated:
            operator.register_autograd(self._differentiate, setup_context=self._save)
        self._guard(operator)
        operator.__class__ = _CheckedOperator
        operator.scalars = [(i, each.name) for i, each in enumerate(self._forward.inputs) if each.scalar]

    def _guard(self, operator: Any) -> None:
        """custom_op drops tangents, and gradients through a mutated input. They show only at the autograd keys."""
        record = make_autograd_impl(operator._opoverload, operator)

        def checked(keyset: Any, *args: Any) -> Any:
            inputs = schema.by_name(self._forward.inputs, args)
            tensors = {n: v for n, v in inputs.items() if isinstance(v, torch.Tensor) and n not in self._constant}
            self._refuse_tangents(tensors)
            self._refuse_untracked_writes(tensors)
            self._refuse_transforms(tensors)
            return record(keyset, *args)

        for key in _AUTOGRAD_KEYS:
            # The operator's own library is dropped with it, as when a notebook's cell runs again.
            operator._lib.impl(operator._name, checked, key, with_keyset=True)

    def _refuse_tangents(self, tensors: dict[str, torch.Tensor]) -> None:
        for name, tensor in tensors.items():
            if _has_tangent(tensor):
                message = f"{self._forward.name} has no forward-mode derivative, and {name} has a tangent"
                raise refusal(message, "use reverse mode, such as torch.autograd.grad")

    def _refuse_transforms(self, tensors: dict[str, torch.Tensor]) -> None:
        """custom_op's autograd formula does not work under them, and torch's error asks for a setup_context."""
        if not torch._C._are_functorch_transforms_active() or not torch.is_grad_enabled():
            return
        if any(tensor.requires_grad for tensor in tensors.values()):
            message = f"torch.func cannot differentiate {self._forward.name}"
            raise refusal(message, "use backward(), torch.autograd.grad or torch.autograd.functional.jacobian")

    def _refuse_untracked_writes(self, tensors: dict[str, torch.Tensor]) -> None:
        written = [name for name in self._forward.mutated if name in tensors and tensors[name].is_floating_point()]
        if not written or not torch.is_grad_enabled():
            return
        for name, tensor in tensors.items():
            if tensor.requires_grad:
                message = f"{name} requires a gradient, but autograd cannot follow {self._forward.name}'s write"
                help = f"call it under torch.no_grad(), or register it with non_differentiable={written}"
                raise refusal(f"{message} to {written[0]}", help)

    def _save(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        outputs = dict(zip(self._forward.launch.outputs, as_tuple(output), strict=True))
        ctx.mark_non_differentiable(*(tensor for name, tensor in outputs.items() if name in self._constant))
        ctx.set_materialize_grads(False)  # so that a gradient that arrives can be told from none
        ctx.output_types = {name: (tensor.shape, tensor.dtype) for name, tensor in outputs.items()}
        known = schema.by_name(self._forward.inputs, inputs) | outputs
        kept = {name: value for name, value in known.items() if name in self._reads}
        # An input that gives only its shape need not be kept, and may be overwritten, as by `x += operator(x)`.
        ctx.unread_shapes = {}
        for name in self._wanted(ctx):
            if name not in self._values_read:
                ctx.unread_shapes[name] = known[name].shape
                kept[name] = _anchor(known[name])
        ctx.scalars = {name: value for name, value in kept.items() if not isinstance(value, torch.Tensor)}
        ctx.tensor_names = [name for name in kept if name not in ctx.scalars]
        ctx.save_for_backward(*(kept[name] for name in ctx.tensor_names))

    def _differentiate(self, ctx: Any, *incoming: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        pairs = zip(self._forward.launch.outputs, incoming, strict=True)
        arrived = {name: gradient for name, gradient in pairs if gradient is not None and name not in self._constant}
        wanted = self._wanted(ctx)
        if not arrived or not wanted:
            return (None,) * len(self._forward.inputs)
        backward = self._backward_for(arrived, wanted)
        known = ctx.scalars | dict(zip(ctx.tensor_names, ctx.saved_tensors, strict=True))
        for name, shape in ctx.unread_shapes.items():
            known[name] = known[name].sum().expand(shape)
        self._refuse_tangents({gradient_of(name): gradient for name, gradient in arrived.items()})
        model = next(iter(arrived.values()))
        for name, (shape, dtype) in ctx.output_types.items():
            if name in arrived:
                known[gradient_of(name)] = arrived[name]
            elif gradient_of(name) in backward.reads:
                known[gradient_of(name)] = model.new_zeros(shape, dtype=dtype)
        gradients = backward.gradients(self._backward_operator, known, wanted)
        return tuple(gradients.get(each.name) for each in self._forward.inputs)

    def _wanted(self, ctx: Any) -> list[str]:
        """The inputs that need a gradient."""
        pairs = zip(self._forward.inputs, ctx.needs_input_grad, strict=False)
        return [each.name for each, is_needed in pairs if is_needed and each.name not in self._constant]

    def _backward_for(self, arrived: Collection[str], wanted: Collection[str]) -> Backward:
        """Refuses to lose a gradient."""
        operator, backward = self._forward.name, self._backward
        if backward is None:
            raise error("launch-value", self._place, f"{operator} has no gradient", "register it with backward=")
        for name in arrived:
            if gradient_of(name) not in backward.reads:
                raise self._lost(f"a gradient arrives for the output {name} of {operator}", name)
        for name in wanted:
            if name not in backward.differentiates:
                raise self._lost(f"the input {name} of {operator} needs a gradient", name)
        return backward

    def _lost(self, situation: str, name: str) -> PyptoProError:
        message = f"{situation}, but its backward has no parameter {gradient_of(name)}"
        help = f'add that parameter, or register the operator with non_differentiable=["{name}"]'
        return error("launch-value", self._place, message, help)
