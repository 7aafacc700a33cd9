from unittest import mock

import ml_dtypes
import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import vf
from pypto_pro.runtime import npu
from pypto_pro.runtime.cpu import CpuLauncher
from tests.support import DTYPES, cpu_only, error_of, kernel_from, run_vf, underlined

pytestmark = cpu_only

X = np.arange(256, dtype=np.float32).reshape(4, 64) / 4


def run(folder, body, before="", n=3):
    kernel_from(folder, body, before)(X, np.zeros(4, np.int64), n)


def numbers(text):
    return [float(word) for word in text.replace("[", " ").replace("]", " ").split()]


SCALARS = """
    for i in pl.range(2):
        print("trip", i, n > i + 2, sep=": ")
    print(f"{n=} {n:03d}|{n:<3}|{x[0, 1]:+.3f} 100%", (n, "a"), x.shape, end="!\\n")
    print()
"""
SCALARS_TEXT = "trip: 0: True\ntrip: 1: False\nn=3 003|3  |+0.250 100% (3, 'a') (4, 64)!\n\n"


def test_scalars_print_as_in_python(tmp_path, capsys):
    run(tmp_path, SCALARS)
    assert capsys.readouterr().out == SCALARS_TEXT


def test_the_devices_printf_gives_the_same_text(tmp_path, capsys):
    with mock.patch.object(CpuLauncher, "_watch", return_value=None):
        run(tmp_path, SCALARS)
    assert capsys.readouterr().out == SCALARS_TEXT


def test_print_and_printf_keep_their_order(tmp_path, capsys):
    run(tmp_path, 'pl.printf("a")\nprint(n, end="")\npl.printf("b")\nprint(x[0, 2])')
    assert capsys.readouterr().out == "a3b0.5\n"


def test_each_block_prints_once_although_threads_are_allowed(capsys, monkeypatch):
    @pl.jit
    def kernel(x: pl.Tensor[[pl.DYNAMIC], pl.DT_FP32]):
        with pl.section_vector():
            print(pl.get_block_idx())

    monkeypatch.setenv("PYPTO_PRO_THREADS", "4")
    kernel[4](np.zeros(1 << 18, np.float32))
    assert capsys.readouterr().out == "0\n1\n2\n3\n"


def test_a_register_and_a_mask_print_their_lanes(capsys):
    @pl.vector_function
    def show(src, dst):
        reg = vf.load_align(src, 0)
        print(reg)
        print(reg > 1.0)
        print(f"{reg:.1f}")

    x = np.linspace(0, 2, 64, dtype=np.float32)
    run_vf(show, x)

    lanes, mask, formatted = capsys.readouterr().out.split("]\n")[:3]
    assert lanes + "]" == str(x)
    assert mask + "]" == str(x > 1)
    assert formatted[1:].split() == [f"{lane:.1f}" for lane in x]


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, np.float16, np.int8, np.uint64])
def test_a_tile_of_any_dtype_prints_its_values(dtype, capsys):
    @pl.vector_function
    def show(src, dst):
        print(src)

    x = (np.arange(32) % 13).astype(dtype)
    assert x.dtype in DTYPES
    run_vf(show, x)
    assert numbers(capsys.readouterr().out) == x.astype(float).tolist()


def test_a_tile_prints_its_valid_part_and_says_what_is_undefined(tmp_path, capsys):
    body = """
        part = pl.make_tile(pl.TileType(shape=[4, 8], dtype=pl.DT_FP32))
        pl.set_validshape(part, [2, 2])
        pl.load(part, x, [1, 0])
        pl.set_validshape(part, [2, n])
        print(part)
    """
    run(tmp_path, body)
    assert capsys.readouterr().out == "[[16.0 16.25 undefined]\n [32.0 32.25 undefined]]\n"


def test_views_of_tensors_and_structs_print(tmp_path, capsys):
    body = """
        point = pl.struct("Point", flag=True, at=[n, 5], weight=0.5)
        print(x[1:3, n:5], point)
    """
    run(tmp_path, body)
    assert capsys.readouterr().out == f"{X[1:3, 3:5]} namespace(flag=True, at=[3, 5], weight=0.5)\n"


