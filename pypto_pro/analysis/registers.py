"""How many of the vector unit's registers a vector function has in use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from pypto_pro import ir
from pypto_pro.analysis.instructions import scratch_in_use
from pypto_pro.analysis.liveness import Liveness
from pypto_pro.core.machine import ADDRESS_REGISTERS, MASK_REGISTERS, UNALIGN_REGISTERS, VECTOR_REGISTERS
from pypto_pro.core.types import AddressType, MaskType, RegType, Type, UnalignType


class RegisterFile(NamedTuple):
    name: str
    size: int
    spills: bool
    """Whether more of them go to UB. If not, bisheng refuses the kernel."""


VECTORS = RegisterFile("vector registers", VECTOR_REGISTERS, spills=True)
MASKS = RegisterFile("masks", MASK_REGISTERS, spills=True)
ADDRESSES = RegisterFile("address registers", ADDRESS_REGISTERS, spills=False)
UNALIGNED_LOADS = RegisterFile("unalign registers for loads", UNALIGN_REGISTERS, spills=False)
UNALIGNED_STORES = RegisterFile("unalign registers for stores", UNALIGN_REGISTERS, spills=False)

_FILES: dict[object, RegisterFile] = {RegType: VECTORS, MaskType: MASKS, AddressType: ADDRESSES}


def file_of(type: Type) -> RegisterFile | None:
    if isinstance(type, UnalignType):
        return UNALIGNED_STORES if type.stores else UNALIGNED_LOADS
    return _FILES.get(type.__class__)


class Pressure:
    """The registers in use at each statement of one vector function."""

    def __init__(self, body: ir.Block):
        self._live_after = Liveness(body).after

    def at(self, statement: ir.Statement) -> Counter[RegisterFile]:
        """The most that are in use once it has run or, with its scratch, while it runs."""
        live = self._live_after[id(statement)]
        most = _count(variable.type for variable in live)
        steps = scratch_in_use(statement)
        if steps:
            bystanders = _count(variable.type for variable in live.difference(ir.targets(statement)))
            for scratch in steps:
                most |= bystanders + _count(scratch)
        return most

    def peak(self, block: ir.Block) -> Counter[RegisterFile]:
        most: Counter[RegisterFile] = Counter()
        for statement in ir.walk(block):
            most |= self.at(statement)
        return most


def _count(types: Iterable[Type]) -> Counter[RegisterFile]:
    return Counter(file for file in map(file_of, types) if file)
