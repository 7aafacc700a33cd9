"""`vf.lanes`, `vf.load_as`, `vf.store_as` and `pl.vector_scope`."""

import re

import numpy as np
import pytest
import torch

import pypto_pro.language as pl
from pypto_pro import ir
from pypto_pro.language import vf
from tests.support import NUMPY, assert_same, compile_kernel, compile_vf, error_of, kernel_from, run_vf

ROWS, COLUMNS = pl.Dim("rows"), pl.Dim("columns", max=8192)
T = pl.DTypeVar("T", pl.DT_FP32, pl.DT_FP16, pl.DT_BF16)
COUNTS = [-70, 0, 1, 63, 64, 65, 128, 191]


@pl.jit
def softmax(x: pl.Tensor[[ROWS, COLUMNS], T], y: pl.Tensor[[ROWS, COLUMNS], T], DEPTH: pl.constexpr = 2):
    with pl.section_vector():
        for row in pl.share(x.shape[0]):
            for src, dst in pl.stream(x[row, :], out=y[row, :], size=8192, depth=DEPTH):
                with pl.vector_scope():
                    peak, total = vf.full(float("-inf")), vf.full(0.0)
                    for at in vf.lanes(src):
                        peak = vf.max(peak, vf.load_as(src, at, pl.DT_FP32))
                    peak = vf.amax(peak)
                    for at in vf.lanes(src):
                        total += vf.exp(vf.load_as(src, at, pl.DT_FP32) - peak)
                    total = vf.sum(total)
                    for at in vf.lanes(src):
                        vf.store_as(dst, vf.exp(vf.load_as(src, at, pl.DT_FP32) - peak) / total, at)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_softmax_matches_torch_at_every_kind_of_tail(dtype):
    for width in (1, 63, 64, 65, 8192):
        x = (torch.randn(5, width, generator=torch.Generator().manual_seed(width)) - 9).to(dtype)
        y = torch.empty_like(x).to("npu:0")

        softmax[None, 2](x.to("npu:0"), y)

        torch.testing.assert_close(y.cpu(), x.float().softmax(1).to(dtype))


def with_counts(function, data, width):
    """Runs `function(src, dst, n)` for each of COUNTS as a run-time value. `dst` starts as -1."""

    def call(src, counts, dst):
        function(src, dst, counts[0, 0])

    counts = np.repeat(np.array(COUNTS, np.int32)[:, None], 8, axis=1)
    out = np.full((len(COUNTS), width), -1, np.float32)
    return zip(np.maximum(COUNTS, 0), run_vf(call, np.tile(data, (len(COUNTS), 1)), counts, out=out), strict=True)


def test_lanes_past_the_end_keep_their_old_value_unless_all_lanes_are_equal():
    def add_to(total, x):
        return total + x

    @pl.vector_function
    def summarize(src, dst, n):
        total, peak, last = vf.full(5.0), vf.full(0.0), vf.full(7.0)
        seen, any_seen = total < 0, total < 0
        for at in vf.lanes(n):
            x = vf.load_as(src, at, pl.DT_FP32)
            total, last = add_to(total, x), x
            peak = vf.max(peak, vf.amax(x))
            seen |= x > 30
            any_seen |= vf.amax(x) > 64
            vf.store_as(dst, x, 320 + at)
        for n, result in enumerate((total, peak, last, vf.where(seen, 1.0, 0.0), vf.where(any_seen, 1.0, 0.0))):
            vf.store_as(dst, result, 64 * n)

    x = np.arange(1, 193, dtype=np.float32)
    for n, row in with_counts(summarize, x, 512):
        trips = np.where(np.arange(192) < n, x, 0).reshape(3, 64)
        assert_same(row[:64], 5 + trips.sum(0))
        assert_same(row[64:128], n)
        assert_same(row[128:192], np.where(trips[0] > 0, trips.max(0), 7))
        assert_same(row[192:256], (trips > 30).any(0))
        assert_same(row[256:320], n > 64)
        assert_same(row[320:], np.where(np.arange(192) < n, x, -1))


