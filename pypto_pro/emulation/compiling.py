"""Lets torch.compile work on the emulated device, whose operators are Python and for which it cannot generate code."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch
from torch.utils._pytree import tree_leaves

Function = TypeVar("Function", bound=Callable[..., Any])


def register() -> None:
    backend: Any = torch._TorchCompileInductorWrapper
    inductor = backend.__call__

    def compile_graph(self: Any, graph: torch.fx.GraphModule, inputs: Any, **options: Any) -> Any:
        if not _uses_npu(graph):
            return inductor(self, graph, inputs, **options)
        message = 'inductor cannot generate code for the emulated npu device, so backend="aot_eager" is used'
        warnings.warn(message, RuntimeWarning, stacklevel=1)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    backend.__call__ = compile_graph


def untraced(function: Function) -> Function:
    """Keep torch.compile out of `function`, which on a board is C++ and no part of the program.

    `torch.compiler.disable` does the same, but imports the compiler, which takes seconds.
    """

    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    functools.update_wrapper(call, function)
    call._torchdynamo_disable = True  # type: ignore[attr-defined]
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(call.__code__, frames._FrameExecStrategy(skip, skip))
    return cast(Function, call)


def _uses_npu(graph: torch.fx.GraphModule) -> bool:
    values = tree_leaves([node.meta.get("example_value") for node in graph.graph.nodes])
    return any(isinstance(value, torch.Tensor) and value.device.type == "npu" for value in values)
