"""Lets torch.compile's default backend take a graph on the emulated device, for which it cannot generate code."""

from __future__ import annotations

import warnings
from typing import Any

import torch
from torch.utils._pytree import tree_leaves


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


def _uses_npu(graph: torch.fx.GraphModule) -> bool:
    values = tree_leaves([node.meta.get("example_value") for node in graph.graph.nodes])
    return any(isinstance(value, torch.Tensor) and value.device.type == "npu" for value in values)
