"""What a name can hold besides a Python constant."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import TYPE_CHECKING, Any, ClassVar, cast

from pypto_pro import ir
from pypto_pro.core import types
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import MemorySpace, TensorLayout
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.constants import is_number_table, shown
from pypto_pro.staging.scalars import Integer, Number, Scalar, Value, as_expr, known


@dataclass(frozen=True)
class Reg(Value):
    """A vector register: 256 bytes of one dtype."""

    noun = "a register"
    spacing: int = field(default=0, compare=False)
    """The bytes from one value to the next, if it is known that the lanes between add nothing; 256 for a broadcast."""
    undecided_load: Span | None = field(default=None, compare=False)
    """The load that gave it, if that may have been meant to give a mask."""

    @property
    def dtype(self) -> DataType:
        return cast(types.RegType, self.expr.type).dtype

    if TYPE_CHECKING:  # for editors: the frontend translates a kernel's operators itself

        def __add__(self, other: Reg | Number) -> Reg: ...
        def __radd__(self, other: Reg | Number) -> Reg: ...
        def __sub__(self, other: Reg | Number) -> Reg: ...
        def __rsub__(self, other: Reg | Number) -> Reg: ...
        def __mul__(self, other: Reg | Number) -> Reg: ...
        def __rmul__(self, other: Reg | Number) -> Reg: ...
        def __truediv__(self, other: Reg | Number) -> Reg: ...
        def __rtruediv__(self, other: Reg | Number) -> Reg: ...
        def __floordiv__(self, other: Reg | Number) -> Reg: ...
        def __rfloordiv__(self, other: Reg | Number) -> Reg: ...
        def __mod__(self, other: Reg | Number) -> Reg: ...
        def __rmod__(self, other: Reg | Number) -> Reg: ...
        def __and__(self, other: Reg | Number) -> Reg: ...
        def __rand__(self, other: Reg | Number) -> Reg: ...
        def __or__(self, other: Reg | Number) -> Reg: ...
        def __ror__(self, other: Reg | Number) -> Reg: ...
        def __xor__(self, other: Reg | Number) -> Reg: ...
        def __rxor__(self, other: Reg | Number) -> Reg: ...
        def __lshift__(self, other: Reg | Number) -> Reg: ...
        def __rlshift__(self, other: Reg | Number) -> Reg: ...
        def __rshift__(self, other: Reg | Number) -> Reg: ...
        def __rrshift__(self, other: Reg | Number) -> Reg: ...
        def __eq__(self, other: Reg | Number) -> Mask: ...  # type: ignore[override]
        def __ne__(self, other: Reg | Number) -> Mask: ...  # type: ignore[override]
        def __lt__(self, other: Reg | Number) -> Mask: ...
        def __le__(self, other: Reg | Number) -> Mask: ...
        def __gt__(self, other: Reg | Number) -> Mask: ...
        def __ge__(self, other: Reg | Number) -> Mask: ...
        def __neg__(self) -> Reg: ...
        def __pos__(self) -> Reg: ...
        def __abs__(self) -> Reg: ...
        def __invert__(self) -> Reg: ...


@dataclass(frozen=True)
class Mask(Value):
    """A mask register: one bit for each byte of a vector register."""

    noun = "a mask"
    dtype: DataType | None = field(default=None, compare=False)
    """The lanes that it was made for, if known. Only a hint: a mask may be used at any width."""
    is_full: bool = field(default=False, compare=False)
    """Known to select all of those lanes."""
    any_width: bool = field(default=False, compare=False)
    """Known to leave no gaps when it is read at narrower lanes."""

    if TYPE_CHECKING:

        def __and__(self, other: Mask | bool | Scalar) -> Mask: ...
        def __rand__(self, other: Mask | bool | Scalar) -> Mask: ...
        def __or__(self, other: Mask | bool | Scalar) -> Mask: ...
        def __ror__(self, other: Mask | bool | Scalar) -> Mask: ...
        def __xor__(self, other: Mask | bool | Scalar) -> Mask: ...
        def __rxor__(self, other: Mask | bool | Scalar) -> Mask: ...
        def __invert__(self) -> Mask: ...


class _ActiveLanes(Mask):
    def __repr__(self) -> str:
        return "..."


ACTIVE: Mask = _ActiveLanes(ir.Const(None))
"""A mask argument that is left out: the lanes of the innermost `vf.lanes` loop, or else all."""


@dataclass(frozen=True)
class UnalignReg(Value):
    noun = "an unalign register"


@dataclass(frozen=True)
class AddrReg(Value):
    noun = "an address register"


@dataclass(frozen=True)
class Pointer(Value):
    """An address in global memory or, inside a vector function, in UB."""

    noun = "a pointer"
    columns: int | None = field(default=None, compare=False)
    """The row length of the tile that it points into."""
    has_rows: bool = field(default=False, compare=False)
    """The elements of that tile lie row after row."""

    @property
    def type(self) -> types.PointerType:
        return cast(types.PointerType, self.expr.type)

    @property
    def dtype(self) -> DataType:
        return self.type.dtype

    def __add__(self, count: Integer) -> Pointer:
        """`count` values of the C type further on."""
        if known(count) == 0:
            return self
        return replace(self, expr=ir.Call(ir.Builtin.ADD, (self.expr, as_expr(count)), type=self.type))

    def cast(self, dtype: DataType) -> Pointer:
        if dtype is self.dtype:
            return self
        return Pointer(ir.Call(ir.Builtin.CAST, (self.expr,), type=types.PointerType(dtype, self.type.space)))


@dataclass(frozen=True)
class Tile(Value):
    """A matrix in on-chip memory."""

    noun = "a tile"
    extents: tuple[int | None, int | None] = field(default=(None, None), compare=False)
    """The rows and columns that it covers, where they are known. A slice has its parent's shape, and covers less."""

    def __class_getitem__(cls, shape_and_dtype: object) -> type[Tile]:
        """`pl.Tile[shape, dtype]` documents a parameter. Its type comes from the call."""
        return cls

    @property
    def type(self) -> types.TileType:
        return cast(types.TileType, self.expr.type)

    @property
    def dtype(self) -> DataType:
        return self.type.dtype

    @property
    def shape(self) -> tuple[int, int]:
        return self.type.shape

    @property
    def space(self) -> MemorySpace:
        return self.type.target_memory

    @property
    def layout(self) -> TensorLayout:
        return self.type.layout

    @property
    def is_for_convolution(self) -> bool:
        return isinstance(self.type, types.ConvTileType)

    @property
    def is_fractal_slice(self) -> bool:
        return self.layout in (TensorLayout.NZ, TensorLayout.ZN) and self.extents != self.shape