@pytest.mark.parametrize("n", [0, 3, 64, 70])
def test_loops_with_constant_counts_nest(n):
    @pl.vector_function
    def add_rows(src, dst):
        for at in vf.lanes(n):
            total = vf.full(0.0)
            for other in vf.lanes(100):
                total += vf.sum(vf.load_as(src, other))
            for row in pl.range(2):
                vf.store_as(dst, vf.load_as(src, at) + total, row * 128 + at)

    x = np.arange(256, dtype=np.float32)
    expected = np.where(np.arange(128) < n, x[:128] + sum(range(100)), 0)

    assert_same(run_vf(add_rows, x), np.tile(expected, 2))


def test_a_uniform_value_of_an_outer_tail_reaches_every_lane_of_an_inner_loop():
    @pl.vector_function
    def scale(src, dst, n):
        for at in vf.lanes(n):
            peak = vf.amax(vf.load_as(src, at)) * 2.0
            is_large = peak > 129.0
            for other in vf.lanes(100):
                vf.store_as(dst, vf.load_as(src, other) * peak + vf.where(is_large, 0.5, 0.0), other)

    x = np.arange(1, 193, dtype=np.float32)

    for n, result in with_counts(scale, x, 128):
        assert_same(result[:100], x[:100] * 2 * n + (0.5 if n > 64 else 0) if n else -1)


def test_an_inner_loops_result_may_be_reduced_under_a_mask_of_its_own():
    @pl.vector_function
    def add_total(src, dst):
        for at in vf.lanes(70):
            total = vf.full(0.0)
            for other in vf.lanes(100):
                total += vf.load_as(src, other)
            total = vf.sum(total, vf.create_mask())
            vf.store_as(dst, vf.amax(vf.load_as(src, at) + total), at)

    x = np.arange(128, dtype=np.float32)

    assert_same(run_vf(add_total, x)[:70], np.where(x[:70] < 64, 63, 69) + sum(range(100)))


def test_an_earlier_loops_result_may_weight_the_elements_of_a_reduction():
    @pl.vector_function
    def weighted_sum(src, dst):
        weights, total = vf.full(0.0), vf.full(0.0)
        for at in vf.lanes(128):
            weights += vf.load_as(src, at)
        for at in vf.lanes(70):
            total += vf.sum(vf.load_as(src, at) * weights)
        vf.store_as(dst, total, 0)

    x = np.arange(128, dtype=np.float32)

    assert_same(run_vf(weighted_sum, x)[:64], x[:70] @ np.tile(x[:64] + x[64:], 2)[:70])


CONVERTED = [dtype for dtype in NUMPY if dtype not in (pl.DT_FP8E8M0, pl.DT_UINT64)]


def as_torch(array):
    return torch.from_numpy(array.view(np.uint8)).view(getattr(torch, array.dtype.name))


@pytest.mark.parametrize("source", [pl.DT_INT8, pl.DT_UINT32, pl.DT_BF16, pl.DT_FP32], ids=str)
def test_loads_and_stores_convert_as_torch_does(source):
    count, rng = 250, np.random.default_rng(2)
    if source.is_float():
        data = rng.uniform(0, 120, 256).astype(NUMPY[source])
    else:
        data = rng.integers(-120 * source.is_signed_int(), 120, 256).astype(NUMPY[source])
        data[::9] = 0

    @pl.vector_function
    def convert(src, *outputs):
        for dst in outputs:
            for at in vf.lanes(count, dst.dtype):
                vf.store_as(dst, vf.load_as(src, at, dst.dtype), at)
            for at in vf.lanes(count, source):
                vf.store_as(dst, vf.load_as(src, at, source), 256 + at)

    results = run_vf(convert, data, out=tuple(np.zeros(512, NUMPY[target]) for target in CONVERTED))

    for result in results:
        expected = as_torch(data).to(as_torch(result).dtype).view(torch.uint8).numpy().view(result.dtype).copy()
        expected[count:] = 0
        assert_same(result, np.tile(expected, 2))


def test_a_load_may_start_at_any_element():
    @pl.vector_function
    def moving_sum(src, dst):
        for at in vf.lanes(100):
            total = vf.load_as(src, at + 3, pl.DT_FP32)
            for shift in pl.range(3):
                total += vf.load_as(src, at + shift, pl.DT_FP32)
            vf.store_as(dst, total, at)

    x = np.arange(112, dtype=np.float16)

    assert_same(run_vf(moving_sum, x)[:100], 4 * x[:100] + 6)


