"""The model's C interface, as backend_cce/host/include/model/launch.h and instruction.h declare it."""

from __future__ import annotations

import ctypes
import struct
from ctypes import POINTER, c_bool, c_char_p, c_int32, c_int64, c_uint8, c_void_p
from enum import IntEnum

# Packing these two costs a launch less than filling in ctypes' structures would.
REQUEST = struct.Struct("9Q")
"""blocks, checking, cube_cores, vector_cores, threads, count, pauses, listener, skips_products"""
ARGUMENT_WORDS = 5
"""kind, value, bytes, storage_offset, name"""
ARGUMENT = struct.Struct(f"{ARGUMENT_WORDS}Q")

# Argument::Kind
SCALAR = 0
READ_ONLY = 1
WRITABLE = 2
LISTED = 3

# Request::Pauses
PAUSE_FOR_SIGNALS = 1
PAUSE_AT_BREAKPOINTS = 2
PAUSE_AT_INSTRUCTIONS = 4

# Status::State
FINISHED = 0
INTERRUPTED = 1
REFUSED = 2
PAUSED_FOR_SIGNALS = 3
PAUSED_AT_INSTRUCTION = 4


class Sharing(IntEnum):
    """What came of sharing a launch's blocks among threads."""

    NOT_TRIED = 0
    KEPT = 1
    UNDONE = 2


class Operand(ctypes.Structure):
    _fields_ = (
        ("kind", c_uint8),
        ("role", c_uint8),
        ("type", c_uint8),
        ("space", c_uint8),
        ("value", c_int64),
        ("bytes", c_int64),
        ("name", c_char_p),
        ("shape", c_int32 * 2),
        ("valid_shape", c_int32 * 2),
        ("description", c_void_p),
    )


class Instruction(ctypes.Structure):
    _fields_ = (
        ("opcode", c_char_p),
        ("line", c_int32),
        ("category", c_uint8),
        ("pipe", c_uint8),
        ("type", c_uint8),
        ("is_cube", c_bool),
        ("block", c_int32),
        ("subblock", c_int32),
        ("bytes", c_int64),
        ("operands", POINTER(Operand)),
        ("count", c_int64),
    )


class Note(ctypes.Structure):
    _fields_ = (("line", c_int32), ("message", c_char_p))


class Finding(ctypes.Structure):
    _fields_ = (
        ("kind", c_char_p),
        ("message", c_char_p),
        ("help", c_char_p),
        ("line", c_int32),
        ("is_fault", c_bool),
        ("is_mild", c_bool),
        ("count", c_int64),
        ("notes", POINTER(Note)),
        ("note_count", c_int64),
    )


class Status(ctypes.Structure):
    _fields_ = (
        ("state", c_int32),
        ("sharing", c_int32),
        ("instruction", POINTER(Instruction)),
        ("output", c_void_p),
        ("output_bytes", c_int64),
        ("findings", POINTER(Finding)),
        ("finding_count", c_int64),
        ("run", c_void_p),
    )
