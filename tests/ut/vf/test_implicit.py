"""What the compiler makes for itself is shared and cleaned up. What an author writes stays."""

import pytest

import pypto_pro.language as pl
from pypto_pro import ir
from pypto_pro.analysis.instructions import instructions
from pypto_pro.ops.vf.masks import full_mask
from pypto_pro.schema import implicit, vector_macro
from pypto_pro.staging.values import Reg
from tests.support import compile_vf, warnings_of

vf = pl.Vf


@vector_macro()
def _with_unused_work(src: Reg) -> Reg:
    with implicit():
        vf.exp(src, full_mask(src.dtype))
    return src


def placed_instructions(function, dtype=pl.DT_FP32):
    """The names of the instructions outside any loop, and of those inside one."""
    body = compile_vf(function, dtype).ir.functions[0].body
    (scope,) = [statement for statement in ir.walk(body) if isinstance(statement, ir.VectorScope)]
    outside = [name for statement in scope.body for name in instructions(statement)]
    loops = [statement for statement in scope.body if isinstance(statement, ir.For)]
    return outside, [name for statement in ir.walk(loops) for name in instructions(statement)]


def test_the_constants_of_two_divisions_in_a_loop_are_made_once_before_it():
    @pl.vector_function
    def divide(tile):
        every = vf.create_mask()
        for i in pl.range(2):
            x = vf.load_align(tile, i * 64)
            x = vf.div(vf.div(x, x, every, precision=True), x, every, precision=True)
            vf.store_align(tile, x, every, i * 64)

    outside, inside = placed_instructions(divide)

    assert outside == ["pset_b32", "vbr", "vbr"]
    assert "vbr" not in inside


def test_what_the_author_wrote_is_neither_merged_nor_moved_nor_dropped():
    @pl.vector_function
    def wasteful(tile):
        for _ in pl.range(2):
            first = vf.create_mask()
            second = vf.create_mask()
            _power = vf.exp(vf.load_align(tile, 0), first)
            _logarithm = vf.log2(vf.full(2.0), second)

    assert placed_instructions(wasteful) == ([], ["pset_b32", "pset_b32", "vlds", "vexp", "vbr", "vln", "vmuls"])


def test_the_compilers_own_work_is_dropped_if_nothing_uses_it():
    @pl.vector_function
    def load(tile):
        _loaded = _with_unused_work(vf.load_align(tile, 0))

    assert placed_instructions(load) == (["vlds"], [])


def test_a_scalar_is_broadcast_outside_the_loop_only_if_the_loop_leaves_it_alone():
    @pl.vector_function
    def subtract(tile):
        every = vf.create_mask(dtype=pl.DT_INT32)
        x = vf.load_align(tile, 0)
        for i in pl.range(2):
            x = vf.subs(x, tile.valid_shape[1], every)
            x = vf.subs(x, i, every)
        vf.store_align(tile, x, every)

    assert placed_instructions(subtract, pl.DT_INT32) == (["pset_b32", "vlds", "vbr", "vsts"], ["vsub", "vbr", "vsub"])


@pytest.mark.parametrize(("held", "is_hoisted"), [(3, True), (7, False)])
def test_a_mask_stays_in_its_loop_if_no_register_is_free_for_the_whole_of_it(held, is_hoisted):
    @pl.vector_function
    def crowded(tile):
        masks = [vf.update_mask(n + 1) for n in range(held)]
        for _ in pl.range(2):
            x = vf.full(vf.load_align(tile, 0))
            x = vf.abs(x, vf.gt(x, 0.0, masks[0]))
            [vf.store_align(tile, x, mask) for mask in masks]

    outside, inside = placed_instructions(crowded)

    assert ("pset_b32" in outside, "pset_b32" in inside) == (is_hoisted, not is_hoisted)
    assert warnings_of(compile_vf, crowded, pl.DT_FP32) == []


@pytest.mark.parametrize(("dtype", "precision"), [(pl.DT_FP32, True), (pl.DT_INT64, None)])
@pytest.mark.parametrize(("held", "expected"), [(12, []), (29, ["register-pressure"])])
def test_the_scratch_registers_of_a_sequence_count_toward_the_pressure(dtype, precision, held, expected):
    @pl.vector_function
    def crowded(tile):
        every = vf.create_mask(dtype=dtype)
        registers = [vf.load_align(tile, 0) for _ in range(held)]
        vf.store_align(tile, vf.div(registers[0], registers[1], every, precision=precision), every)
        [vf.store_align(tile, register, every) for register in registers]

    assert [found.kind for found in warnings_of(compile_vf, crowded, dtype)] == expected


def test_more_sequences_declare_no_more_masks():
    def declarations(count):
        @pl.vector_function
        def divide(tile):
            every = vf.create_mask()
            x = vf.load_align(tile, 0)
            [vf.store_align(tile, vf.div(x, x, every, precision=True), every) for _ in range(count)]

        return compile_vf(divide, pl.DT_FP32).source.text.count("MaskReg ")

    assert declarations(6) == declarations(2)