def test_a_load_may_start_at_a_run_time_element_or_at_one_that_a_helper_is_given():
    def load(tile, at):
        return vf.load_as(tile, at, pl.DT_FP32)

    @pl.vector_function
    def shifted(src, dst, n):
        for at in vf.lanes(100):
            following = at + 1
            vf.store_as(dst, load(src, following) + load(src, at + max(n, 0)), at)

    x = np.arange(384, dtype=np.float16)

    for n, result in with_counts(shifted, x, 128):
        assert_same(result[:100], 2 * np.arange(100) + 1 + n)


@pytest.mark.parametrize(
    ("offset", "is_aligned"),
    [("at + n * 8", True), ("at + (n & -8)", True), ("row + at", True), ("at + n * 4", False), ("at + n", False)],
)
def test_an_offset_that_is_seen_to_be_aligned_takes_the_plain_load(tmp_path, offset, is_aligned):
    body = f"""for row in pl.range(0, n, 16):
    with pl.vector_scope():
        for at in vf.lanes(n):
            start = {offset}
            vf.store_as(tile, vf.load_as(tile, start), at)"""

    (function,) = compile_kernel(kernel_from(tmp_path, body)).ir.functions

    assert ("vf._load_any" not in {call.op for call in ir.calls(function.body)}) == is_aligned