@dataclass(frozen=True)
class Struct(Value):
    noun = "a struct"

    @property
    def type(self) -> types.StructType:
        return cast(types.StructType, self.expr.type)


@dataclass(frozen=True)
class Array(Value):
    noun = "an array"

    @property
    def type(self) -> types.ArrayType:
        return cast(types.ArrayType, self.expr.type)


@dataclass(frozen=True)
class Aggregate:
    """Values that travel together. It leaves no trace in the IR; each field that compares is a part."""

    noun: ClassVar[str]


@dataclass(frozen=True)
class Tensor(Aggregate):
    """A view of global memory. Strides count elements."""

    noun = "a tensor"
    pointer: Pointer
    shape: tuple[Integer, ...]
    strides: tuple[Integer, ...]
    layout: TensorLayout
    pitch: Struct | None
    """What `set_stride` has set, for a tensor that it is ever called on."""
    origin: Span = field(compare=False)
    is_argument: bool = field(default=False, compare=False, kw_only=True)
    """It is all of a kernel's argument, so the CPU target sees any access before its start or past its end."""

    @property
    def dtype(self) -> DataType:
        return self.pointer.dtype


@dataclass(frozen=True)
class SharedTile(Tensor):
    """A Vec tile as the threads of a SIMT function see it."""

    noun = "a tile"
    valid_shape: tuple[Integer, Integer]


