"""A run-time value gets the checks that the same constant gets."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro._errors import PyptoProError
from pypto_pro.language import Vf as vf
from tests.support import compile_kernel, cpu_only, error_of, underlined, warnings_of

pytestmark = cpu_only
F16, F32, I8, I16, I32, I64 = pl.DT_FP16, pl.DT_FP32, pl.DT_INT8, pl.DT_INT16, pl.DT_INT32, pl.DT_INT64
Matrix = pl.Tensor[[4, 64], F32]


def filled(dtype, rows=1):
    tile = pl.make_tile(pl.TileType([rows, 256 // dtype.size], dtype))
    pl.expands(tile, 1)
    return tile


def words(x, dtype):
    return pl.make_tensor(x, [8], dtype=dtype)


def fraction_times_integers(x, value):
    tile = filled(I32)
    pl.mul(tile, tile, value)


def bound_of_a_comparison(x, value):
    pl.lt(filled(pl.DT_UINT8), filled(I16), value)


def count_for_an_unsigned_tile(x, value):
    tile = filled(pl.DT_UINT32)
    pl.shr(tile, tile, value)


def fill_of_halves(x, value):
    pl.expands(filled(F16), value)


@pl.vector_function
def _add_to_bytes(tile, value):
    every = vf.create_mask(dtype=I8)
    vf.store_align(tile, vf.adds(vf.load_align(tile, 0), value, every), every)


def scalar_added_to_lanes(x, value):
    _add_to_bytes(filled(I8), value)


@pl.vector_function
def _shift_shorts(tile, count):
    every = vf.create_mask(dtype=I16)
    vf.store_align(tile, vf.shift_left(vf.load_align(tile, 0), count, every), every)


def count_for_lanes(x, value):
    _shift_shorts(filled(I16), value)


@pl.vector_function
def _load_blocks(tile, stride):
    every = vf.create_mask()
    blocks = vf.load_align(tile, every, data_copy_mode=pl.DataCopyMode.DATA_BLOCK_COPY, block_stride=stride)
    vf.store_align(tile, blocks, every)


def stride_of_blocks(x, value):
    _load_blocks(filled(F32), value)


def column_of_a_tensor(x, value):
    x[1, value] = 1.0


def row_of_a_view(x, value):
    pl.make_tensor(x, [2, 64])[value, 0] = 1.0


def column_of_a_tile(x, value):
    filled(F16, rows=4)[1, value] = 1.0


def offset_in_a_tile(x, value):
    pl.setval(filled(F32), value, 1.0)


@pl.vector_function(mode="simt", max_threads=32)
def _write_column(x, column):
    x[0, column] = 1.0


def column_in_a_thread(x, value):
    _write_column[1](x, value)


@pl.vector_function(mode="simt", max_threads=32)
def _shuffle_up(x, delta):
    x[0, 0] = pl.simt.warp_shfl_up(x[1, 0], delta)


def distance_of_a_shuffle(x, value):
    _shuffle_up[1](x, value)


def offset_of_an_insert(x, value):
    pl.insert(filled(F32, rows=4), filled(F32), [value, 0])


def size_of_a_fill(x, value):
    pl.init_output(pl.make_tensor(x, [64]), size=value)


def bit_of_ctrl(x, value):
    pl.set_ctrl_spr(53, 53, value)


def atomic_operation(x, value):
    pl.set_ctrl_spr(9, 10, value)


def cast_to_an_integer(x, value):
    words(x, I32)[0] = pl.astype(value, I32)


def cast_to_an_unsigned_integer(x, value):
    words(x, pl.DT_UINT32)[0] = pl.astype(value, pl.DT_UINT32)


def stored_integer(x, value):
    words(x, I32)[0] = value


def stored_half(x, value):
    words(x, F16)[0] = value


def field_that_began_as_0(x, value):
    record = pl.struct("Sum", total=0)
    record.total = value
    x[0, 0] = record.total


def count_of_a_shift(x, value):
    words(x, I64)[0] = 1 << value


@pl.vector_function
def _store_first(tile, count):
    vf.store_align(tile, vf.load_align(tile, 0), vf.update_mask(count))


def count_of_a_mask(x, value):
    _store_first(filled(F32), value)


def id_of_a_flag(x, value):
    pl.system.sync_src(pl.PipeType.V, pl.PipeType.S, value)
    pl.system.sync_dst(pl.PipeType.V, pl.PipeType.S, value)


@pl.vector_function(mode="simt", max_threads=32)
def _shuffle_within(x, width):
    x[0, 0] = pl.simt.warp_shfl(x[1, 0], 0, width)


def width_of_a_shuffle(x, value):
    _shuffle_within[1](x, value)


def kernel_for(use, dtype):
    @pl.jit
    def kernel(x: Matrix, value: dtype):
        with pl.section_vector():
            use(x, value)

    return kernel


def matrix():
    return np.zeros((4, 64), np.float32)


@pytest.mark.parametrize(
    ("use", "good", "bad", "kind"),
    [
        (fraction_times_integers, -2.0, [2.5, 2.0**31], "bad-operand"),
        (bound_of_a_comparison, 32767, [40000, -32769], "bad-operand"),
        (count_for_an_unsigned_tile, 31, [-1], "bad-operand"),
        (fill_of_halves, float("inf"), [65520.0], "bad-operand"),
        (fill_of_halves, -65519, [-65520], "bad-operand"),
        (scalar_added_to_lanes, -128, [128], "bad-operand"),
        (count_for_lanes, 100, [-65536], "negative-shift"),
        (stride_of_blocks, 1, [65537], "bad-operand"),
        (column_of_a_tensor, 63, [64, -1], "outside-tensor"),
        (row_of_a_view, 1, [2], "outside-tensor"),
        (column_of_a_tile, 127, [128, -1], "outside-tile"),
        (offset_in_a_tile, 63, [64], "outside-tile"),
        (column_in_a_thread, 63, [64], "outside-tensor"),
        (distance_of_a_shuffle, 31, [32], "bad-operand"),
        (offset_of_an_insert, 3, [4], "bad-operand"),
        (size_of_a_fill, 64, [65], "outside-tensor"),
        (bit_of_ctrl, 1, [2, -1], "bad-operand"),
        (atomic_operation, 2, [3], "bad-operand"),
        (cast_to_an_integer, -(2.0**31), [3e9, float("nan")], "bad-operand"),
        (cast_to_an_unsigned_integer, -0.5, [-1.0], "bad-operand"),
        (stored_integer, 2**32 - 1, [2**32, -(2**31) - 1], "bad-operand"),
        (stored_half, 65519.0, [1e6], "bad-operand"),
        (field_that_began_as_0, 3.0, [0.75], "bad-operand"),
        (count_of_a_shift, 63, [-1], "bad-operand"),
        (count_of_a_mask, 2**31 - 1, [5 - 2**32, 2**32 + 5, 2**31], "bad-operand"),
        (id_of_a_flag, 7, [2**32], "bad-operand"),
        (width_of_a_shuffle, 8, [2**32 + 8], "bad-operand"),
    ],
)
def test_what_is_refused_as_a_constant_is_reported_at_run_time(use, good, bad, kind):
    kernel = kernel_for(use, F32 if isinstance(good, float) else I64)

    assert warnings_of(kernel, matrix(), good) == []
    for value in bad:
        assert error_of(kernel, matrix(), value).kind == kind

    @pl.jit
    def with_a_constant(x: Matrix):
        with pl.section_vector():
            use(x, bad[0])

    with pytest.raises(PyptoProError):
        compile_kernel(with_a_constant)


@pl.vector_function
def _copy_lanes(tile, count):
    for i in vf.lanes(count):
        vf.store_align(tile + i % 64, vf.load_align(tile, 0))


def count_of_lanes(x, value):
    _copy_lanes(filled(F32), value)


def bound_of_a_loop(x, value):
    for i in pl.range(value):
        x[0, i] = 1.0


@pytest.mark.parametrize("use", [count_of_a_mask, count_of_lanes, bound_of_a_loop])
def test_a_huge_unsigned_count_is_not_taken_for_a_negative_one(use):
    kernel = kernel_for(use, pl.DT_UINT64)

    assert warnings_of(kernel, matrix(), 40) == []
    assert error_of(kernel, matrix(), 2**64 - 3).kind == "bad-operand"


def test_a_count_of_lanes_past_32_bits_is_too_many_trips():
    assert error_of(kernel_for(count_of_lanes, I64), matrix(), 2**32 + 5).kind == "too-many-trips"


def test_the_finding_shows_the_value_and_its_argument_even_in_fast_mode(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_MODE", "fast")

    found = error_of(kernel_for(fraction_times_integers, F32), matrix(), 2.5)

    assert (found.message, underlined(found)) == ("2.5 must be representable in INT32", "value")


def test_a_window_of_an_nz_tensor_starts_at_a_box():
    @pl.jit
    def kernel(x: pl.Tensor[[16, 64], F32, pl.NZ], column: I64):
        with pl.section_cube():
            pl.load(pl.make_tile(pl.TileType([16, 16], F32, pl.MemorySpace.Mat)), x, [0, column])

    x = np.zeros((16, 64), np.float32)

    assert warnings_of(kernel, x, 8) == []
    assert error_of(kernel, x, 4).kind == "bad-operand"


def test_a_shift_by_the_whole_width_is_reported():
    assert "[0, 63], got 64" in error_of(kernel_for(count_of_a_shift, I64), matrix(), 64).message


def test_a_slice_counts_from_the_end_only_by_a_constant():
    def fill_up_to(x, stop):
        pl.expands(filled(F32)[:, :stop], 2.0)

    assert error_of(kernel_for(fill_up_to, I64), matrix(), -8).kind == "bad-operand"


def test_an_element_that_is_copied_must_fit_but_arithmetic_wraps():
    @pl.jit
    def narrow(x: pl.Tensor[[1], I64], out: pl.Tensor[[2], I8]):
        with pl.section_vector():
            out[0] = x[0] + 1
            out[1] = x[0]

    out = np.zeros(2, np.int8)
    (found,) = warnings_of(narrow, np.array([300]), out)

    assert found.span.text.strip() == "out[1] = x[0]"
    assert out[0] == 301 - 256


def test_a_check_runs_only_where_python_would_reach_it():
    def guarded(x, n):
        x[0, 0] = n < 64 and x[1, n] > 0
        words(x, I64)[1] = 1 << n if n < 64 else 0

    assert warnings_of(kernel_for(guarded, I64), matrix(), 64) == []


def test_the_core_that_leaves_an_operation_out_does_not_check_its_operands():
    @pl.jit
    def kernel(x: Matrix, n: I64):
        value = pl.struct("Value", n=n)
        with pl.section_cube():
            value.n = 1000
        with pl.section_vector():
            value.n += 1
        pl.expands(pl.make_tile(pl.TileType([1, 32], I8)), value.n)

    assert warnings_of(kernel, matrix(), 1) == []


def test_a_check_that_cannot_fail_is_left_out():
    def sweep(x, unused):
        for column in pl.range(64):
            x[1, column] = 1.0
            pl.expands(filled(I8), column)

    assert "PYPTO_REQUIRE" not in compile_kernel(kernel_for(sweep, I64)).source.text


def test_a_failed_assertion_raises_with_its_message():
    def check(x, n):
        pl.pto_assert(n % 64 == 0, "%d is %.1f%% of %#x\n", n, 12.5, 512)

    kernel = kernel_for(check, I64)
    found = error_of(kernel, matrix(), 65)

    assert (found.kind, underlined(found)) == ("failed-assertion", "n % 64 == 0")
    assert found.message == "assertion failed: n % 64 == 0: 65 is 12.5% of 0x200"
    assert warnings_of(kernel, matrix(), 64) == []


def test_an_assertion_of_false_raises_where_only_some_launches_reach_it():
    @pl.jit
    def kernel(n: I64):
        with pl.section_vector():
            if n == 1:
                pl.pto_assert(False, "in a branch")
            if n < 2:
                return
            pl.pto_assert(False, "after a return")

    assert [error_of(kernel, n).kind for n in (1, 2)] == ["failed-assertion"] * 2


def test_an_assertion_of_a_bare_flag_or_of_false_is_a_mistake_too():
    @pl.jit
    def kernel(flag: pl.DT_BOOL):
        with pl.section_vector():
            pl.pto_assert(flag)
            pl.pto_assert(False)

    assert [found.severity for found in warnings_of(kernel, False)] == ["error", "error"]
