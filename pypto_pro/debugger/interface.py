"""The model's C interface for probes, as backend_cce/host/include/model/probes.h declares it."""

from __future__ import annotations

import ctypes
import functools
import struct
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int32, c_int64, c_uint8, c_uint32, c_uint64, c_void_p

from pypto_pro.runtime.model_interface import Finding, Status

NONE = -1
TILE_STATE = struct.Struct("Q3q")
"""address, valid_rows, valid_cols, pitch"""


class Halt(ctypes.Structure):
    _fields_ = (
        ("probe", c_int32),
        ("thread", c_int32),
        ("block", c_int32),
        ("subblock", c_int32),
        ("is_cube", c_bool),
        ("core", c_void_p),
        ("finding", POINTER(Finding)),
    )


class Recalled(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("marks", c_void_p), ("bytes", c_int64))


class Place(ctypes.Structure):
    _fields_ = (("space", c_uint8), ("offset", c_int64), ("end", c_int64), ("limit", c_int64), ("host", c_void_p))


class Pending(ctypes.Structure):
    _fields_ = (("core", c_int32), ("line", c_int32), ("pipe", c_char_p), ("text", c_char_p))


_SIGNATURES = {
    "pypto_watch": (None, [c_void_p, c_bool]),
    "pypto_halt": (POINTER(Halt), []),
    "pypto_passed": (c_int64, [c_int32]),
    "pypto_recall": (None, [c_int32, c_int32, POINTER(Recalled)]),
    "pypto_locate": (c_bool, [c_uint64, POINTER(Place)]),
    "pypto_is_running": (c_bool, [c_void_p, c_int32]),
    "pypto_pending": (POINTER(Pending), [POINTER(c_int64)]),
    "pypto_decode": (c_float, [c_uint8, c_uint32]),
    "pypto_read": (c_bool, [POINTER(Status), c_uint8, c_int32, c_int64, c_int64, c_void_p, c_void_p]),
}


@functools.cache
def declared(model: ctypes.CDLL) -> ctypes.CDLL:
    """The library, once it knows the types of these functions."""
    for name, (result, parameters) in _SIGNATURES.items():
        function = getattr(model, name)
        function.restype, function.argtypes = result, parameters
    return model
