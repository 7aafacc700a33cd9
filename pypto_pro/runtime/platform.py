"""The chip that kernels run on."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from pypto_pro._errors import error
from pypto_pro.core.chips import current_chip
from pypto_pro.core.diagnostics import calling_line, listing
from pypto_pro.core.enums import MemorySpace
from pypto_pro.core.machine import MEMORIES
from pypto_pro.runtime.target import is_ascend_950, npu_module


class NpuArch(IntEnum):
    """Generations of the chip. Only `DAV_3510`, the Ascend 950, is supported."""

    DAV_UNKNOWN = 0xFFFF
    DAV_1001 = 1001
    DAV_2201 = 2201
    DAV_3003 = 3003
    DAV_3113 = 3113
    DAV_3510 = 3510
    DAV_9201 = 9201

    def __str__(self) -> str:
        return str(self.value)


ARCHS = {
    "a2": NpuArch.DAV_2201,
    "a3": NpuArch.DAV_2201,
    "a5": NpuArch.DAV_3510,
    "a6": NpuArch.DAV_9201,
    **{str(arch): arch for arch in NpuArch if arch is not NpuArch.DAV_UNKNOWN},
}
"""By each of their names."""


@dataclass(frozen=True)
class PlatformInfo:
    """`core_num` counts cube cores, so a kernel with only vector sections can use twice as many blocks."""

    soc_version: str = ""
    core_num: int = 0
    cube_core_num: int = 0
    vector_core_num: int = 0

    @property
    def arch(self) -> NpuArch | None:
        return NpuArch.__members__.get(self.soc_version)


def normalize_arch(value: str | NpuArch) -> NpuArch:
    """The generation that a name such as "3510" or "a5" stands for."""
    if isinstance(value, NpuArch):
        return value
    arch = ARCHS.get(str(value).strip().lower())
    if arch is None:
        raise error("bad-option", calling_line(), f"unknown arch {value!r}", f"write {listing(ARCHS)}")
    return arch


def get_memory_limit(arch: str | NpuArch, memory_space: str | MemorySpace) -> int:
    """The bytes that tiles may take in a memory, such as "Vec". It is 0 for another chip, or an unknown memory."""
    name = memory_space.name if isinstance(memory_space, MemorySpace) else memory_space
    sizes = {space.name: memory.size for space, memory in MEMORIES.items()}
    return sizes.get(name, 0) if normalize_arch(arch) is NpuArch.DAV_3510 else 0


def get_platform_info(force_refresh: bool = False) -> PlatformInfo:
    """The current `npu` device or, without one, the chip that the CPU target models.

    The device is asked each time, so the answer is as fresh as `force_refresh` would make it.
    """
    npu = npu_module()
    if npu is None:
        chip = current_chip()
        return PlatformInfo("DAV_3510", chip.cube_cores, chip.cube_cores, chip.vector_cores)
    device = npu.get_device_properties(npu.current_device())
    version = "DAV_3510" if is_ascend_950(device.name) else device.name
    return PlatformInfo(version, device.cube_core_num, device.cube_core_num, device.vector_core_num)
