"""C++ names for a kernel's variables and types."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable

from pypto_pro import ir
from pypto_pro.core import types
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import TensorLayout
from pypto_pro.schema.code import field_name, identifier, pointer_type, register_type

_LAYOUTS = {
    TensorLayout.ND: ("RowMajor", "NoneBox"),
    TensorLayout.DN: ("ColMajor", "NoneBox"),
    TensorLayout.NZ: ("ColMajor", "RowMajor"),
    TensorLayout.ZN: ("RowMajor", "ColMajor"),
    TensorLayout.ZZ: ("RowMajor", "RowMajor"),
    TensorLayout.NN: ("ColMajor", "ColMajor"),
}
_COMPACT = ("", ", CompactMode::Normal", ", CompactMode::RowPlusOne")
_REGISTERS = {types.MaskType: "MaskReg", types.UnalignType: "UnalignReg", types.AddressType: "AddrReg"}


class Identifiers:
    """Hands out each identifier once."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._suffixes: Counter[str] = Counter()

    def new(self, prefix: str, name: str) -> str:
        # C++ reserves names with two underscores in a row.
        wanted = unique = re.sub("__+", "_", identifier(prefix, name))
        while unique in self._taken:
            self._suffixes[wanted] += 1
            unique = f"{wanted.rstrip('_')}_{self._suffixes[wanted]}"
        self._taken.add(unique)
        return unique


class Names:
    """For one function. `structs` is shared by the whole kernel."""

    def __init__(self, structs: dict[types.StructType, str]):
        self.structs = structs
        self.tiles: dict[types.TileType, str] = {}
        self._identifiers = Identifiers()
        self._variables: dict[ir.Var, str] = {}

    def variable(self, variable: ir.Var) -> str:
        if variable not in self._variables:
            self._variables[variable] = self._identifiers.new("v", variable.name)
        return self._variables[variable]

    def local(self, name: str) -> str:
        """For something that the emitter itself needs, and Python has no name for."""
        return self._identifiers.new("t", name)

    def type(self, type: types.Type) -> str:
        """For an array, the type of its elements."""
        match type:
            case DataType():
                return type.ctype
            case types.RegType():
                return register_type(type.dtype)
            case types.PointerType():
                return pointer_type(type)
            case types.ArrayType():
                return self.type(type.element)
            case types.TileType():
                if type not in self.tiles:
                    name = "{}_{}x{}".format(type.dtype, *type.shape)
                    self.tiles[type] = self._identifiers.new(type.target_memory.name, name)
                return self.tiles[type]
            case types.StructType():
                if type not in self.structs:
                    namesakes = sum(other.name == type.name for other in self.structs)
                    self.structs[type] = identifier(f"s{namesakes or ''}", type.name)
                return self.structs[type]
        return _REGISTERS[type.__class__]


def _conv_tile_definition(type: types.ConvTileType) -> str:
    """Weights of five axes have the same bytes as those of four, which is the form that PTO can load."""
    lines, c0 = type.shape
    is_weights = type.layout in (TensorLayout.FRACTAL_Z, TensorLayout.FRACTAL_Z_3D)
    extents = [-1, -1, 16, c0] if is_weights else [*(-1 for _ in type.first_extents), c0]
    shape = f"ConvTileShape<{', '.join(map(str, extents))}>"
    return f"ConvTile<TileType::Mat, {type.dtype.ctype}, {lines * c0}, Layout::{type.layout.name}, {shape}>"


def tile_definition(type: types.TileType) -> str:
    if isinstance(type, types.ConvTileType):
        return _conv_tile_definition(type)
    boxes, inside = _LAYOUTS[type.layout]
    shape, valid = ("{}, {}".format(*extents) for extents in (type.shape, type.valid_shape))
    return (
        f"Tile<TileType::{type.target_memory.name}, {type.dtype.ctype}, {shape}, BLayout::{boxes}, {valid}, "
        f"SLayout::{inside}, {type.fractal}, {type.pad.value}{_COMPACT[type.compact]}>"
    )


def struct_fields(type: types.StructType, spell: Callable[[str], str] = field_name) -> list[str]:
    return [f"{dtype.ctype} {spell(name)}{f'[{length}]' if length else ''}" for name, dtype, length in type.members()]
