"""What the compiler makes of SIMT functions, and what it refuses."""

import textwrap

import pytest

import pypto_pro.language as pl
from pypto_pro._errors import InvalidVal, OutOfRange
from tests.support import compile_kernel, error_of, kernel_from, underlined, warnings_of

HELPERS = """
simt = pl.simt
@pl.vector_function
def registers(tile): pass
@simt.function
def helper(value): return value
@simt.function
def endless(value): return endless(value)
@simt.function(max_threads=8)
def other(x): x[0, 0] = 1
@simt.function
def meet_then_choose(value):
    simt.syncthreads()
    if value > 3:
        return 1
    return 2
@pl.vector_function(mode="simt", max_threads=64)
def each(x, out, tile, n):
    i = simt.thread_idx().x
"""
LAUNCH = "each[64](x, out, tile, n)"


@pytest.fixture
def compiled(tmp_path):
    def compile(thread="tile[0, i] = x[0, i]", kernel=LAUNCH):
        return compile_kernel(kernel_from(tmp_path, kernel, HELPERS + textwrap.indent(thread, "    ")))

    return compile


@pytest.mark.parametrize(
    ("thread", "kind", "culprit"),
    [
        ("pl.load(tile, x, [0, 0])", "wrong-place", "pl.load(tile, x, [0, 0])"),
        ("registers(tile)", "wrong-place", "registers(tile)"),
        ("other[8](x)", "wrong-place", "other[8](x)"),
        ("other(x)", "wrong-place", "other(x)"),
        ("endless(i)", "recursion", "endless(value)"),
        ("return i", "unsupported-python", "return i"),
        ("part = tile[0:1, 0:8]", "wrong-type", "tile[0:1, 0:8]"),
        ("x[0, 64] = 0", "out-of-range", "x[0, 64] = 0"),
        ("x[0, i] = tile", "wrong-type", "x[0, i] = tile"),
        ("simt.sqrt(i)", "unsupported-dtype", "i"),
        ("simt.max(x[0, i], n)", "unsupported-dtype", "n"),
        ("simt.max(i, 0.5)", "unsupported-dtype", "0.5"),
        ("simt.max(i, -1)", "out-of-range", "-1"),
        ("simt.atomic_add(i, 1)", "wrong-type", "i"),
        ("simt.atomic_add(x[0, 0], i)", "unsupported-dtype", "i"),
        ("simt.atomic_and(x[0, 0], 1)", "unsupported-dtype", "x[0, 0]"),
        ("simt.atomic_inc(out, [0], 1)", "unsupported-dtype", "out"),
        ("simt.warp_shfl(i, 32)", "out-of-range", "32"),
        ("simt.warp_shfl_up(i, 1, width=12)", "out-of-range", "12"),
        ("simt.warp_shfl_xor(i, 8, width=8)", "out-of-range", "8"),
        ("simt.bitcast(i, pl.DT_FP16)", "unsupported-dtype", "pl.DT_FP16"),
        ("simt.cast(i, pl.DT_HF8)", "unsupported-dtype", "pl.DT_HF8"),
        ("simt.cast(i, pl.DT_INT8, mode=pl.RoundMode.CAST_CEIL)", "unsupported-option", "pl.RoundMode.CAST_CEIL"),
        ("simt.cast(1.5, pl.DT_BF16, mode=pl.RoundMode.CAST_ODD)", "unsupported-option", "pl.RoundMode.CAST_ODD"),
        ("simt.rint(1.5, dtype=pl.DT_INT32)", "unsupported-option", "pl.DT_INT32"),
    ],
)
def test_a_mistake_in_a_thread_is_underlined(compiled, thread, kind, culprit):
    found = error_of(compiled, thread)
    assert (found.kind, underlined(found)) == (kind, culprit)


@pytest.mark.parametrize(
    ("kernel", "kind", "words"),
    [
        ("simt.thread_idx()", "wrong-place", "only inside a SIMT function"),
        ("simt.atomic_add(x[0, 0], 1)", "wrong-place", "only inside a SIMT function"),
        ("helper(1)", "wrong-place", "only from a SIMT function"),
        ("other(x)", "wrong-place", "must be launched"),
        ("helper[8](1)", "wrong-type", "has max_threads"),
        ("simt.launch(registers, threads=8, args=(tile,))", "wrong-type", "has max_threads"),
        ("simt.launch(other, threads=8, args=x)", "wrong-type", "must be a tuple"),
        ("other[n](x)", "bad-shape", "known at compile time"),
        ("other[1, 1, 1, 1](x)", "bad-shape", "one to three"),
        ("other[3, 3](x)", "out-of-range", "[1, 8], got 3 x 3"),
        ("other[-2, -2](x)", "out-of-range", "[1, 8]"),
        ("other[8]()", "bad-call", "missing 'x'"),
        ("other[8](pl.struct('S', a=0))", "wrong-type", "cannot take a struct"),
        ("other[8](pl.make_tile(pl.TileType(shape=[16, 16], dtype=pl.DT_FP32, layout=pl.NZ)))", "bad-layout", "ND"),
        ("other[8](pl.make_tile(row, addr=216 * 1024 - 224))", "out-of-range", "216 KiB"),
    ],
)
def test_a_mistake_in_a_launch_is_explained(compiled, kernel, kind, words):
    found = error_of(compiled, kernel=kernel)
    assert found.kind == kind and words in found.message


