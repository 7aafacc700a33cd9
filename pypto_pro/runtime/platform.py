"""The chip that kernels run on."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from pypto_pro.core.chips import DEFAULT_CHIP
from pypto_pro.runtime.target import is_ascend_950, npu_module


class NpuArch(IntEnum):
    """Generations of the chip. Only `DAV_3510`, the Ascend 950, is supported."""

    DAV_1001 = 1001
    DAV_2201 = 2201
    DAV_3003 = 3003
    DAV_3113 = 3113
    DAV_3510 = 3510


@dataclass(frozen=True)
class PlatformInfo:
    """`core_num` counts cube cores, so a kernel with only vector sections can use twice as many blocks."""

    soc_version: str
    arch: str
    core_num: int
    cube_core_num: int
    vector_core_num: int


def get_platform_info(force_refresh: bool = False) -> PlatformInfo:
    """The current `npu` device or, without one, the chip that the CPU target models.

    The device is asked each time, so the answer is as fresh as `force_refresh` would make it.
    """
    npu = npu_module()
    if npu is None:
        chip = DEFAULT_CHIP
        return PlatformInfo("DAV_3510", "a5", chip.cube_cores, chip.cube_cores, chip.vector_cores)
    device = npu.get_device_properties(npu.current_device())
    version, arch = ("DAV_3510", "a5") if is_ascend_950(device.name) else (device.name, "")
    return PlatformInfo(version, arch, device.cube_core_num, device.cube_core_num, device.vector_core_num)
