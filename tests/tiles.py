"""Runs tile operations on numpy arrays."""

from dataclasses import dataclass, field

import numpy as np

import pypto_pro.language as pl
from tests.support import DTYPES, NUMPY, assert_same, compile_kernel, launch

INTS = [np.dtype(f"{sign}int{bits}") for bits in (8, 16, 32, 64) for sign in ("", "u")]
FLOATS = [np.dtype(np.float16), np.dtype(np.float32)]
BF16 = np.dtype(NUMPY[pl.DT_BF16])
NUMBERS = [*INTS, *FLOATS, BF16]
UNTOUCHED = 0x5A


@dataclass
class Operand:
    """A tile that holds `array`, with the valid shape `valid`. `options` are those of `pl.TileType`."""

    array: np.ndarray
    valid: tuple | None = None
    options: dict = field(default_factory=dict)


class Call:
    """`operation(*arguments, **options)`, which should write `expected` to the top left of its first argument."""

    def __init__(self, expected, operation, *arguments, **options):
        self.expected, self.operation, self.arguments, self.options = expected, operation, arguments, options


def blank(shape, dtype, /, valid=None, **options):
    """A destination, filled with a pattern that shows what was left alone."""
    dtype = np.dtype(dtype)
    return Operand(np.full((shape[0], shape[1] * dtype.itemsize), UNTOUCHED, np.uint8).view(dtype), valid, options)


def sample(shape, dtype, seed=0, low=None, high=None):
    """Integers from the whole of their range and floats from -8 to 8, unless bounds are given."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        low, high = info.min if low is None else max(low, info.min), info.max if high is None else high
        return random.integers(low, high, shape, dtype, endpoint=True)
    return random.uniform(-8 if low is None else low, 8 if high is None else high, shape).astype(dtype)


def within(out, expected):
    """What the destination `out` should hold once `expected` has been written to its top left."""
    result = out.array.copy()
    result[: expected.shape[0], : expected.shape[1]] = expected
    return result


def run_tiles(body, *operands):
    """Call `body(*tiles)` in a kernel, and return all that each tile then holds. An operand may be a plain array."""
    operands = [o if isinstance(o, Operand) else Operand(o) for o in operands]
    memory = np.concatenate([np.ascontiguousarray(o.array).view(np.uint8).ravel() for o in operands])
    ends = np.cumsum([o.array.nbytes for o in operands]).tolist()
    spans = list(zip([0, *ends], ends, strict=False))
    types = [
        pl.TileType(**{"shape": list(o.array.shape), "dtype": DTYPES.get(o.array.dtype), **o.options}) for o in operands
    ]
    places = [(type, start, o.valid) for type, (start, _), o in zip(types, spans, operands, strict=True)]
    launch(_kernel(body, places, len(memory)), memory[None])
    return [memory[a:b].view(o.array.dtype).reshape(o.array.shape) for o, (a, b) in zip(operands, spans, strict=True)]


def check_calls(*calls, compare=assert_same):
    """Make the calls in one kernel, each on tiles of its own, and compare the whole of each destination."""
    operands, steps = [], []
    for each in calls:
        places = []
        for argument in each.arguments:
            is_tile = isinstance(argument, Operand | np.ndarray)
            places.append((is_tile, len(operands) if is_tile else argument))
            operands += [argument] * is_tile
        steps.append((each.operation, places, each.options))

    def step(tiles, operation, places, options):
        operation(*[tiles[value] if is_tile else value for is_tile, value in places], **options)

    def body(*tiles):
        [step(tiles, *each) for each in steps]

    results = run_tiles(body, *operands)
    for each, (_, places, _) in zip(calls, steps, strict=True):
        try:
            compare(results[places[0][1]], within(each.arguments[0], each.expected))
        except AssertionError as failure:
            raise AssertionError(f"{each.operation.__name__} {each.options}: {failure}") from None


def compile_tiles(body, *types):
    """Compile `body(*tiles)` for tiles of these `pl.TileType`s. It needs no C++ compiler."""
    return compile_kernel(_kernel(body, [(type, 16384 * n, None) for n, type in enumerate(types)], 32))


def _kernel(body, places, size):
    everything = pl.TileType(shape=[1, size], dtype=pl.DT_UINT8)

    def make_tile(type, address, valid):
        tile = pl.make_tile(type, addr=address)
        if valid:
            pl.set_validshape(tile, valid)
        return tile

    @pl.jit
    def kernel(memory: pl.Tensor[[1, pl.DYNAMIC], pl.DT_UINT8]):
        with pl.section_vector():
            pl.load(pl.make_tile(everything, addr=0), memory, [0, 0])
            pl.system.bar_all()
            body(*[make_tile(*place) for place in places])
            pl.system.bar_all()
            pl.store(memory, pl.make_tile(everything, addr=0), [0, 0])

    return kernel
