"""Launches a kernel on a real Ascend 950, on one of torch_npu's streams."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from backend_cce.source import KernelSource, Slot
from backend_cce.toolchain.npu_toolchain import LIBRARY, SET_UP, Toolchain
from pypto_pro._errors import error
from pypto_pro.core import cann
from pypto_pro.core.diagnostics import calling_line
from pypto_pro.core.machine import BLOCK_BYTES, MAX_BLOCKS
from pypto_pro.debugger.switches import refuse_cpu_only
from pypto_pro.runtime import cores
from pypto_pro.runtime.cache import held
from pypto_pro.runtime.launch import DEFAULT_TIMEOUT, Argument, Buffer, refuse_captured_tiling
from pypto_pro.runtime.observing import observer
from pypto_pro.runtime.target import is_ascend_950

_THREAD_LEVEL = 0
"""Of aclrtLastErrLevel."""
_BOX_COLUMNS = {50: 16, 51: 32, 52: 2, 53: 4, 54: 8}
"""torch_npu's formats FRACTAL_NZ_C0_*, whose boxes need not be 32 bytes wide."""


def build(source: KernelSource, timeout: float = DEFAULT_TIMEOUT) -> Path:
    """The kernel's library. This needs CANN, but neither a device nor torch."""
    with built(source, timeout) as library:
        return library


@contextlib.contextmanager
def built(source: KernelSource, timeout: float) -> Iterator[Path]:
    """The same, which stays in the cache for as long as this is open."""
    refuse_cpu_only(source)
    toolchain = Toolchain.find(source.span)
    cann.require_installed(source.cann_needs, toolchain.toolkit)
    with held("npu", toolchain.key(source, timeout), lambda new: toolchain.build(source, new, timeout)) as folder:
        yield folder / LIBRARY


