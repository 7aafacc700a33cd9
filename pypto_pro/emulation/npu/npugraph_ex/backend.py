"""`torch.compile(backend="npugraph_ex")`. It traces as on a board, and then runs the graph node by node."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from pypto_pro.emulation.cards import Device
from pypto_pro.emulation.compiling import untraced
from pypto_pro.emulation.npu import streams
from pypto_pro.emulation.npu.npugraph_ex import scope

NAME = "npugraph_ex"


def register() -> None:
    """Importing torch's compiler takes seconds, so it learns of the backend when a program names it."""
    wrapper: Any = torch._TorchCompileWrapper
    initialise = wrapper.__init__

    def initialise_with_backend(self: Any, backend: Any, *args: Any, **kwargs: Any) -> None:
        if backend == NAME:
            _teach_compiler()
            backend = _compile_graph
            self.backend_ctx_ctor = _in_npugraph  # torch enters this around each call
        initialise(self, backend, *args, **kwargs)

    wrapper.__init__ = initialise_with_backend


@functools.cache
def _teach_compiler() -> None:
    for node in (scope.enter_node, scope.leave_node):
        torch.compiler.allow_in_graph(node)
        torch.fx.node.has_side_effect(node)

    outside_graph = untraced(streams.current_stream)

    @torch.compiler.substitute_in_graph(streams.current_stream)
    def current_stream(device: Device = None) -> Any:
        if scope.state.is_in_npugraph:
            return torch.accelerator.current_stream()  # which the compiler can trace
        return outside_graph(device)


@contextlib.contextmanager
def _in_npugraph() -> Iterator[None]:
    before, scope.state.is_in_npugraph = scope.state.is_in_npugraph, True
    try:
        yield
    finally:
        scope.state.is_in_npugraph = before


def _compile_graph(graph: torch.fx.GraphModule, inputs: Any, **options: Any) -> Callable[..., Any]:
    """The options tune a board's capture, and change no result."""

    def run(*args: Any) -> Any:
        depth = len(scope.state.outer_limits)
        try:
            return graph(*args)
        except BaseException:
            # A graph has no `finally`.
            while len(scope.state.outer_limits) > depth:
                scope.leave_limit()
            raise

    return run
