"""The SKUs of the Ascend 950. What they all share is in `machine`.

The figures are the vendor's, from hicann/pypto at 883e7df: framework/src/platform/parser/
simulation_platform/platform_config/950*.ini.
"""

from dataclasses import dataclass

from pypto_pro.core.scoped import Scoped


@dataclass(frozen=True)
class Chip:
    sku: str
    cube_cores: int
    vector_cores: int
    memory_bytes_per_cycle: int
    """Each cube core's share of the bandwidth of global memory. The vector cores use the same pool."""
    clock_mhz: int = 1650
    l2_bytes: int = 128 * 1024 * 1024

    @property
    def device_name(self) -> str:
        """As `torch.npu.get_device_name` gives it."""
        return f"Ascend{self.sku}"


CHIPS = {
    chip.sku: chip
    for chip in (
        Chip("950PR_9579", cube_cores=28, vector_cores=56, memory_bytes_per_cycle=31),
        Chip("950PR_9589", cube_cores=32, vector_cores=64, memory_bytes_per_cycle=31),
        Chip("950DT_9572", cube_cores=28, vector_cores=56, memory_bytes_per_cycle=80),
        Chip("950DT_9581", cube_cores=32, vector_cores=64, memory_bytes_per_cycle=80),
        Chip("950DT_9582", cube_cores=32, vector_cores=64, memory_bytes_per_cycle=61),
    )
}

DEFAULT_CHIP = CHIPS["950PR_9579"]
"""No SKU has fewer cores."""

presented_chip = Scoped("chip", DEFAULT_CHIP)


def current_chip() -> Chip:
    """The one that the CPU target and the emulated device present. `timing.record` changes it."""
    return presented_chip.get()
