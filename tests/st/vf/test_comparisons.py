import operator

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.st.vf.lane_values import BF16, INTS, NUMBERS, bits_of, edges, lanes_of, operands, split_results
from tests.support import DTYPES, assert_same, run_vf

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # numpy, on overflow and NaN


RELATIONS = {getattr(vf, name): getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


@pytest.mark.parametrize("dtype", NUMBERS)
def test_comparisons_match_numpy_in_the_active_lanes(dtype):
    lanes, constants = lanes_of(dtype), [int(s) if dtype in INTS else float(s) for s in edges(dtype)[[0, 6, -1]]]

    @pl.vector_function
    def compare(src0, src1, marks, dst):
        some = vf.update_mask(lanes - 3, dtype=DTYPES[a.dtype])
        x = vf.load_align(src0, 0)
        others = [vf.load_align(src1, 0), *constants]
        mark = vf.load_align(marks, 0)
        calls = enumerate([(operation, other) for operation in RELATIONS for other in others])
        [vf.store_align(dst, mark, operation(x, other, some), n * lanes) for n, (operation, other) in calls]

    a, b = operands(dtype, 2)
    out = run_vf(compare, a, b, np.ones_like(a), out=np.zeros_like(np.tile(a, 24)))

    truths = [relation(a, other) for relation in RELATIONS.values() for other in (b, *map(dtype, constants))]
    assert_same(split_results(out, lanes), truths & (np.arange(lanes) < lanes - 3))


def test_cmp_dtype_compares_the_bits_as_another_dtype():
    @pl.vector_function
    def compare(src0, src1, marks, dst):
        every = vf.create_mask(dtype=pl.DT_UINT8)
        x = vf.load_align(src0, 0)
        mark = vf.load_align(marks, 0)
        vf.store_align(dst, mark, vf.lt(x, vf.load_align(src1, 0), every, cmp_dtype=pl.DT_UINT8))
        vf.store_align(dst, mark, vf.ge(x, 200, every, cmp_dtype=pl.DT_UINT8), 256)

    a, b = operands(np.uint8, 2)
    out = run_vf(compare, a.view(np.float32), b.view(np.int16), np.ones_like(a), out=np.zeros_like(np.tile(a, 2)))

    assert_same(split_results(out, 256), [a < b, a >= 200])


@pytest.mark.parametrize(("dtype", "other"), [*((t, t) for t in NUMBERS), (BF16, np.uint16), (np.int64, np.uint64)])
def test_select_copies_the_bits_of_one_register_or_the_other(dtype, other):
    @pl.vector_function
    def choose(src0, src1, dst):
        y = vf.load_align(src1, 0)
        y = vf.select(vf.load_align(src0, 0), y, vf.create_mask(pattern=pl.MaskPattern.M3, dtype=DTYPES[a.dtype]))
        vf.store_align(dst, y, vf.create_mask(dtype=DTYPES[a.dtype]))

    a, b = operands(dtype, 2)
    out = run_vf(choose, a, b.view(other))

    assert_same(bits_of(out), np.where(np.arange(lanes_of(dtype)) % 3 == 0, bits_of(a), bits_of(b)))