def test_the_tail_of_a_short_tile_raises_no_alarm_about_its_neighbours():
    @pl.jit
    def scale(x: pl.Tensor[[ROWS, COLUMNS], T], y: pl.Tensor[[ROWS, COLUMNS], T]):
        with pl.section_vector():
            for row in pl.share(x.shape[0]):
                for src, dst in pl.stream(x[row, :], out=y[row, :], size=80):
                    with pl.vector_scope():
                        for at in vf.lanes(src):
                            vf.store_as(dst, vf.load_as(src, at, pl.DT_INT32) // 3, at)
                        for at in vf.lanes(dst):
                            vf.store_as(dst, vf.load_as(dst, at, pl.DT_FP32) / 2, at)

    x = torch.arange(-300.0, 300.0).reshape(3, 200).half()
    y = torch.empty_like(x).to("npu:0")

    scale[None, 1](x.to("npu:0"), y)

    assert torch.equal(y.cpu(), x // 3 / 2)


def in_place(tile, other, n):
    for at in vf.lanes(n):
        vf.store_as(tile, vf.load_as(tile, at) + 1, at)


def two_passes(tile, other, n):
    in_place(tile, other, n)
    for at in vf.lanes(n):
        vf.store_as(other, vf.load_as(tile, at) * 2, at)


def running_sum(tile, other, n):
    for at in vf.lanes(128):
        vf.store_as(tile, vf.load_as(tile, at) + 1, at + 64)


def overwrite(tile, other, n):
    vf.store_as(other, vf.load_as(tile, 0), 0)
    vf.store_as(tile, vf.full(3.0), 0)
    vf.store_align(tile, vf.full(4.0), 32)


def ordered_by_hand(tile, other, n):
    vf.store_as(tile, vf.full(3.0), 0)
    vf.mem_bar()
    vf.store_as(other, vf.load_as(tile, 0), 0)


def stored_twice(tile, other, n):
    for at in vf.lanes(n):
        vf.store_as(other, vf.full(3.0), at)
    in_place(other, tile, n)


def rows_of_a_known_width(tile, other, n):
    for row in pl.range(2):
        in_place(other + 64 * row, tile, pl.min(tile.valid_shape[1], 64))


def rows_that_may_overlap(tile, other, n):
    for row in pl.range(2):
        in_place(other + 64 * row, tile, pl.min(tile.valid_shape[1], 65))


@pytest.mark.parametrize(
    ("body", "barriers", "first"),
    [
        (in_place, [], 0),
        (two_passes, ["VST_VLD"], 2),
        (running_sum, ["VST_VLD"], 0),
        (overwrite, ["VLD_VST", "VST_VST"], 0),
        (ordered_by_hand, ["VST_VLD"], 3),
        (stored_twice, ["VST_VLD"], 4),
        (rows_of_a_known_width, [], 1),
        (rows_that_may_overlap, ["VV_ALL"], 1),
    ],
)
def test_the_compiler_adds_just_the_barriers_that_are_needed(body, barriers, first):
    function = pl.vector_function(body)

    text = compile_vf(function, pl.DT_FP32, pl.DT_FP32, args=(100,)).source.text

    assert re.findall(r"mem_bar\((\w+)\);", text) == barriers
    assert run_vf(function, np.zeros(192, np.float32), args=(100,))[0] == first  # a missing one would raise


def continued(tile, other):
    for trip in pl.range(3):
        vf.store_as(other, vf.load_as(other, 0) + 1, 0)
        if trip < 2:
            continue  # pypto: ignore[device-hazard]
        vf.store_as(tile, vf.full(9.0), 0)


def broken_off(tile, other):
    for trip in pl.range(3):
        vf.store_as(tile, vf.full(3.0), 0)
        if trip == 1:
            break  # pypto: ignore[device-hazard]
        vf.mem_bar(mode=pl.MemBarMode.VV_ALL)
    vf.store_as(other, vf.load_as(tile, 0), 0)


@pytest.mark.parametrize("body", [continued, broken_off])
def test_a_jump_skips_no_barrier_that_is_needed(body):
    result = run_vf(pl.vector_function(body), np.zeros(64, np.float32))

    assert_same(result, 3)  # a missing one would raise


@pytest.mark.parametrize("statement", ["vf.load_as(other, [0, 2])", "vf.store_as(other + 8, vf.full(1.0), [0, 2])"])
@pytest.mark.parametrize("layout", ["DN", "NZ"])
def test_a_row_and_a_column_are_refused_in_a_tile_that_does_not_lie_in_rows(tmp_path, layout, statement):
    body = f"""
    other = pl.make_tile(pl.TileType([16, 16], pl.DT_FP32, layout=pl.TensorLayout.{layout}))
    with pl.vector_scope():
        {statement}
    """

    problem = error_of(compile_kernel, kernel_from(tmp_path, body))

    assert problem.kind == "bad-value" and "ND tile" in problem.message


def test_full_trips_make_no_masks_and_merge_nothing(tmp_path):
    body = """
    with pl.vector_scope():
        total = vf.full(0.0)
        for at in vf.lanes(n):
            total += 1 / vf.load_as(tile, at)
        vf.store_as(tile, total, 0)
    """
    text = compile_kernel(kernel_from(tmp_path, body)).source.text
    full_trip = text.split("for (uint16_t")[1].partition("}")[0]

    assert re.findall(r"\b(v[a-z]+|p[a-z]+_b32)\(", full_trip) == ["vlds", "vdiv", "vadd"]


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("for at in vf.lanes(n): y = vf.load_align(tile, at, dtype=pl.DT_FP16) + 1", "unsupported-dtype", "16-bit"),
        ("for at in vf.lanes(n): break", "device-limit", "break"),
        ("for at in vf.lanes(n): a = vf.create_addr_reg(64)", "wrong-place", "address register"),
        (
            "m = vf.load_as(tile, 0)\nfor at in vf.lanes(n): m = vf.max(m, vf.amax(vf.load_as(tile, at)))\n"
            "vf.store_as(tile, m, 0)",
            "ambiguous-tail",
            "vf.full(x)",
        ),
        *[
            (
                "for at in vf.lanes(n):\n    s = vf.full(0.0)\n    for j in vf.lanes(64): s += vf.load_as(tile, j)\n"
                f"    vf.store_as(tile, {reduction}, at)",
                "ambiguous-tail",
                "another vf.lanes loop",
            )
            for reduction in ("vf.sum(s)", "vf.amax(s * s, vf.create_mask())")
        ],
        (
            "s = vf.full(0.0)\nfor at in vf.lanes(n): s += vf.load_as(tile, at)\n"
            "for at in vf.lanes(n): vf.store_as(tile, vf.load_as(tile, at) / vf.sum(s), at)",
            "ambiguous-tail",
            "reduce it before this loop",
        ),
        ("vf.store_as(tile, vf.full(x[0, 0]), 0)", "wrong-place", "cannot"),
        ("return", "wrong-place", "cannot leave"),
    ],
)
def test_a_misuse_names_the_way_forward(tmp_path, body, kind, words):
    kernel = kernel_from(tmp_path, "with pl.vector_scope():\n    " + body.replace("\n", "\n    "))

    problem = error_of(compile_kernel, kernel)

    assert problem.kind == kind
    assert words in f"{problem.message} {problem.help}"


def test_what_a_scope_assigns_ends_with_it(tmp_path):
    kernel = kernel_from(tmp_path, "with pl.vector_scope():\n    n = n + 1\nout[0] = n")

    assert "ends with it" in error_of(compile_kernel, kernel).message