@pytest.mark.parametrize("mode", ["strict", "fast"])
def test_boxed_tiles_print_in_logical_order(mode, capsys, monkeypatch):
    @pl.jit
    def kernel(a: pl.Tensor[[13, 32], pl.DT_FP16], b: pl.Tensor[[32, 32], pl.DT_FP16]):
        with pl.section_cube():
            a1 = pl.make_tile(pl.TileType([32, 32], pl.DT_FP16, pl.MemorySpace.Mat))
            b1 = pl.make_tile(pl.TileType([32, 32], pl.DT_FP16, pl.MemorySpace.Mat))
            left = pl.make_tile(pl.TileType([32, 32], pl.DT_FP16, pl.MemorySpace.Left, compact=1))
            right = pl.make_tile(pl.TileType([32, 32], pl.DT_FP16, pl.MemorySpace.Right))
            acc = pl.make_tile(pl.TileType([32, 32], pl.DT_FP32, pl.MemorySpace.Acc, compact=1))
            [pl.set_validshape(tile, [13, 32]) for tile in (a1, left, acc)]
            pl.load(a1, a, [0, 0])
            pl.load(b1, b, [0, 0])
            pl.move(left, a1)
            pl.move(right, b1)
            pl.matmul(acc, left, right)
            print(a1, left, right, acc)

    monkeypatch.setenv("PYPTO_PRO_MODE", mode)
    random = np.random.default_rng(0)
    a, b = (random.integers(-4, 5, (rows, 32)).astype(np.float16) for rows in (13, 32))
    with np.printoptions(threshold=2000):
        kernel(a, b)
    assert numbers(capsys.readouterr().out) == np.concatenate([a, a, b, a @ b]).ravel().tolist()


def test_each_thread_prints(tmp_path, capsys):
    before = """
        @pl.simt.function(max_threads=32)
        def each(x):
            i = pl.simt.linear_thread_idx()
            print(i, x[0, i])
    """
    run(tmp_path, "each[3](x)", before)
    assert capsys.readouterr().out == "0 0.0\n1 0.25\n2 0.5\n"


def test_printing_a_tile_hides_no_race(tmp_path):
    body = "pl.load(tile, x, [0, 0])\nprint(tile)\npl.store(x, tile, [1, 0])"
    kernel = kernel_from(tmp_path, body)
    assert error_of(kernel, X.copy(), np.zeros(4, np.int64), 0).kind == "race"


@pytest.mark.parametrize(
    ("body", "what"),
    [
        ("print(tile)", "print a [1, 64] Vec tile of FP32"),
        ("print(f'{x[0, 0]:.2e}')", "with the format '.2e'"),
        ("print(f'{n!s:5}')", "both !s and a format"),
        ("print(f'{n:x}')", "with the format 'x'"),
        ("with pl.vector_scope():\n    print(n)", "print in a vector function"),
        ("with pl.vector_scope():\n    assert n > 0", "assert in a vector function"),
        ("breakpoint()", "stop at a breakpoint"),
    ],
)
def test_a_build_for_the_device_refuses_what_it_cannot_do(tmp_path, body, what):
    source = kernel_from(tmp_path, body).compile_for().source
    refusal = error_of(npu.build, source)
    assert refusal.kind == "cpu-only"
    assert what in refusal.message
    assert underlined(refusal) in body


def test_a_kernel_without_probes_has_none_in_its_source(tmp_path):
    source = kernel_from(tmp_path, "out[0] = n").compile_for().source
    assert not source.probes
    assert "PYPTO_PROBE" not in source.text


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        ("print(n, file=2)", "bad-call"),
        ("print(n, sep=1)", "wrong-type"),
        ("print(n, end=n)", "not-constant"),
        ("print(f'{x[0, 0]:d}')", "python-error"),
        ("print(f'{n:{n}}')", "unsupported-python"),
    ],
)
def test_a_bad_print_is_refused_on_its_line(tmp_path, call, kind):
    refusal = error_of(kernel_from(tmp_path, call).compile_for)
    assert (refusal.kind, refusal.span.text.strip()) == (kind, call)