def test_a_tile_takes_no_64_bit_atomics(compiled):
    kernel = "each[64](x, out, pl.make_tile(pl.TileType(shape=[1, 8], dtype=pl.DT_INT64)), n)"
    assert "INT64 in a tile" in error_of(compiled, "simt.atomic_add(tile[0, 0], n)", kernel).message


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"mode": "simt", "max_threads": 0}, OutOfRange),
        ({"mode": "simt", "max_threads": 2049}, OutOfRange),
        ({"mode": "simt", "max_threads": 8.0}, TypeError),
        ({"max_threads": 8}, InvalidVal),
        ({"mode": "threads"}, InvalidVal),
    ],
)
def test_the_decorator_checks_its_options(options, expected):
    with pytest.raises(expected):
        pl.vector_function(**options)


@pytest.mark.parametrize(
    ("thread", "cause"),
    [
        ("if i < 5:\n    simt.syncthreads()", "if i < 5:"),
        ("if x[0, i] > 0:\n    return\nsimt.syncthreads()", "if x[0, i] > 0:"),
        ("for k in pl.range(i, n, 64):\n    simt.syncthreads()", "for k in pl.range(i, n, 64):"),
        ("for k in pl.range(n):\n    simt.syncthreads()\n    if k == i:\n        break", "if k == i:"),
        ("m = n\nif simt.lane_id():\n    m = 0\nif m:\n    simt.syncthreads()", "if m:"),
        ("if simt.atomic_add(out[0], 1):\n    simt.syncthreads()", "if simt.atomic_add(out[0], 1):"),
        ("if n > 5 and x[0, 0] > simt.block_idx().x:\n    simt.syncthreads()", None),
        ("for k in pl.range(n):\n    simt.syncthreads()\n    if k == i:\n        continue\n    x[0, i] = 0", None),
        ("for k in pl.range(n):\n    if k == i:\n        break\nsimt.syncthreads()", None),
        ("x[0, i] = meet_then_choose(i)\nsimt.syncthreads()", None),
    ],
)
def test_a_barrier_warns_only_where_threads_can_part(compiled, thread, cause):
    found = [(warning.kind, warning.notes[0].span.text.strip()) for warning in warnings_of(compiled, thread)]
    assert found == [("divergent-barrier", cause)] * bool(cause)


@pytest.mark.parametrize("end", [8192, 8192 + 32, 216 * 1024])
def test_the_launch_keeps_what_the_tiles_need_of_ub(compiled, end):
    far = f"far = pl.make_tile(row, addr={end - 256})\npl.load(far, x, [0, 0])\n"
    assert compiled(kernel=far + LAUNCH).source.simt_tile_bytes == end
    assert compiled(kernel=far).source.simt_tile_bytes == 0


def test_a_launch_is_a_function_of_what_it_reads_and_locks_its_tiles_on_pipe_v(compiled):
    group = "t = pl.make_tile_group(type=row, addrs=256, mutex_ids=[5]).current()\n"
    text = compiled(kernel=group + "each[8, 4](x, out, t, n)\npl.store(x, t, [0, 0])").source.text
    lines = [line.strip() for line in text.splitlines()]

    guard = lines.index("#if defined(__DAV_VEC__)")
    header = (
        "__simt_vf__ __launch_bounds__(64) inline void t_simt_each(__ubuf__ float* v_tile_pointer, __gm__ float* v_x) {"
    )
    at = lines.index("cce::async_invoke<t_simt_each>(cce::dim3{8, 4, 1}, v_tile_pointer, v_x);")
    assert guard < lines.index(header) < at
    assert lines[at - 1].startswith("get_buf(PIPE_V, 5") and lines[at + 1].startswith("rls_buf(PIPE_V, 5")


def test_an_atomic_whose_result_is_unused_leaves_no_variable(compiled):
    assert "(void)atomicAdd(v_out, 1);" in compiled("simt.atomic_add(out[0], 1)").source.text


def test_the_vendors_library_is_included_only_where_it_is_called(compiled):
    assert "simt_api" not in compiled("x[0, i] = simt.exp(x[0, i])").source.text
    assert "#include <simt_api/math_functions.h>" in compiled("x[0, i] = simt.erf(x[0, i])").source.text
