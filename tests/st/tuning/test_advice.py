"""Each piece of the profile's advice is given for a kernel with the fault, and not for its faster twin."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro import timing
from pypto_pro.language import Vf as vf
from pypto_pro.tools.profile import summary
from pypto_pro.tools.profile.advice import advise
from pypto_pro.tools.profile.kernels import Profiles
from tests.support import cpu_only

pytestmark = cpu_only
Vector = pl.Tensor[[pl.DYNAMIC], pl.DT_FP32]
SIZE = 8192


@pl.jit
def walk(x: Vector, y: Vector, WORK: pl.constexpr, DEPTH: pl.constexpr = 2, UNEVEN: pl.constexpr = False):
    with pl.section_vector():
        share = x.shape[0] // pl.get_block_num()
        start = pl.get_block_idx() * share
        if UNEVEN and pl.get_block_idx() > 0:
            share = SIZE
        for src, dst in pl.stream(x[start : start + share], out=y[start : start + share], size=SIZE, depth=DEPTH):
            WORK(src, dst)


def profile_of_launch(kernel, blocks, *args, **constexprs):
    profiles = Profiles()
    profiles.kernels.append(kernel)
    with timing.record(on_estimate=profiles.add):
        kernel[blocks](*args, **constexprs)
    (profile,) = profiles.of([kernel])
    return profile


def profile_of(work, blocks=1, pieces=8, **constexprs):
    x = np.ones(pieces * SIZE or 8, np.float32)
    return profile_of_launch(walk, blocks, x, np.zeros_like(x), WORK=work, **constexprs)


def advice_with(words, profile):
    return [advice for advice in advise(profile) if words in str(advice)]


def assert_only_the_first_is_told(words, faulty, twin, line=None):
    found = advice_with(words, faulty)
    assert found, summary.text(faulty)
    assert line is None or line in found[0].lines[0].text
    assert not advice_with(words, twin), summary.text(twin)
    assert twin.longest.cycles < 0.85 * faulty.longest.cycles


def test_many_short_blocks_are_told_to_be_fewer_and_are_no_imbalance():
    def double(src, dst):
        pl.add(dst, src, src)

    many, few = (profile_of(double, blocks, pieces=56) for blocks in (56 * 32, 56))

    assert_only_the_first_is_told("launch 56 blocks", many, few)
    assert not advice_with("share the work evenly", many)


@pl.vector_function
def copy(src, dst):
    for i in pl.range(0, SIZE, 64):
        vf.store_align(dst, vf.load_align(src, i), vf.create_mask(), i)


def summing(count):
    @pl.vector_function
    def add_up(src, dst):
        every = vf.create_mask()
        sums = [vf.full(0.0) for _ in range(count)]
        for _ in pl.range(16):
            for i in pl.range(0, SIZE, 64 * count):
                sums = [vf.add(total, vf.load_align(src, i + 64 * n), every) for n, total in enumerate(sums)]
        for i in pl.range(0, SIZE, 64 * count):
            [vf.store_align(dst, total, every, i + 64 * n) for n, total in enumerate(sums)]

    return add_up


def gathering(stride):
    @pl.vector_function
    def columns(src, dst):
        every = vf.create_mask()
        index = vf.muls(vf.arange(0, dtype=pl.DT_INT32), stride, every)
        for i in pl.range(0, SIZE, 64):
            vf.store_align(dst, vf.gather(src, index, every), every, i)

    return columns


@pl.vector_function
def copy_one(src, dst, start):
    vf.store_align(dst, vf.load_align(src, start), vf.create_mask(), start)


def copy_by_registers(src, dst):
    for start in pl.range(0, SIZE, 64):
        copy_one(src, dst, start)


@pl.vector_function
def copy_with_barriers(src, dst):
    for i in pl.range(0, SIZE, 64):
        vf.store_align(dst, vf.load_align(src, i), vf.create_mask(), i)
        vf.mem_bar()


def scaling(operation):
    @pl.vector_function
    def scale(src, dst):
        every, factor = vf.create_mask(), vf.full(1.0)
        for _ in pl.range(16):
            for i in pl.range(0, SIZE, 64):
                loaded = vf.load_align(src, i)
                result = vf.div(loaded, factor, every) if operation == "div" else vf.mul(loaded, factor, every)
                vf.store_align(dst, result, every, i)

    return scale


def nesting(inner):
    @pl.vector_function
    def nest(src, dst):
        every = vf.create_mask()
        for _ in pl.range(16):
            for row in pl.range(0, SIZE, 64 * inner):
                for i in pl.range(0, 64 * inner, 64):
                    vf.store_align(dst, vf.load_align(src, row + i), every, row + i)

    return nest


def test_a_wait_for_the_only_tile():
    faulty, twin = profile_of(scaling("mul"), DEPTH=1), profile_of(scaling("mul"), DEPTH=2)

    assert_only_the_first_is_told("depth=", faulty, twin, line="pl.stream(")
    assert advice_with("for V to finish with x_in: give it depth=2", faulty)


@pl.jit
def double(x: Vector, y: Vector, SIZE: pl.constexpr, DEPTH: pl.constexpr):
    with pl.section_vector():
        for src, dst in pl.stream(x, out=y, size=SIZE, depth=DEPTH):
            pl.add(dst, src, src)


@pytest.mark.parametrize(("words", "size", "depth"), [("give it depth=2", 4096, 1), ("move larger tiles", 256, 4)])
def test_loads_that_are_busy_but_mostly_starting_up(words, size, depth):
    x, y = np.ones(2**19, np.float32), np.zeros(2**19, np.float32)

    faulty = profile_of_launch(double, 1, x, y, SIZE=size, DEPTH=depth)
    twin = profile_of_launch(double, 1, x, y, SIZE=4096, DEPTH=6)

    assert_only_the_first_is_told(words, faulty, twin)
    assert [advice.remedy for advice in advise(twin)] == ["launch more than 1"]


def test_a_chain_of_dependent_adds():
    assert_only_the_first_is_told("chain of dependent", profile_of(summing(1)), profile_of(summing(8)), "vf.add(")


def test_a_bank_conflict():
    assert_only_the_first_is_told("bank conflict", profile_of(gathering(64)), profile_of(gathering(65)), "vf.gather(")


def test_short_vector_functions():
    assert_only_the_first_is_told("short vector functions", profile_of(copy_by_registers), profile_of(copy))


def test_a_barrier_in_every_trip():
    assert_only_the_first_is_told("mem_bar", profile_of(copy_with_barriers), profile_of(copy))


def test_a_division_in_every_trip():
    assert_only_the_first_is_told("reciprocal", profile_of(scaling("div")), profile_of(scaling("mul")), "vf.div(")


def test_short_inner_loops():
    assert_only_the_first_is_told("short inner loops", profile_of(nesting(2)), profile_of(nesting(32)))


def handing_over(depth):
    ids = list(range(2 * depth))

    @pl.pipeline.stage
    def multiply(operands, products):
        left, right, acc = operands
        for _ in pl.range(16):
            pl.matmul(acc, left, right)
        pl.move(products.next(), acc, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)

    @pl.pipeline.stage
    def finish(products):
        product = products.next()
        for _ in pl.range(16):
            pl.abs(product, product)

    @pl.jit(pipeline=pl.pipeline.PipelineConfig(preload=1))
    def kernel(x: pl.Tensor[[32, 32], pl.DT_FP32]):
        products = pl.make_tile_group(type=pl.TileType([16, 32], pl.DT_FP32), fwd_ids=ids[:depth], bwd_ids=ids[depth:])
        with pl.section_cube():
            spaces = pl.MemorySpace.Mat, pl.MemorySpace.Left, pl.MemorySpace.Right, pl.MemorySpace.Acc
            mat, left, right, acc = [pl.make_tile(pl.TileType([32, 32], pl.DT_FP32, space)) for space in spaces]
            pl.load(mat, x, [0, 0])
            pl.move(left, mat)
            pl.move(right, mat)
        for _ in pl.range(32):
            with pl.section_cube():
                multiply((left, right, acc), products)
            with pl.section_vector():
                finish(products)

    return profile_of_launch(kernel, 1, np.ones((32, 32), np.float32))


def test_cube_and_vector_cores_that_take_turns():
    assert_only_the_first_is_told("each waiting for the other", handing_over(1), handing_over(3))


def test_too_few_blocks():
    faulty, twin = (profile_of(scaling("mul"), blocks, pieces=56) for blocks in (4, 56))

    assert_only_the_first_is_told("launch more than", faulty, twin)


def test_one_block_that_has_most_of_the_work():
    faulty = profile_of(scaling("mul"), blocks=8, pieces=72, UNEVEN=True)
    twin = profile_of(scaling("mul"), blocks=8, pieces=16)

    assert_only_the_first_is_told("share the work evenly", faulty, twin)


@pytest.mark.parametrize(
    ("work", "blocks", "pieces", "bound"),
    [
        (copy, 56, 448, "the bandwidth of memory"),
        (copy, 56, 0, "the launch itself"),
        (summing(1), 1, 8, "V (the vector unit)"),
    ],
)
def test_what_bounds_a_launch(work, blocks, pieces, bound):
    profile = profile_of(work, blocks, pieces)

    assert summary.facts(profile)["Bound by"].startswith(bound), summary.text(profile)
    assert bool(advise(profile)) == bound.startswith("V")
