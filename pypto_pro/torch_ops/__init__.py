"""Kernels as PyTorch operators, which autograd, torch.compile and torch.export understand."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from pypto_pro.core.diagnostics import did_you_mean
from pypto_pro.runtime.jit import Kernel
from pypto_pro.torch_ops.autograd import Derivative
from pypto_pro.torch_ops.backward import backward_of
from pypto_pro.torch_ops.launch import Launch, refusal
from pypto_pro.torch_ops.operator import Operator

__all__ = ["Launch", "register"]


def register(
    name: str,
    kernel: Kernel,
    *,
    backward: Kernel | Launch | Callable[..., Any] | None = None,
    non_differentiable: Collection[str] = (),
    **options: Any,
) -> Any:
    """Make `kernel` the operator `name`, given as "namespace::operator", and return it.

    The operator takes the kernel's parameters in order, less its `outputs` and those that are `computed`. The options
    are the fields of `Launch`.

    The parameters of `backward` are matched by name: `x` is the forward's input or output `x`, and `grad_y` is the
    gradient that arrives for the output `y`. A kernel writes `grad_x` for each input `x`; give a `Launch` to set its
    own options. A Python function returns them in a dict. A gradient that would be lost is an error, unless its input
    or output is named in `non_differentiable`.
    """
    known = [*Launch.__dataclass_fields__, "backward", "non_differentiable"]
    for word in options:
        if word not in known:
            raise refusal(f"register has no option {word}", did_you_mean(word, known))
    forward = Operator(name, Launch(kernel, **options))
    reverse = None if backward is None else backward_of(forward, backward)
    derivative = Derivative(forward, reverse, non_differentiable)
    operator = forward.define()
    derivative.attach(operator)
    return operator
