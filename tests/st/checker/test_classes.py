"""Where the line lies between a mistake and a right program, and what fast mode sees."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.documented import DIAGNOSTICS, examples, program
from tests.support import compile_vf, cpu_only, run_vf, warnings_of

pytestmark = cpu_only
vf = pl.Vf
F32, I32 = pl.DT_FP32, pl.DT_INT32
Vector = pl.Tensor[[pl.DYNAMIC], F32]


def verdicts(action, *args, **kwargs):
    """Each kind that is found, with "error" for a mistake and "warning" for advice."""
    return {(found.kind, found.severity) for found in warnings_of(action, *args, **kwargs)}


def tile(columns, dtype=F32):
    return pl.make_tile(pl.TileType([1, columns], dtype))


@pytest.mark.parametrize(("stored", "mistakes"), [(40, set()), (41, {("undefined-data", "error")})])
def test_a_read_past_a_tensor_is_a_mistake_only_if_it_is_used(stored, mistakes):
    @pl.jit
    def kernel(x: Vector, out: Vector):
        row = tile(64)
        with pl.section_vector():
            pl.load(row, x, [0])
            pl.set_validshape(row, [1, out.shape[0]])
            pl.store(out, row, [0])

    found = verdicts(kernel, np.ones(40, np.float32), np.zeros(stored, np.float32))

    assert found == {("outside-tensor", "warning"), *mistakes}


def test_an_undefined_element_that_nothing_uses_is_silent():
    @pl.jit
    def kernel(out: Vector, is_used: pl.DT_INT32):
        never_written = tile(8)
        with pl.section_vector():
            _unused = never_written[0, 0]
            if is_used:
                out[0] = never_written[0, 1]

    assert verdicts(kernel, np.zeros(1, np.float32), 0) == set()
    assert verdicts(kernel, np.zeros(1, np.float32), 1) == {("undefined-data", "error")}


@pytest.mark.parametrize(("neighbour", "severity"), [(32, "error"), (224, "error"), (256, "warning")])
def test_a_store_past_a_tile_is_a_mistake_only_if_it_reaches_another(neighbour, severity):
    @pl.vector_function
    def fill(dst):
        vf.store_align(dst, vf.full(1.0, dtype=F32), vf.create_mask(dtype=F32))

    @pl.jit
    def kernel(out: Vector):
        eight = pl.TileType([1, 8], F32)
        small, other = pl.make_tile(eight, addr=0), pl.make_tile(eight, addr=neighbour)
        with pl.section_vector():
            pl.expands(other, 0.0)
            fill(small)

    assert verdicts(kernel, np.zeros(1, np.float32)) == {("outside-tile", severity)}


@pytest.mark.parametrize(
    ("operation", "dtype", "bad", "kind"),
    [
        (vf.div, np.int16, 0, "zero-divisor"),
        (vf.div, np.uint32, 0, "zero-divisor"),
        (vf.div, np.int64, 0, "zero-divisor"),
        (vf.div, np.uint64, 0, "zero-divisor"),
        (vf.div, np.int32, -1, "division-overflow"),
        (vf.shift_left, np.int8, -1, "negative-shift"),
        (vf.shift_right, np.int32, -3, "negative-shift"),
        (vf.shift_left, np.int64, -70, "negative-shift"),
    ],
)
def test_a_bad_lane_is_a_mistake_unless_it_is_selected_away(operation, dtype, bad, kind):
    @pl.vector_function
    def compute(left, right, dst, avoided):
        every = vf.create_mask(dtype=left.dtype)
        a, b = vf.load_align(left, 0), vf.load_align(right, 0)
        result = vf.select(operation(a, b, every), a, vf.ne(b, avoided, every))
        vf.store_align(dst, result, every)

    lanes = 256 // np.dtype(dtype).itemsize
    a, b = np.full(lanes, 6, dtype), np.ones(lanes, dtype)
    a[5], b[5] = np.iinfo(dtype).min, bad
    expected = np.full(lanes, {vf.div: 6, vf.shift_left: 12, vf.shift_right: 3}[operation], dtype)
    expected[5] = a[5]

    np.testing.assert_array_equal(run_vf(compute, a, b, args=[bad]), expected)
    assert verdicts(run_vf, compute, a, b, args=[9]) == {(kind, "error")}


@pytest.mark.parametrize(("value", "expected"), [(5, set()), (65541, {("ignored-saturate", "error")})])
def test_saturation_that_ctrl_forces_is_a_mistake_only_if_a_lane_changes(value, expected):
    @pl.vector_function
    def wrap(src, dst):
        low = vf.astype(vf.load_align(src, 0), vf.create_mask(), dtype=pl.DT_INT16, saturate=pl.SaturateMode.OFF)
        vf.store_align(dst, low, vf.create_mask(dtype=pl.DT_INT16))

    def write_another_bit():
        pl.set_ctrl_spr(48, 48, 0)

    x, out = np.full(64, value, np.int32), np.zeros(128, np.int16)

    assert verdicts(run_vf, wrap, x, out=out, setup=write_another_bit) == expected


@pytest.mark.parametrize(("other", "severity"), [(pl.DT_UINT32, "warning"), (F32, "error")])
def test_a_mixed_comparison_is_a_mistake_if_one_side_is_a_float(other, severity):
    @pl.vector_function
    def compare(left, right):
        _same = vf.eq(vf.load_align(left, 0), vf.load_align(right, 0), vf.create_mask())

    assert verdicts(compile_vf, compare, I32, other) == {("mixed-comparison", severity)}


@pytest.mark.parametrize(
    ("load", "options", "severity"),
    [
        (vf.load_align, {"block_stride": 1}, "warning"),
        (vf.load_align, {"block_stride": 2}, "error"),
        (vf.load, {"repeat_stride": 64}, "warning"),
        (vf.load, {"repeat_stride": 128}, "error"),
    ],
)
def test_an_ignored_stride_is_a_mistake_if_it_would_change_an_address(load, options, severity):
    @pl.vector_function
    def read(src):
        _value = load(src, 64, **options)

    assert verdicts(compile_vf, read, F32) == {("ignored-argument", severity)}


@pytest.mark.parametrize(
    ("comment", "severity"),
    [("ignore[rcae]", "warning"), ("ignor[race]", "warning"), ("error[rcae]", "error"), ("eror[race]", "error")],
)
def test_a_misspelt_comment_is_a_mistake_if_it_leaves_a_check_off(kernel_from, comment, severity):
    text = f"import pypto_pro.language as pl\n@pl.jit\ndef kernel(n: pl.DT_INT32):\n    pass  # pypto: {comment}\n"

    assert verdicts(kernel_from(text).compile_for) == {("ignored-comment", severity)}


SEEN_FOR_FREE = """
    ignored-mask ignored-stride misaligned-offset misplaced-scale missing-post missing-priming-load missing-squeeze
    outside-tensor shape-mismatch too-many-trips two-accumulators unbalanced-flag unbalanced-lock unbalanced-phase
""".split()  # noqa: SIM905
DOCUMENTED = examples(DIAGNOSTICS, "Mistakes and advice") + examples(DIAGNOSTICS, "The cube")


@pytest.mark.parametrize(("kind", "diff"), [example for example in DOCUMENTED if example.id in SEEN_FOR_FREE])
def test_fast_mode_sees_what_costs_it_nothing(kernel_from, monkeypatch, kind, diff):
    monkeypatch.setenv("PYPTO_PRO_MODE", "fast")
    mistaken, mended = (kernel_from(program(diff, left_out)) for left_out in "+-")
    a = np.ones((64, 64), np.float32)

    assert verdicts(mistaken, a, a.copy(), 1) == {(kind, "error")}
    assert verdicts(mended, a, a.copy(), 1) == set()
