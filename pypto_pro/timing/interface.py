"""The estimator's C interface, as backend_cce/host/src/timing/result.h declares it."""

from __future__ import annotations

import ctypes
import functools
import struct
import weakref
from collections.abc import Iterator
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int32, c_int64, c_uint8, c_void_p
from typing import Any

from pypto_pro.timing.estimate import PIPES

# Result::State
DONE = 0
TOO_LONG = 1

SPACES = ("UB", "L1", "L0A", "L0B", "L0C", "Bias", "Scaling", "ScaleLeft", "ScaleRight", "SSBuffer", "GM")


def _structure(**fields: Any) -> type[ctypes.Structure]:
    return type("Structure", (ctypes.Structure,), {"_fields_": tuple(fields.items())})


def _rows(**fields: Any) -> type[ctypes.Structure]:
    return _structure(first=POINTER(_structure(**fields)), count=c_int64)


Settings = _structure(
    blocks=c_int64,
    has_cube=c_int64,
    has_vector=c_int64,
    has_software_loops=c_int64,
    cube_cores=c_int64,
    vector_cores=c_int64,
    memory_bytes_per_cycle=c_int64,
    l2_bytes=c_int64,
    is_warm=c_int64,
    most_intervals=c_int64,
    most_steps=c_int64,
)

# There are thousands of these, and `struct` reads them several times faster than ctypes.
_INTERVAL = struct.Struct("iiBiPdd")

Result = _structure(
    state=c_int64,
    cycles=c_double,
    launch_cycles=c_double,
    cube_flops=c_double,
    vector_flops=c_double,
    memory_bytes=c_double,
    l2_bytes=c_double,
    peak_cube_flops=c_double,
    peak_vector_flops=c_double,
    peak_memory_bytes=c_double,
    peak_l2_bytes=c_double,
    omitted_intervals=c_int64,
    cores=_rows(is_cube=c_bool, index=c_int32, busy=c_double * len(PIPES)),
    blocks=_rows(start=c_double, end=c_double),
    intervals=_structure(first=c_void_p, count=c_int64),
    lines=_rows(core=c_int32, line=c_int32, cycles=c_double),
    waits=_rows(
        core=c_int32,
        pipe=c_uint8,
        other_pipe=c_uint8,
        line=c_int32,
        other_line=c_int32,
        cause=c_int32,
        id=c_int32,
        cycles=c_double,
        count=c_int64,
    ),
    stalls=_rows(function=c_int32, line=c_int32, name=c_char_p, limit=c_int32, cycles=c_double, calls=c_int64),
    paths=_rows(source=c_uint8, target=c_uint8, bytes=c_int64),
    gaps=_rows(what=c_char_p, line=c_int32),
)


@functools.cache
def _declare(model: ctypes.CDLL) -> None:
    model.pypto_timing_new.restype = c_void_p
    model.pypto_timing_listener.restype = c_void_p
    model.pypto_timing_replay.restype = POINTER(Result)
    model.pypto_timing_delete.restype = None
    model.pypto_timing_core_load_rate.restype = c_double
    model.pypto_timing_core_store_rate.restype = c_double


class Estimator:
    """Of one launch. It owns the memory of the result."""

    def __init__(self, model: ctypes.CDLL, settings: ctypes.Structure):
        _declare(model)
        self.model = model
        self._handle = c_void_p(model.pypto_timing_new(ctypes.byref(settings)))
        self.close = weakref.finalize(self, model.pypto_timing_delete, self._handle)
        self.close.atexit = False  # an estimate may still be read then

    def listener(self) -> int:
        return int(self.model.pypto_timing_listener(self._handle))

    def replay(self) -> Any:
        return self.model.pypto_timing_replay(self._handle).contents


def rows(table: Any) -> list[Any]:
    return list(table.first[: table.count])


def interval_rows(table: Any) -> Iterator[tuple[int, int, int, int, int, float, float]]:
    """Each has its core, block, pipe, line, the address of its name, its start and its end."""
    return _INTERVAL.iter_unpack(ctypes.string_at(table.first, table.count * _INTERVAL.size))
