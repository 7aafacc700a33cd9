"""Casts and scalar maths, against numpy, torch, Python's integers and published values."""

import math
from fractions import Fraction

import numpy as np
import pytest
import torch
from ml_dtypes import bfloat16, finfo

import pypto_pro.language as pl
from tests.st.simt.running import apply
from tests.support import DTYPES, assert_same

simt, Mode = pl.simt, pl.RoundMode
FLOATS = [np.float32, np.float16, bfloat16]
SPECIAL = [0.0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 1e-40, 3e-6, np.inf, -np.inf, np.nan]
STEPS = 4
"""The error allowed, in ULP: others report up to 3 from boards."""

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def floats(dtype, seed, special=SPECIAL):
    rng = np.random.default_rng(seed)
    values = np.concatenate([special, rng.uniform(-1, 1, 40), rng.uniform(-9, 9, 64 - len(special))])
    return (rng.permutation(values) if seed else values).astype(dtype)


def integers(dtype, seed):
    info, rng = np.iinfo(dtype), np.random.default_rng(seed)
    random = rng.integers(info.min, info.max, 60, dtype) >> rng.integers(0, info.bits, 60).astype(dtype)
    return rng.permutation(np.concatenate([np.array([info.min, info.max, 0, 1], dtype), random]))


def wide(array):
    return array.astype(np.float64)


def by_torch(function):
    return lambda x: function(torch.from_numpy(x)).numpy()


def assert_near(name, actual, exact, atol=0.0):
    info = finfo(actual.dtype)
    rtol, atol = STEPS * float(info.eps), max(atol, float(info.smallest_subnormal))
    np.testing.assert_allclose(wide(actual), wide(exact.astype(actual.dtype)), rtol, atol, err_msg=name)


def check_near(table, dtype, *operands, atol=0.0):
    results = apply([(getattr(simt, name), dtype, *operands) for name in table])
    for (name, reference), result in zip(table.items(), results, strict=True):
        assert_near(name, result, reference(*map(wide, operands)), atol)


@pytest.mark.parametrize("dtype", FLOATS)
def test_common_functions_are_accurate_for_every_float(dtype):
    table = {name: getattr(np, name) for name in ("sqrt", "exp", "log", "exp2", "log2", "log10", "sin", "cos", "tanh")}
    table |= {"rsqrt": lambda x: 1 / np.sqrt(x), "exp10": lambda x: 10**x}
    table |= {} if dtype is np.float32 else {"rcp": np.reciprocal}
    check_near(table, dtype, floats(dtype, 0, [*SPECIAL, -95, 80]))


