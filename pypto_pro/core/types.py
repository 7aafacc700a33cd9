"""The types of run-time values. A scalar's type is its `DataType`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import MemorySpace, TensorLayout, TilePad


@dataclass(frozen=True)
class RegType:
    dtype: DataType


@dataclass(frozen=True)
class MaskType:
    """256 bits, one for each byte of a register."""


@dataclass(frozen=True)
class UnalignType:
    """The 32 bytes that a run of unaligned loads, or of stores, carries along."""

    stores: bool


@dataclass(frozen=True)
class AddressType:
    """An offset that follows the enclosing vector loops."""


@dataclass(frozen=True)
class PointerType:
    dtype: DataType
    space: MemorySpace = MemorySpace.DDR


@dataclass(frozen=True)
class TileType:
    """A matrix in on-chip memory. An extent of -1 in `valid_shape` can be changed at run time."""

    shape: tuple[int, int]
    dtype: DataType
    target_memory: MemorySpace = MemorySpace.Vec
    valid_shape: tuple[int, int] = (-1, -1)
    layout: TensorLayout = TensorLayout.ND
    fractal: int = 512
    pad: TilePad = TilePad.null
    compact: int = 0

    @property
    def size(self) -> int:
        """Bytes. Upstream gives a 4-bit element a whole byte here, and programs' addresses rely on that."""
        return self.shape[0] * self.shape[1] * self.dtype.size

    @property
    def packed_size(self) -> int:
        """The bytes that it really takes."""
        return self.shape[0] * self.shape[1] * self.dtype.bits // 8


@dataclass(frozen=True)
class ConvTileType(TileType):
    """A feature map or weights in L1. As a matrix, it is a stack of 32-byte lines."""

    axes: tuple[int, ...] = ()
    """Its shape, as declared."""
    first_extents: tuple[int, ...] = ()
    """The extents that can change at run time, as they start."""


@dataclass(frozen=True)
class ArrayType:
    element: Type
    length: int
    has_stated_dtype: bool = False
    """The author named the dtype, which otherwise comes from the first values."""


@dataclass(frozen=True)
class StructType:
    """Laid out as in C. A field is a scalar or an array of scalars."""

    name: str
    fields: tuple[tuple[str, DataType | ArrayType], ...]

    def members(self) -> Iterator[tuple[str, DataType, int | None]]:
        """Each field's name and dtype, and its length if it is an array."""
        for name, field in self.fields:
            dtype, length = (field.element, field.length) if isinstance(field, ArrayType) else (field, None)
            assert isinstance(dtype, DataType)
            yield name, dtype, length


Type = DataType | RegType | MaskType | UnalignType | AddressType | PointerType | TileType | ArrayType | StructType

REGISTER_TYPES = (RegType, MaskType, UnalignType, AddressType)
"""What lives only inside a vector function."""
OBJECT_TYPES = (TileType, ArrayType, StructType)
"""A variable of one of these refers to an object, so assignment makes an alias."""
