"""Checks a kernel's launch against the emulated device's cards and streams, or captures it for a graph."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from backend_cce.source import KernelSource
from pypto_pro._errors import error
from pypto_pro.core.diagnostics import calling_line
from pypto_pro.emulation import capture, cards, memory, ordering
from pypto_pro.emulation.footprint import Footprint, contiguous_footprint
from pypto_pro.emulation.lists import ListedMemory
from pypto_pro.emulation.npu import streams
from pypto_pro.runtime.launch import Argument, Buffer, refuse_captured_tiling

Run = Callable[[int, Sequence[Argument]], None]
"""Runs a kernel on that many blocks."""


def submit(source: KernelSource, blocks: int, stream: Any, arguments: Sequence[Argument], run: Run) -> None:
    """Put a launch on `stream`."""
    if capture.active and (graph := capture.on_stream(streams.id_of(stream))):
        graph.steps.append(_captured(source, blocks, arguments, run))
        return
    is_on_default_stream = stream is None or streams.id_of(stream) == ordering.DEFAULT_STREAM
    has_list = any(slot.is_list for slot in source.slots)
    if not is_on_default_stream or streams.has_side_streams() or cards.is_another_named or has_list:
        with _checked(source, stream, arguments):
            run(blocks, arguments)
    else:
        _remember(source, arguments)
        run(blocks, arguments)


def _captured(source: KernelSource, blocks: int, arguments: Sequence[Argument], run: Run) -> Callable[[], None]:
    """What replays the launch, with the block count, the scalars and the addresses that it has now."""
    if bytes in map(type, arguments):
        refuse_captured_tiling()
    kept = list(arguments)
    buffers = []
    for position, argument in enumerate(arguments):
        if isinstance(argument, Buffer) and _is_on_device(argument.owner):
            # The program's own tensor may be pointed at other memory.
            alias = memory.alias(argument.owner, argument.owner.untyped_storage())
            kept[position] = buffer = dataclasses.replace(argument, owner=alias)
            buffers.append((buffer, alias.untyped_storage().nbytes()))

    def replay() -> None:
        for buffer, size in buffers:
            if buffer.owner.untyped_storage().nbytes() != size or buffer.owner.data_ptr() != buffer.address:
                message = f"argument {buffer.parameter} of a captured launch has been resized since"
                raise error("graph-capture", calling_line(), message, "capture the graph again")
        submit(source, blocks, None, kept, run)

    return replay


def _remember(source: KernelSource, arguments: Sequence[Argument]) -> None:
    """With one stream and one card, nothing can be wrong yet. But a stream that is made later must wait for this."""
    if bytes in map(type, arguments):
        ordering.host_waits_for_device()  # as the upload of a tiling object does
    work = None
    for slot, argument in zip(source.slots, arguments, strict=True):
        if type(argument) is not Buffer or not argument.size or not isinstance(argument.owner, torch.Tensor):
            continue
        storage = argument.owner.untyped_storage()
        history = getattr(storage, "history", None)
        if history is None or not (slot.is_read or slot.is_written):
            continue
        if argument.owner.is_contiguous():
            touched = contiguous_footprint(argument.address - storage.data_ptr(), argument.size)
        else:
            touched = Footprint.of(argument.owner)
        work = work or ordering.enqueue("a kernel", ordering.DEFAULT_STREAM)
        history.add(touched, slot.is_written, work)


@contextlib.contextmanager
def _checked(source: KernelSource, stream: Any, arguments: Sequence[Argument]) -> Iterator[None]:
    slots = [
        (slot, argument)
        for slot, argument in zip(source.slots, arguments, strict=True)
        if isinstance(argument, Buffer) and _is_on_device(argument.owner)
    ]
    if not slots:
        yield
        return
    cards.require_one_card({buffer.parameter: memory.card_of(buffer.owner) for _, buffer in slots})
    if any(isinstance(argument, bytes) for argument in arguments):
        streams.current_stream().synchronize()  # as the upload of a tiling object does

    # Streams may share an output, each writing its own part. Only a comparison tells which.
    before = {}
    if streams.has_side_streams():
        for slot, buffer in slots:
            if slot.is_written and not memory.fractal_of(buffer.owner.untyped_storage()):
                before[buffer.parameter] = _contents(buffer)
    lists = [ListedMemory(slot, buffer) for slot, buffer in slots if slot.is_list]

    yield

    accesses = [access for each in lists for access in each.accesses()]
    for slot, buffer in slots:
        whole = Footprint.of(buffer.owner)
        touched = whole if slot.is_read or slot.is_written else None
        if buffer.parameter in before:
            touched = Footprint.of_change(whole.start, before[buffer.parameter], _contents(buffer))
        if touched:
            history = memory.history_of(buffer.owner)
            accesses.append(ordering.Access(history, touched, slot.is_written, buffer.parameter))
    ordering.submit("a kernel", streams.id_of(stream), accesses)


def _is_on_device(owner: object) -> bool:
    return isinstance(owner, torch.Tensor) and owner.device == memory.DEVICE and owner.numel() > 0


def _contents(buffer: Buffer) -> bytes:
    return bytes((ctypes.c_char * buffer.size).from_address(buffer.address))
