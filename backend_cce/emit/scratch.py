"""What the functions of multi-instruction forms write with."""

from __future__ import annotations

from collections.abc import Callable

from backend_cce.emit import literals
from backend_cce.emit.names import Names
from pypto_pro.core import types
from pypto_pro.core.dtypes import DataType
from pypto_pro.schema import Operand
from pypto_pro.staging.constants import fit


class Scratch:
    """Implements `schema.Code`. Later calls in a vector scope reuse the registers of earlier ones."""

    def __init__(self, names: Names, write: Callable[[str], None]):
        self.headers: dict[str, None] = {}
        self._names, self._write = names, write
        self._registers: dict[tuple[str, types.Type], list[Operand]] = {}
        self._busy: set[Operand] = set()

    def __call__(self, *statements: str) -> None:
        for statement in statements:
            self._write(statement)

    def zeroing(self, instruction: str, *arguments: object) -> None:
        self(f"{instruction}({', '.join(map(str, arguments))}, MODE_ZEROING)")

    def register(self, dtype: DataType, name: str) -> Operand:
        return self._borrow(name, types.RegType(dtype))

    def mask(self, name: str) -> Operand:
        return self._borrow(name, types.MaskType())

    def unalign(self, name: str, *, stores: bool) -> Operand:
        return self._borrow(name, types.UnalignType(stores=stores))

    def name(self, name: str) -> str:
        return self._names.local(name)

    def constant(self, value: float, dtype: DataType) -> Operand:
        text = literals.number(value, dtype)
        return Operand(text, dtype, fit(value, dtype), is_compound=text.startswith("-"))

    def type(self, type: types.Type) -> str:
        return self._names.type(type)

    def include(self, header: str) -> None:
        self.headers[header] = None

    def release(self) -> None:
        """The call has been written."""
        self._busy.clear()

    def take_declarations(self) -> list[str]:
        """The vector scope has been written."""
        registers, self._registers = self._registers, {}
        return [f"{self.type(type)} {register}" for (_, type), made in registers.items() for register in made]

    def _borrow(self, name: str, type: types.Type) -> Operand:
        made = self._registers.setdefault((name, type), [])
        register = next((register for register in made if register not in self._busy), None)
        if register is None:
            register = Operand(self.name(name), type)
            made.append(register)
        self._busy.add(register)
        return register