class NpuLauncher:
    def __init__(self, source: KernelSource, timeout: float = DEFAULT_TIMEOUT):
        self._source = source
        self._torch: Any = importlib.import_module("torch")
        self._checked_devices: set[int] = set()
        self._nz_slots = [(position, slot) for position, slot in enumerate(source.slots) if slot.is_nz]
        self._kept_tilings: dict[tuple[int, bytes], Any] = {}
        try:
            with built(source, timeout) as library:
                self._call = ctypes.CDLL(str(library)).call_kernel
        except OSError as failure:
            raise error("toolchain", source.span, f"cannot load the kernel's library: {failure}", SET_UP) from None
        slots = [ctypes.c_void_p if slot.is_pointer else ctypes.c_uint64 for slot in source.slots]
        self._call.argtypes = [ctypes.c_uint32, ctypes.c_void_p, *slots]
        self._call.restype = None
        self._take_error = _error_reader()

    def launch(self, blocks: int, stream: Any, arguments: Sequence[Argument]) -> None:
        """Queue the kernel and return. A fault on the device shows at a later synchronize."""
        if observer.get():
            message = "pypto_pro.timing.record estimates launches on the CPU target, and this one goes to an NPU"
            raise error("launch-value", calling_line(), message, "pass numpy arrays, or set PYPTO_PRO_TARGET=cpu")
        npu = self._torch.npu
        device = self._device(stream, arguments)
        with npu.device(device):
            if stream is None:
                stream = npu.current_stream()
            self._check_blocks(blocks, stream, device)
            for position, slot in self._nz_slots:
                _check_box_width(slot, arguments[position])
            # These have to outlive the call.
            tilings = {data: self._upload(data, stream, device) for data in arguments if isinstance(data, bytes)}
            values = [
                a.address if isinstance(a, Buffer) else tilings[a].data_ptr() if isinstance(a, bytes) else a
                for a in arguments
            ]
            self._start(blocks, _drained_handle(stream), values)

    def _start(self, blocks: int, handle: int, values: Sequence[int]) -> None:
        """`<<<>>>` has no result: the runtime keeps its refusal as the thread's last error."""
        self._take_error(_THREAD_LEVEL)  # what an earlier call left there is not about this launch
        self._call(blocks, handle, *values)
        if status := self._take_error(_THREAD_LEVEL):
            message = f"CANN's runtime refused the launch with error {status}, so the kernel has not run"
            advice = "its log in ~/ascend/log says why; an earlier kernel's fault can also cause this"
            raise error("device-fault", calling_line(), message, advice)

    def _device(self, stream: Any, arguments: Sequence[Argument]) -> int:
        """The index of the device that holds the tensors, which must be a 950, and the stream's."""
        npu = self._torch.npu
        homes = (a.owner.device.index for a in arguments if isinstance(a, Buffer) and a.owner is not None)
        of_stream = stream.device.index if isinstance(stream, npu.Stream) else None
        device: int = next(homes, npu.current_device() if of_stream is None else of_stream)
        if of_stream not in (None, device):
            message = f"the stream is on npu:{of_stream}, but the tensors are on npu:{device}"
            raise error("launch-value", calling_line(), message, f"use torch.npu.Stream({device}), or None")
        if device not in self._checked_devices:
            name = npu.get_device_properties(device).name
            if not is_ascend_950(name):
                message = f"npu:{device} is an {name}, and kernels are compiled only for the Ascend 950"
                raise error("unsupported-arch", calling_line(), message, "`pypto-pro run` runs the program on the CPU")
            self._checked_devices.add(device)
        return device

    def _check_blocks(self, blocks: int, stream: Any, device: int) -> None:
        if blocks > MAX_BLOCKS:
            raise error("launch-value", calling_line(), f"the device starts at most {MAX_BLOCKS} blocks, not {blocks}")
        if not self._source.syncs_blocks:
            return
        room = cores.blocks_at_once(self._source.cores, cores.allowed_cores(self._torch.npu, stream, device))
        if blocks > room:
            message = f"this kernel's blocks wait for one another, and only {room} of the {blocks} can run at once"
            raise error("launch-value", calling_line(), message, f"launch at most {room} blocks")

    def _upload(self, data: bytes, stream: Any, device: int) -> Any:
        """A tiling struct as a device tensor whose memory is not reused before the kernel has read it."""
        torch = self._torch
        if torch.npu.is_current_stream_capturing():
            refuse_captured_tiling()
        if (device, data) in self._kept_tilings:
            return self._kept_tilings[device, data]
        # A vector core reads it in whole blocks.
        padded = bytearray(data).ljust((len(data) // BLOCK_BYTES + 1) * BLOCK_BYTES, b"\0")
        tensor = torch.frombuffer(padded, dtype=torch.uint8).to(torch.device("npu", device))
        if not isinstance(stream, torch.npu.Stream):  # torch's allocator cannot follow it
            self._kept_tilings[device, data] = tensor
        elif stream != torch.npu.current_stream():
            tensor.record_stream(stream)
        return tensor


def _check_box_width(slot: Slot, argument: Argument) -> None:
    """Kernels take NZ boxes to be 32 bytes wide. Newer torch_npu makes those of FP32 and INT32 wider."""
    if not isinstance(argument, Buffer) or argument.owner is None:
        return
    tensor = argument.owner
    columns = _BOX_COLUMNS.get(importlib.import_module("torch_npu").get_npu_format(tensor))
    wanted = BLOCK_BYTES // tensor.element_size()
    # The fixpipe cannot split the accumulator's INT32 boxes, so it stores them 16 wide.
    suits_fixpipe = columns == 16 and slot.ctype == "int32_t" and not slot.is_read
    if columns is None or columns == wanted or suits_fixpipe:
        return
    message = f"{argument.parameter} has NZ boxes of {columns} columns, but the kernel takes {wanted}"
    advice = f"box an ND tensor yourself: t.unflatten(-1, (-1, {wanted})).transpose(-2, -3).reshape(t.shape)"
    raise error("launch-value", calling_line(), message, advice)


def _error_reader() -> Callable[[int], int]:
    """aclrtGetLastError, which also clears the error, of the runtime that torch_npu has loaded."""
    try:
        return ctypes.CDLL("libascendcl.so").aclrtGetLastError
    except (OSError, AttributeError):  # torch_npu, too, does without it
        return lambda level: 0


def _drained_handle(stream: Any) -> int:
    """The raw stream. Read it last and never keep it.

    torch_npu submits its operators from a second thread. Reading the handle waits for that thread, so that the kernel
    cannot overtake the operators that fill its arguments.
    """
    handle = getattr(stream, "npu_stream", None)
    if handle is None:
        handle = stream._as_parameter_
    address: int | None = getattr(handle, "value", handle)
    if not address:
        message = "the stream has no handle: an earlier operation on the device has failed"
        raise error("device-fault", calling_line(), message, "torch.npu.synchronize() reports that failure")
    return address
