"""The emulated device's memory: host storage with an `npu` label.

A device storage owns nothing. It points into a host storage, which it keeps as its `host` attribute. Its other
attributes are its `fractal` layout, its `card`, its `history` on the streams, and the `allocation` that counts it.
"""

from __future__ import annotations

import ctypes
import math
from dataclasses import dataclass
from typing import Any

import torch

from pypto_pro.core.machine import BLOCK_BYTES
from pypto_pro.emulation.allocator import Allocation
from pypto_pro.emulation.ordering import History

DEVICE = torch.device("npu", 0)
CPU = torch.device("cpu")
CPU_KERNEL = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
FRACTAL_ROWS = 16

_SET = torch.ops.aten.set_.source_Storage_storage_offset


@dataclass(frozen=True)
class Fractal:
    """Matrices in the FRACTAL_NZ format: strips 32 bytes wide, one after another, each padded to whole 16-row boxes."""

    batch: int
    rows: int
    row_bytes: int

    @classmethod
    def of(cls, tensor: torch.Tensor) -> Fractal:
        if tensor.dim() < 2:
            raise ValueError(f"FRACTAL_NZ needs at least two dimensions, and the tensor has {tensor.dim()}")
        *batch, rows, columns = tensor.shape
        return cls(math.prod(batch), rows, columns * tensor.itemsize)

    def pack(self, plain: torch.UntypedStorage) -> torch.UntypedStorage:
        padded = torch.zeros(self.batch, self._height, self._strips * BLOCK_BYTES, dtype=torch.uint8, device=CPU)
        padded[:, : self.rows, : self.row_bytes] = _bytes(plain).view(self.batch, self.rows, self.row_bytes)
        strips = padded.view(self.batch, self._height, self._strips, BLOCK_BYTES)
        return strips.transpose(1, 2).contiguous().untyped_storage()

    def unpack(self, packed: torch.UntypedStorage) -> torch.UntypedStorage:
        padded = _bytes(packed).view(self.batch, self._strips, self._height, BLOCK_BYTES).transpose(1, 2).flatten(2)
        plain = padded[:, : self.rows, : self.row_bytes]
        return plain.clone(memory_format=torch.contiguous_format).untyped_storage()

    def is_layout_of(self, view: torch.Tensor) -> bool:
        """Whether NZ matrices of the view's shape, starting at its `data_ptr()`, hold the view's elements.

        That address counts elements as if they lay in rows, with no padding.
        """
        start = int(view.storage_offset()) * view.itemsize
        if view.dim() < 2:
            return False
        seen = Fractal.of(view)
        if self._is_in_rows and seen._is_in_rows:
            return True
        if (seen.rows, seen.row_bytes) != (self.rows, self.row_bytes):
            return False
        matrices_before, rest = divmod(start, self.rows * self.row_bytes)
        return not rest and start == matrices_before * self._height * self._strips * BLOCK_BYTES

    @property
    def _is_in_rows(self) -> bool:
        """A single strip with no padding."""
        return self.row_bytes == BLOCK_BYTES and self.rows == self._height

    @property
    def _height(self) -> int:
        return -(-self.rows // FRACTAL_ROWS) * FRACTAL_ROWS

    @property
    def _strips(self) -> int:
        return -(-self.row_bytes // BLOCK_BYTES)


def fractal_of(storage: torch.UntypedStorage) -> Fractal | None:
    return getattr(storage, "fractal", None)


def is_nz(tensor: torch.Tensor) -> bool:
    return tensor.device == DEVICE and fractal_of(tensor.untyped_storage()) is not None


def card_of(tensor: torch.Tensor) -> int:
    return getattr(tensor.untyped_storage(), "card", 0)


def set_card(tensor: torch.Tensor, card: int) -> None:
    tensor.untyped_storage().card = card  # type: ignore[attr-defined]


def history_of(tensor: torch.Tensor) -> History:
    """A slice of a storage has none, so each use of it starts afresh."""
    return getattr(tensor.untyped_storage(), "history", None) or History()


def label(host: torch.UntypedStorage, fractal: Fractal | None = None) -> torch.UntypedStorage:
    """A device storage over the bytes of `host`."""
    storage: Any = _borrow(host.data_ptr(), DEVICE, host.nbytes())
    storage.host = host
    storage.fractal = fractal
    storage.history = History()
    storage.allocation = Allocation(host.data_ptr(), host.nbytes(), storage.history)
    return storage  # type: ignore[no-any-return]


def unlabel(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    """What an operation should see of a device storage. If that is a copy, `write_back` completes a change to it."""
    host: torch.UntypedStorage | None = getattr(storage, "host", None)
    if host is None:  # a slice of a storage
        return _borrow(storage.data_ptr(), CPU, storage.nbytes())
    fractal = fractal_of(storage)
    return fractal.unpack(host) if fractal else host


def write_back(storage: Any, host: torch.UntypedStorage) -> None:
    """Bring a device storage up to date with `host`, which `unlabel` gave and an operation then changed."""
    if fractal := fractal_of(storage):
        storage.host.copy_(fractal.pack(host))
    elif (storage.data_ptr(), storage.nbytes()) != (host.data_ptr(), host.nbytes()):
        rehouse(storage, host)


def rehouse(storage: Any, host: torch.UntypedStorage, fractal: Fractal | None = None) -> None:
    """Point a device storage, and so every view of it, at `host`."""
    # torch swaps only with an equal size or with nothing.
    storage._swap_data_ptr_(_borrow(0, DEVICE, 0))
    storage._swap_data_ptr_(_borrow(host.data_ptr(), DEVICE, host.nbytes()))
    storage.host = host
    storage.fractal = fractal
    storage.history = getattr(storage, "history", None) or History()
    storage.allocation = Allocation(host.data_ptr(), host.nbytes(), storage.history)


def make_nz(storage: torch.UntypedStorage, fractal: Fractal) -> None:
    """Rearrange a device storage that holds rows."""
    rehouse(storage, fractal.pack(unlabel(storage)), fractal)


def fill_with_garbage(storage: torch.UntypedStorage, dtype: torch.dtype, start: int = 0) -> None:
    """A board's fresh memory holds whatever was there before. Ours holds NaN, True or 0xA5 bytes."""
    if dtype.is_floating_point or dtype.is_complex:
        byte = 0xFF
    elif dtype is torch.bool:
        byte = 1
    else:
        byte = 0xA5
    if start < storage.nbytes():
        ctypes.memset(storage.data_ptr() + start, byte, storage.nbytes() - start)


def alias(like: torch.Tensor, storage: torch.UntypedStorage) -> torch.Tensor:
    """A tensor that reads `storage`, on whichever device that is, as `like` reads its own."""
    if storage.device == CPU:
        tensor = torch.empty(0, dtype=like.dtype, device=CPU)
    else:
        tensor = torch._C._acc.create_empty_tensor((0,), like.dtype)
    aim(tensor, like, storage)
    if like.is_conj():
        torch._C._set_conj(tensor, True)
    if like.is_neg():
        torch._C._set_neg(tensor, True)
    return tensor


def aim(tensor: torch.Tensor, like: torch.Tensor, storage: torch.UntypedStorage) -> None:
    _SET.redispatch(CPU_KERNEL, tensor, storage, like.storage_offset(), like.shape, like.stride())


def _borrow(address: int, device: torch.device, size: int) -> torch.UntypedStorage:
    return torch._C._construct_storage_from_data_pointer(address, device, size)  # type: ignore[return-value]


def _bytes(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=CPU).set_(storage)
