"""Limits on the cores that kernels may use. A stream's overrides the device's, which overrides the chip's."""

from __future__ import annotations

from pypto_pro.core.chips import current_chip
from pypto_pro.emulation.cards import check_device
from pypto_pro.emulation.npu.streams import Stream

Limit = dict[str, int]

_UNCHANGED = -1

of_device: Limit = {}
of_streams: dict[int, Limit] = {}


def any_is_set() -> bool:
    return bool(of_device or of_streams)


def get_device_limit(device: int) -> Limit:
    check_device(device)
    return _all_cores() | of_device


def set_device_limit(device: int, cube_num: int = _UNCHANGED, vector_num: int = _UNCHANGED) -> None:
    if type(device) is not int:
        raise TypeError(f"device must be an int, not {device!r}")
    check_device(device)
    of_device.update(_changes(cube_num, vector_num))


def get_stream_limit(stream: Stream) -> Limit:
    return _all_cores() | of_device | of_streams.get(stream.stream_id, {})


def set_stream_limit(stream: Stream, cube_num: int = _UNCHANGED, vector_num: int = _UNCHANGED) -> None:
    changes = _changes(cube_num, vector_num)
    of_streams[stream.stream_id] = of_streams.get(stream.stream_id, {}) | changes


def reset_stream_limit(stream: Stream) -> None:
    of_streams.pop(stream.stream_id, None)


def _all_cores() -> Limit:
    chip = current_chip()
    return {"cube_core_num": chip.cube_cores, "vector_core_num": chip.vector_cores}


def _changes(cube_num: int, vector_num: int) -> Limit:
    given = {"cube_core_num": cube_num, "vector_core_num": vector_num}
    for name, count in given.items():
        if not isinstance(count, int):
            raise TypeError(f"a count of cores must be an int, not {count!r}")
        if not _UNCHANGED <= count <= _all_cores()[name]:
            cubes, vectors = _all_cores().values()
            raise ValueError(f"the device has {cubes} cube and {vectors} vector cores")
    return {name: count for name, count in given.items() if count != _UNCHANGED}