def test_fp32_functions_of_one_value_are_accurate():
    table = {name: getattr(np, name) for name in ("expm1", "log1p", "tan", "sinh", "cosh", "cbrt")}
    table |= {f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
    special = {"erf": "erf", "erfc": "erfc", "erfinv": "erfinv", "erfcx": "erfcx", "lgamma": "gammaln"}
    table |= {name: by_torch(getattr(torch.special, theirs)) for name, theirs in special.items()}
    table |= {
        "rcbrt": lambda x: 1 / np.cbrt(x),
        "normcdf": by_torch(lambda x: torch.special.log_ndtr(x).exp()),
        "normcdfinv": by_torch(torch.special.ndtri),
        "erfcinv": by_torch(lambda x: -torch.special.ndtri(x / 2) / math.sqrt(2)),
        "logb": lambda x: np.floor(np.log2(np.abs(x))),
    }
    check_near(table, np.float32, floats(np.float32, 0, [*SPECIAL, 30, 1e6]))


def test_oscillating_functions_are_accurate_between_their_zeros():
    table = {name: by_torch(getattr(torch.special, f"bessel_{name}")) for name in ("j0", "j1", "y0", "y1")}
    table |= {f"{f.__name__}pi": lambda x, f=f: f(np.pi * x) for f in (np.sin, np.cos, np.tan)}
    table |= {"cyl_bessel_i0": by_torch(torch.special.i0), "cyl_bessel_i1": by_torch(torch.special.i1)}
    table["tgamma"] = np.vectorize(math.gamma)
    check_near(table, np.float32, floats(np.float32, 0, []), atol=1e-6)


def test_bessel_functions_of_higher_order_give_the_published_values():
    # Abramowitz and Stegun, table 9.4.
    order, x = np.int32([2, 5, 10, -1]), np.float32([1, 5, 10, 1])
    j, y = apply([(simt.jn, np.float32, order, x), (simt.yn, np.float32, order, x)])
    assert_near("jn", j, np.array([0.1149034849, 0.2611405461, 0.2074861066, np.nan]))
    assert_near("yn", y, np.array([-1.650682607, -0.4536948225, -0.3598141522, np.nan]))


def test_functions_of_several_values_are_accurate():
    x, y, z, w = (floats(np.float32, seed) for seed in range(4))
    table = {"pow": np.power, "atan2": np.arctan2, "fmod": np.fmod, "hypot": np.hypot}
    table["rhypot"] = lambda a, b: 1 / np.hypot(a, b)
    table["fdim"] = lambda a, b: np.where(a <= b, 0, a - b)
    table["remainder"] = np.vectorize(lambda a, b: math.remainder(a, b) if b and math.isfinite(a) else np.nan)
    check_near(table, np.float32, x, y)
    for n, operands in ((3, (x, y, z)), (4, (x, y, z, w))):
        norms = {f"norm{n}d": lambda *v: np.hypot.reduce(v), f"rnorm{n}d": lambda *v: 1 / np.hypot.reduce(v)}
        check_near(norms, np.float32, *operands)


def check_exact(cases):
    """Each case is (function, expected, *operands)."""
    results = apply([(function, expected.dtype, *operands) for function, expected, *operands in cases])
    for (_, expected, *_), result in zip(cases, results, strict=True):
        assert_same(result, expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_rounding_classes_and_extremes_are_exact(dtype):
    x, y, z = (floats(dtype, seed) for seed in range(3))
    y[y == 0] = 2  # numpy does not say which zero is the larger
    a, b = wide(x), wide(y)
    values = {name: getattr(np, name)(a) for name in ("abs", "floor", "ceil", "trunc", "rint")}
    values["round"] = np.copysign(np.floor(np.abs(a) + 0.5), a)
    cases = [(getattr(simt, name), value.astype(dtype), x) for name, value in values.items()]
    cases += [(getattr(simt, name), getattr(np, name)(a), x) for name in ("isnan", "isinf", "isfinite")]
    cases += [(simt.min, np.fmin(a, b).astype(dtype), x, y), (simt.max, np.fmax(a, b).astype(dtype), x, y)]
    fused = (a * b + wide(z)).astype(dtype)
    cases += [(simt.fma, fused, x, y, z)]
    if dtype is not np.float32:
        cases += [(simt.min_nan, np.minimum(x, y), x, y), (simt.max_nan, np.maximum(x, y), x, y)]
        cases += [(simt.fma_relu, np.where(fused <= 0, 0, wide(fused)).astype(dtype), x, y, z)]
        other = np.where(np.arange(len(x)) % 3, y, x)
        c = wide(other)
        tests = {"equ": a == c, "ltu": a < c, "leu": a <= c, "gtu": a > c, "geu": a >= c}
        cases += [(getattr(simt, n), test | np.isnan(a) | np.isnan(c), x, other) for n, test in tests.items()]
    check_exact(cases)


def test_functions_of_the_bits_of_fp32_are_exact():
    x, y = floats(np.float32, 0), floats(np.float32, 1)
    y[np.isnan(y)] = 1
    n = np.linspace(-160, 160, len(x)).astype(np.int32)
    exponent = np.select([np.isinf(x), (x == 0) | np.isnan(x)], [2**31 - 1, -(2**31)], np.frexp(wide(x))[1] - 1)
    finite = np.nan_to_num(x, posinf=1e15, neginf=-1e15)

    def nearest(value):
        return simt.rint(value, dtype=pl.DT_INT64)

    def away(value):
        return simt.round(value, dtype=pl.DT_INT64)

    check_exact(
        [
            (simt.copysign, np.copysign(x, y), x, y),
            (simt.nextafter, np.where(x == y, x, np.nextafter(x, y)), x, y),
            (simt.ldexp, np.ldexp(x, n), x, n),
            (simt.scalbn, np.ldexp(x, n), x, n),
            (simt.scalbn, np.ldexp(x, n), x, n.astype(np.int64)),
            (simt.ilogb, exponent.astype(np.int32), x),
            (simt.signbit, np.signbit(y).astype(np.int32), y),
            (simt.saturate, np.where(x > 0, np.minimum(x, 1), 0).astype(np.float32), x),
            (nearest, np.rint(finite).astype(np.int64), finite),
            (away, np.trunc(wide(finite) + np.copysign(0.5, finite)).astype(np.int64), finite),
        ]
    )


def test_nextafter_keeps_the_sign_of_a_zero_and_has_one_nan():
    x = np.array([0.0, -0.0, -np.nan, 1], np.float32)
    direction = np.array([-0.0, 0.0, 1, np.nan], np.float32)

    (result,) = apply([(simt.nextafter, np.float32, x, direction)])

    assert result.view(np.uint32).tolist() == [0, 0x8000_0000, 0x7FFF_FFFF, 0x7FFF_FFFF]


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_integer_functions_agree_with_python(dtype):
    x, y, third = integers(dtype, 0), integers(dtype, 1), integers(np.uint32, 2)
    bits, is_signed = x.itemsize * 8, np.iinfo(dtype).min < 0

    def case(function, result, reference, *operands):
        values = [reference(*map(int, row)) % 2**64 for row in zip(*operands, strict=True)]
        return function, np.array(values, np.uint64).astype(result), *operands

    def low24(a):
        return (a + 2**23) % 2**24 - 2**23 if is_signed else a % 2**24

    def permuted(a, b, selector):
        pair = (b << 32 | a).to_bytes(8, "little")
        return int.from_bytes([pair[selector >> 4 * i & 7] for i in range(4)], "little")

    cases = [case(simt.min, dtype, min, x, y), case(simt.max, dtype, max, x, y)]
    cases += [case(simt.mul_hi, dtype, lambda a, b: a * b >> bits, x, y)]
    if is_signed:
        cases += [case(simt.abs, dtype, abs, x), case(simt.ffs, np.int32, lambda a: (a & -a).bit_length(), x)]
        cases += [case(simt.clz, np.int32, lambda a: bits - (a % 2**bits).bit_length(), x)]
    else:
        cases += [case(simt.popcount, np.int32, int.bit_count, x)]
        cases += [case(simt.brev, dtype, lambda a: int(f"{a:0{bits}b}"[::-1], 2), x)]
    if bits == 32:
        cases += [
            case(simt.mul_i32_to_i64, np.int64 if is_signed else np.uint64, lambda a, b: a * b, x, y),
            case(simt.mul24, dtype, lambda a, b: low24(a) * low24(b), x, y),
            case(simt.hadd, dtype, lambda a, b: (a + b) // 2, x, y),
            case(simt.rhadd, dtype, lambda a, b: (a + b + 1) // 2, x, y),
            case(simt.sad, np.uint32, lambda a, b, c: abs(a - b) + c, x, y, third),
        ]
    if dtype is np.uint32:
        cases += [case(simt.byte_perm, dtype, permuted, x, y, third)]
    check_exact(cases)


ROUNDINGS = {
    Mode.CAST_RINT: round,
    Mode.CAST_ROUND: lambda q: math.trunc(q + Fraction(1 if q > 0 else -1, 2)),
    Mode.CAST_FLOOR: math.floor,
    Mode.CAST_CEIL: math.ceil,
    Mode.CAST_TRUNC: math.trunc,
    Mode.CAST_ODD: lambda q: q if q.denominator == 1 else math.floor(q) | 1,
}


def rounded(value, dtype, mode):
    """To a float type, in exact arithmetic, for a value within its range."""
    info, value = finfo(dtype), Fraction(value)
    exponent = max(abs(value.numerator).bit_length() - value.denominator.bit_length(), info.minexp)
    step = Fraction(2) ** (exponent - info.nmant)
    return float(ROUNDINGS[mode](value / step) * step)


def caster(dtype, mode):
    def cast(value):
        return simt.cast(value, target, mode=mode)

    target = DTYPES[np.dtype(dtype)]
    return cast


@pytest.mark.parametrize("source", FLOATS)
def test_a_float_is_rounded_to_an_integer_as_asked_and_clamped(source):
    x = floats(source, 0, [*SPECIAL, 200.5, -200.5, 40000, 3e9, 1e19, 1e30])
    cases = []
    for dtype in (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64):
        info = np.iinfo(dtype)
        for mode in (Mode.CAST_NONE, *list(ROUNDINGS)[:5]):
            whole = [ROUNDINGS.get(mode, math.trunc)(Fraction(v)) for v in np.nan_to_num(wide(x))]
            cases += [(caster(dtype, mode), np.array([min(max(n, info.min), info.max) for n in whole], dtype), x)]
    check_exact(cases)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_number_is_rounded_to_a_float_as_asked(dtype):
    sources = [integers(each, 0) for each in (np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64)]
    if dtype is np.float16:
        sources = [x % x.dtype.type(30000) for x in sources]
    if dtype is not np.float32:
        sources += [floats(each, 0, [1 + 2**-11, -1 - 2**-8, 3e-6])[:64] for each in FLOATS if each is not dtype]
    cases = []
    for x in sources:
        is_odd_allowed = (x.dtype, dtype) == (np.float32, np.float16)
        for mode in list(ROUNDINGS)[: 5 + is_odd_allowed]:
            values = x.tolist() if x.dtype.kind in "iu" else wide(x).tolist()
            if x.itemsize == 8:
                first = Mode.CAST_RINT if (x.dtype, dtype) == (np.uint64, bfloat16) else mode
                values = [rounded(value, np.float32, first) for value in values]
            cases += [(caster(dtype, mode), np.array([rounded(v, dtype, mode) for v in values]).astype(dtype), x)]
    check_exact(cases)


def test_bitcast_keeps_the_bits_and_a_cast_between_integers_wraps():
    def viewer(dtype):
        def view(value):
            return simt.bitcast(value, target)

        target = DTYPES[np.dtype(dtype)]
        return view

    cases = []
    for dtype in FLOATS:
        x = floats(dtype, 0)[:64]
        for bits in (x.view(f"i{x.itemsize}"), x.view(f"u{x.itemsize}")):
            cases += [(viewer(bits.dtype), bits, x), (viewer(dtype), x, bits)]
    n = integers(np.int64, 0)
    check_exact([*cases, *((caster(d, Mode.CAST_NONE), n.astype(d), n) for d in (np.int8, np.uint16, np.uint32))])


def test_a_literal_takes_the_dtype_of_the_other_operands():
    def clamp(value):
        return simt.min(simt.max(value, -1), 0.1)

    x = floats(np.float16, 0)
    check_exact([(clamp, np.fmin(np.fmax(x, np.float16(-1)), np.float16(0.1)), x)])
