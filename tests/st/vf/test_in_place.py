"""A sequence of several instructions must not overwrite a source that it still needs."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.st.vf.lane_values import FLOATS, call, lanes_of, operands
from tests.support import DTYPES, assert_same, cpu_only, run_vf, warnings_of

PRECISE = [call(operation, precision=True) for operation in (vf.exp, vf.ln, vf.log2, vf.log10, vf.sqrt)]
ON_FLOATS = [*PRECISE, call(vf.log2)], [call(vf.div, precision=True)]
ON_PAIRS = (
    [
        *map(call, (vf.abs, vf.neg, vf.relu, vf.not_, vf.reduce_sum, vf.reduce_max, vf.reduce_min)),
        *(call(op, 35) for op in (vf.adds, vf.subs, vf.muls, vf.maxs, vf.mins, vf.shift_left, vf.shift_right)),
    ],
    [*map(call, (vf.add, vf.sub, vf.mul, vf.div, vf.max, vf.min, vf.abs_sub, vf.xor, vf.shift_left, vf.shift_right))],
)


@pytest.mark.parametrize("dtype", [*FLOATS, np.int64])
def test_a_result_is_the_same_in_a_new_register_and_over_either_source(dtype):
    lanes, (unary, binary) = lanes_of(dtype), ON_FLOATS if dtype in FLOATS else ON_PAIRS

    @pl.vector_function
    def three_ways(src0, src1, dst, row, is_binary, operation, scalars, options):
        preg = vf.create_mask(dtype=DTYPES[a.dtype])
        x = vf.load_align(src0, 0)
        y = vf.load_align(src1, 0)
        rest = (y,) if is_binary else scalars
        fresh = operation(x, *rest, preg, **options)
        x = operation(x, *rest, preg, **options)
        y = operation(vf.load_align(src0, 0), *((y,) if is_binary else scalars), preg, **options)
        [vf.store_align(dst, reg, preg, (3 * row + n) * lanes) for n, reg in enumerate([fresh, x, y])]

    def each(src0, src1, dst):
        [three_ways(src0, src1, dst, row, row >= len(unary), *case) for row, case in enumerate(unary + binary)]

    a, b = operands(dtype, 2)
    if dtype in FLOATS:
        a[-1] = np.log(np.finfo(dtype).tiny) - 2  # whose exponential is subnormal
    else:
        b = b % 63 + 1  # they are shift counts and divisors too
    out = run_vf(each, a, b, out=np.tile(a, 3 * len(unary + binary)))

    fresh, *in_place = out.reshape(len(a), -1, 3, lanes).transpose(2, 0, 1, 3)
    assert_same(in_place, fresh)


@cpu_only
def test_merging_into_no_name_leaves_undefined_lanes_as_the_compiler_says():
    @pl.vector_function
    def peaks_of(src, dst):
        peaks = [vf.full(-5.0)]
        for _ in pl.range(1):
            two = vf.update_mask(2)
            peaks = [vf.max(peak, vf.load_align(src, 0), two, mode=pl.MergeMode.MERGING) for peak in peaks]
        vf.store_align(dst, peaks[0], vf.create_mask())

    found = warnings_of(run_vf, peaks_of, np.ones(64, np.float32))

    assert [finding.kind for finding in found] == ["ignored-argument", "undefined-data"]
