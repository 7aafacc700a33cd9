"""What the emitter hands to the two toolchains."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from pypto_pro.core.cann import Need
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.machine import Core
from pypto_pro.staging.probes import Probe


@dataclass(frozen=True)
class Slot:
    """A parameter of the kernel's C++ functions."""

    name: str
    ctype: str
    """The scalar's type, or the element type of a pointer to global memory."""
    is_pointer: bool
    is_read: bool = False
    is_written: bool = False
    """Whether the kernel may read, and may write, the memory that it points to."""
    is_nz: bool = False
    """Whether it takes that memory to be in the NZ format."""
    is_list: bool = False
    """Whether that memory lists the addresses of tensors. Reading and writing those counts for this slot."""


@dataclass(frozen=True)
class KernelSource:
    """`kernel.cpp`, the same text for both targets.

    It defines `<name>_impl_cube` and `<name>_impl_vector` for the cores in `cores`, under `__DAV_CUBE__` and
    `__DAV_VEC__`, and `<name>_impl`, which calls whichever of them is compiled. All take `slots`.
    """

    name: str
    text: str
    slots: tuple[Slot, ...]
    cores: tuple[Core, ...]
    span: Span
    """The kernel's `def`."""
    spans: Mapping[int, Span]
    """For each line of `text` that came from Python, counted from 1, where it came from."""
    scope_inputs: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    """By the line of `text` that begins a vector scope, the variables that decide its instructions, if those do."""
    prints: bool = False
    syncs_blocks: bool = False
    """Blocks wait for one another, so all of them need a core at once."""
    reads_block_count: bool = False
    """So it shares its work among however many blocks it is given."""
    schedule_mode: int | None = None
    """The `schedmode` of `jit`."""
    simt_tile_bytes: int = 0
    """In a kernel that launches threads, how much of UB its tiles keep from the threads' cache."""
    cann_needs: tuple[Need, ...] = ()
    """The lines that CANN 9.0 is too old for."""
    probes: Mapping[int, Probe] = field(default_factory=dict)
    """Where it shows values to Python, by the numbers in `text`."""
    python_name: str = ""
    slow_paths: tuple[tuple[str, Span], ...] = ()
    """What no estimate of its time covers, such as "register spills", and where."""
    is_optimisable: bool = False
    """Whether the CPU target may build it a second time, with optimisation."""
