"""The sizes and units that every Ascend 950 has. What differs between SKUs is in `chips`."""

from dataclasses import dataclass
from enum import Enum

from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import MemorySpace, PipeType

REGISTER_BYTES = 256
VECTOR_REGISTERS = 32
MASK_REGISTERS = 8
ADDRESS_REGISTERS = 8
UNALIGN_REGISTERS = 4  # for loads, and as many for stores
BLOCK_BYTES = 32
MUTEX_IDS = 32
UNRESERVED_MUTEX_IDS = 28
"""The compiler chooses among these. The vendor keeps the rest for its own use (asc-devkit, Lock.md)."""
EVENT_IDS = 8
CROSS_CORE_IDS = 16
VECTOR_LOOP_DEPTH = 5
"""The deepest nest of loops in a vector function that upstream's hardware tests run."""
ADDRESSED_LOOP_DEPTH = 4
"""The loops whose counters an address register can follow."""
VECTOR_LOOP_TRIPS = 65535
MAX_BLOCKS = 65535
WARP_SIZE = 32
MAX_THREADS = 2048
SIMT_UB_BYTES = 216 * 1024
"""What is left of UB for tiles in a kernel that launches threads, whose data cache takes the rest."""
CTRL_RESET = 0x1000000000000008


class Core(Enum):
    CUBE = "cube"
    VECTOR = "vector"


PIPES = {
    Core.VECTOR: (PipeType.S, PipeType.MTE2, PipeType.V, PipeType.MTE3),
    Core.CUBE: (PipeType.S, PipeType.MTE2, PipeType.MTE1, PipeType.M, PipeType.FIX, PipeType.MTE3),
}


@dataclass(frozen=True)
class Memory:
    name: str
    core: Core
    size: int
    alignment: int


MEMORIES = {
    # UB has 256 KiB, of which the device compiler keeps 8 for spilled registers.
    MemorySpace.Vec: Memory("UB", Core.VECTOR, 248 * 1024, 32),
    MemorySpace.Mat: Memory("L1", Core.CUBE, 512 * 1024, 32),
    MemorySpace.Left: Memory("L0A", Core.CUBE, 64 * 1024, 512),
    MemorySpace.Right: Memory("L0B", Core.CUBE, 64 * 1024, 512),
    MemorySpace.Acc: Memory("L0C", Core.CUBE, 256 * 1024, 64),
    MemorySpace.Bias: Memory("the bias table", Core.CUBE, 4096, 64),
    MemorySpace.Scaling: Memory("the fixpipe buffer", Core.CUBE, 4096, 64),
    MemorySpace.ScaleLeft: Memory("the left scale buffer", Core.CUBE, 4096, 32),
    MemorySpace.ScaleRight: Memory("the right scale buffer", Core.CUBE, 4096, 32),
}


def per_block(dtype: DataType) -> int:
    """The elements in 32 bytes."""
    return BLOCK_BYTES * 8 // dtype.bits
