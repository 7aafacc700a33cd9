"""The headers of tiling classes and tiling keys, under the names that upstream gives them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from backend_cce.emit import literals
from backend_cce.emit.names import struct_fields
from backend_cce.rendering import render
from pypto_pro.core.dtypes import I64
from pypto_pro.core.types import StructType
from pypto_pro.runtime.packing import TilingLayout
from pypto_pro.runtime.tilingkey import TilingKeySchema
from pypto_pro.tools.aot.library import Function
from pypto_pro.tools.aot.names import Scope


class TilingHeaders:
    """Kernels that share a class share its header."""

    def __init__(self, library: str):
        self.files: dict[str, str] = {}
        self._library = library
        self._scope = Scope(library)
        self._names: dict[object, str] = {}

    def struct(self, struct: StructType) -> str:
        """Its name in C++."""
        if struct not in self._names:
            name = self._names[struct] = self._scope.new(struct.name)
            fields = struct_fields(struct, Scope().new)
            self._write(f"{name}_tiling.h", "tiling.h.j2", name=name, fields=fields, size=TilingLayout(struct).size)
        return self._names[struct]

    def key(self, schema: TilingKeySchema, function: Function) -> str:
        """Its name in C++. The header lists only the keys that `function` is built for."""
        built = {variant.key: variant.key_values for variant in function.variants}
        layout = tuple((name, field.bits, field.values) for name, field in schema.fields.items())
        identity = (schema.cls_name, layout, schema.is_valid is None, tuple(built))
        if identity not in self._names:
            name = self._names[identity] = self._scope.new(schema.cls_name)
            members = Scope(name)
            offsets = itertools.accumulate((bits for _, bits, _ in layout), initial=0)
            fields = [
                {"name": members.new(field), "bits": bits, "offset": offset, "choices": _numbers(values)}
                for (field, bits, values), offset in zip(layout, offsets, strict=False)
            ]
            self._write(
                f"{name}_tilingkey.h",
                "tilingkey.h.j2",
                name=name,
                kernel=function.name,
                fields=fields,
                built={packed: _numbers(values) for packed, values in built.items()},
                has_rule=schema.is_valid is not None,
                packed=members.new("packed"),
            )
        return self._names[identity]

    def _write(self, file: str, template: str, **values: object) -> None:
        self.files[file] = render(f"project/{template}", library=self._library, **values)


def _numbers(values: Iterable[int]) -> list[str]:
    return [literals.number(int(value), I64) for value in values]
