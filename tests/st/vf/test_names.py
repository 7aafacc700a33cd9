"""What the names in a vector function decide, and what they must not."""

import runpy

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.support import assert_same, compile_vf, error_of, run_vf, warnings_of

X = np.arange(256, dtype=np.float32)


@pl.vector_function
def add_one(src, dst):
    lanes = vf.create_mask()
    for _ in pl.range(2):
        value = vf.load_align(src, 64, post_update=True)
        vf.store_align(dst, vf.adds(value, 1.0, lanes), lanes, 64, post_update=True)


@pl.vector_function
def add_one_within(tile):
    add_one(tile, tile)


@pl.vector_function
def add_one_at_address(tile):
    add_one(tile + 64 + -64, tile + 64 + -64)


def add_one_in_place(tile):
    add_one(tile, tile)


@pytest.mark.parametrize("function", [add_one_in_place, add_one_within, add_one_at_address])
def test_each_argument_has_a_cursor_of_its_own(function):
    assert_same(run_vf(function, out=X.copy()), X + (X < 128))


def test_each_tile_of_a_list_has_a_cursor_of_its_own():
    @pl.vector_function
    def add_up(sources, dst):
        lanes = vf.create_mask(dtype=pl.DT_INT32)
        for _ in pl.range(4):
            a, b = [vf.load_align(source, 64, post_update=True) for source in sources]
            vf.store_align(dst, vf.add(a, b, lanes), lanes, 64, post_update=True)

    def double(src, dst):
        add_up([src, src], dst)

    assert_same(run_vf(double, X.astype(np.int32)), 2 * X)


@pytest.mark.parametrize(
    ("first", "second"), [(pl.DT_INT32, pl.DT_FP32), (pl.DT_FP16, pl.DT_INT16), (pl.DT_INT32, pl.DT_UINT32)]
)
def test_a_name_that_holds_another_dtype_cannot_be_loaded_without_saying_which_is_meant(first, second):
    @pl.vector_function
    def load(a, b, dtype):
        value = vf.load_align(a, 0)
        value = vf.load_align(b, 0, dtype=dtype)
        vf.store_align(b, value, vf.create_mask(dtype=second))

    assert error_of(compile_vf, load, first, second, args=[None]).kind == "register-dtype"
    assert not warnings_of(compile_vf, load, first, second, args=[second])


def test_a_float_cannot_fill_a_name_that_holds_integers():
    @pl.vector_function
    def fill(ints, floats):
        value = vf.load_align(ints, 0)
        value = vf.full(1.0)
        vf.store_align(floats, value, vf.create_mask())

    assert error_of(compile_vf, fill, pl.DT_INT32, pl.DT_FP32).kind == "register-dtype"


def test_upsampled_loads_give_registers_wherever_the_mask_is_made():
    @pl.vector_function
    def interleave(src, dst):
        even = vf.load_align(src, 0, dist=pl.LoadDist.US)
        odd = vf.load_align(src, 128, dist=pl.LoadDist.US)
        every = vf.create_mask(dtype=pl.DT_FP16)
        vf.store_align(dst, even, odd, every)

    x = X.astype(np.float16)

    assert_same(run_vf(interleave, x), np.stack([x[:64].repeat(2), x[128:192].repeat(2)], axis=1).ravel())


@pl.vector_function
def store_under(dst, value, lanes):
    vf.store_align(dst, value, lanes)


def test_a_downsampled_load_gives_a_mask_if_that_is_how_it_is_used():
    @pl.vector_function
    def fill(bits, dst):
        INTLV = vf.load_align(bits, 0, dist=pl.LoadDist.DS)
        store_under(dst, vf.full(7, dtype=pl.DT_UINT8), INTLV)

    bits = np.random.default_rng(0).integers(0, 256, 512, dtype=np.uint8)

    out = run_vf(fill, bits, out=np.zeros(256, np.uint8))

    assert_same(out, 7 * np.unpackbits(bits[:64], bitorder="little")[::2])


@pytest.mark.parametrize(("wide", "narrow"), [(pl.DT_FP32, pl.DT_FP16), (pl.DT_INT32, pl.DT_INT16)])
def test_a_narrowed_register_is_packed_by_its_old_width(wide, narrow):
    @pl.vector_function
    def convert(src, dst, dist):
        every = vf.create_mask()
        vf.store_align(dst, vf.astype(vf.load_align(src, 0), every, dtype=narrow), every, dist=dist)

    found = warnings_of(compile_vf, convert, wide, narrow, args=[pl.StoreDist.PACK])

    assert any(each.kind == "register-dtype" and "PACK_B32" in each.help for each in found)
    assert not warnings_of(compile_vf, convert, wide, narrow, args=[pl.StoreDist.PACK_B32])


def test_unpacking_lists_of_registers_copies_none():
    @pl.vector_function
    def add(src, dst):
        every = vf.create_mask()
        a, b = [[vf.load_align(src, start + at) for at in (0, 64)] for start in (0, 128)]
        [vf.store_align(dst, vf.add(u, v, every), every, at) for u, v, at in zip(a, b, (0, 64), strict=True)]

    assert "vmov(" not in compile_vf(add, pl.DT_FP32, pl.DT_FP32).source.text
    assert_same(run_vf(add, X)[:128], X[:128] + X[128:])


def test_accumulators_count_as_registers_in_use(tmp_path):
    lines = [f"a{n} = vf.full(0.0)" for n in range(41)]
    lines += [f"a{n} = vf.axpy(x, 2.0, m); vf.store_align(t, a{n}, m)" for n in range(41)]
    header = "import pypto_pro.language as pl\n@pl.vector_function\ndef f(t):\n"
    body = ["m = vf.create_mask()", "x = vf.load_align(t, 0)", *lines]
    path = tmp_path / "accumulators.py"
    path.write_text(header + "".join(f"    {line}\n" for line in body))

    found = warnings_of(compile_vf, runpy.run_path(str(path))["f"], pl.DT_FP32)

    assert [each.kind for each in found] == ["register-pressure"]