@dataclass(frozen=True)
class Element(Aggregate):
    """A place in a tile or tensor, which an atomic operation changes."""

    noun = "an element, written as x[i, j]"
    pointer: Pointer


@dataclass(frozen=True)
class Group(Aggregate):
    """Tiles of one type that are used in turn."""

    noun = "a tile group"
    slots: tuple[Tile, ...]
    cursor: Struct | None
    """None for a group of one."""
    uses: set[str] = field(compare=False, default_factory=set)
    """The ways in which its slots have been reached."""


@dataclass(frozen=True)
class Record:
    """An immutable named tuple."""

    noun: ClassVar[str] = "a named tuple"
    fields: Mapping[str, object]


CLASSES: dict[type, type[Value]] = {
    DataType: Scalar,
    types.RegType: Reg,
    types.MaskType: Mask,
    types.UnalignType: UnalignReg,
    types.AddressType: AddrReg,
    types.PointerType: Pointer,
    types.TileType: Tile,
    types.ConvTileType: Tile,
    types.StructType: Struct,
    types.ArrayType: Array,
}


def wrap(expr: ir.Expr) -> Any:
    return CLASSES[type(expr.type)](expr)


def tile_pointer(tile: Tile) -> Pointer:
    """How the current vector function sees a tile."""
    current = builder()
    assert current.scope and isinstance(tile.expr, ir.Var)
    if tile.space is not MemorySpace.Vec:
        fail("wrong-place", f"a vector function can reach only Vec tiles, not {describe(tile)}")
    shared = current.scope.shared
    if tile not in shared:
        data = ir.Call(ir.Builtin.DATA, (tile.expr,), type=types.PointerType(tile.dtype, tile.space))
        has_rows = tile.layout is TensorLayout.ND or (tile.layout is TensorLayout.DN and 1 in tile.shape)
        with current.before_scope():
            shared[tile] = Pointer(current.save(data, f"{tile.expr.name}_data"), tile.shape[1], has_rows)
    pointer: Pointer = shared[tile]
    return pointer


def is_static(value: object) -> bool:
    """Whether it is an ordinary Python object, through and through."""
    pending, seen = [value], set()
    while pending:
        part = pending.pop()
        if isinstance(part, Value | Aggregate | Record):
            return False
        if id(part) in seen or is_number_table(part):  # the user's containers may hold themselves
            continue
        if isinstance(part, tuple | list | dict):
            seen.add(id(part))
            pending += part.values() if isinstance(part, dict) else part
    return True


def describe(value: object) -> str:
    """A value, as a message names it."""
    if isinstance(value, Scalar):
        return f"a run-time scalar of {value.dtype.name}"
    if isinstance(value, Tile) and isinstance(value.type, types.ConvTileType):
        return f"a {list(value.type.axes)} {value.layout.name} tile of {value.dtype.name}"
    if isinstance(value, Tile):
        return f"a {list(value.shape)} {value.space.name} tile of {value.dtype.name}"
    if isinstance(value, Reg | Pointer | Tensor):
        return f"{value.noun} of {value.dtype.name}"
    if isinstance(value, Value | Aggregate | Record):
        return value.noun
    if isinstance(value, tuple | list):
        return f"a list of {len(value)}"
    if isinstance(value, Enum):
        return f"pl.{value!r}"
    if isinstance(value, int):
        return shown(value)
    if value is None or isinstance(value, float | str):
        return repr(value)
    library = type(value).__module__.partition(".")[0]
    return f"a {library}.{type(value).__name__}" if library in ("torch", "numpy") else f"a {type(value).__name__}"
