"""`pl.array`."""

import ml_dtypes
import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import compile_kernel, error_of, kernel_from, launch, underlined

Integers = pl.Tensor[[pl.DYNAMIC], pl.DT_INT32]


def test_an_array_starts_as_zeros_and_is_shared_with_helpers_and_other_names():
    def tally(counts, value):
        counts[value % len(counts)] += 1

    @pl.jit
    def kernel(x: Integers, out: Integers):
        with pl.section_vector():
            counts, untouched = pl.array(5, dtype=pl.DT_INT16), pl.array(5, dtype=pl.DT_INT16)
            first, same = counts[0], counts
            for i in pl.range(x.shape[0]):
                tally(same, x[i])
            for i in pl.range(5):
                out[i] = counts[i]
            out[5], out[6] = first, untouched[-1]

    x, out = np.arange(40, dtype=np.int32) ** 2, np.full(7, -1, np.int32)
    launch(kernel, x, out)

    assert out.tolist() == [*np.bincount(x % 5), 0, 0]


def test_an_array_made_in_a_loop_starts_anew_and_a_branch_may_choose_one():
    @pl.jit
    def kernel(out: Integers):
        with pl.section_vector():
            evens, odds = pl.array(1, dtype=pl.DT_INT32), pl.array(1, dtype=pl.DT_INT32)
            for i in pl.range(6):
                fresh = pl.array(2, dtype=pl.DT_INT32)
                fresh[i % 2] += i
                chosen = odds if i % 2 else evens
                chosen[0] += fresh[0] + fresh[1]
            out[0], out[1] = evens[0], odds[0]

    out = np.zeros(2, np.int32)
    launch(kernel, out)

    assert out.tolist() == [0 + 2 + 4, 1 + 3 + 5]


def test_a_value_is_converted_to_the_dtype_that_the_array_names():
    @pl.jit
    def kernel(value: pl.DT_FP32, out: pl.Tensor[[4], pl.DT_FP32]):
        with pl.section_vector():
            for i, dtype in enumerate((pl.DT_INT8, pl.DT_BOOL, pl.DT_FP16, pl.DT_BF16)):
                values = pl.array(2, dtype=dtype)
                values[1] = value
                out[i] = values[1]

    out = np.zeros(4, np.float32)
    launch(kernel, -2.7, out)

    assert out.tolist() == [-2, 1, float(np.float16(-2.7)), float(ml_dtypes.bfloat16(-2.7))]


@pytest.mark.parametrize(
    ("line", "kind", "culprit"),
    [
        ("a = pl.array(0, dtype=pl.DT_INT32)", "out-of-range", "0"),
        ("a = pl.array(n, dtype=pl.DT_INT32)", "not-constant", "n"),
        ("a = pl.array(2, dtype=pl.DT_INT4)", "unsupported-dtype", "pl.DT_INT4"),
        ("a = pl.array(2, dtype=pl.DT_INT32); a[2] = 1", "out-of-range", "a[2] = 1"),
        ("a = pl.array(2, dtype=pl.DT_INT32); a[0] = tile", "wrong-type", "a[0] = tile"),
    ],
)
def test_bad_arrays_and_subscripts_are_refused(tmp_path, line, kind, culprit):
    found = error_of(compile_kernel, kernel_from(tmp_path, line))

    assert (found.kind, underlined(found)) == (kind, culprit)
