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


def profile_of(work, blocks=1, pieces=8, **constexprs):
    x = np.ones(pieces * SIZE or 8, np.float32)
    profiles = Profiles()
    profiles.kernels.append(walk)
    with timing.record(on_estimate=profiles.add):
        walk[blocks](x, np.zeros_like(x), WORK=work, **constexprs)
    (profile,) = profiles.of([walk])
    return profile


def advice_with(words, profile):
    return [advice for advice in advise(profile) if words in str(advice)]


def assert_only_the_first_is_told(words, faulty, twin, line=None):
    found = advice_with(words, faulty)
    assert found, summary.text(faulty)
    assert line is None or line in found[0].lines[0].text
    assert not advice_with(words, twin), summary.text(twin)
    assert twin.longest.cycles < 0.85 * faulty.longest.cycles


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


def test_a_chain_of_dependent_adds():
    assert_only_the_first_is_told("chain of dependent", profile_of(summing(1)), profile_of(summing(8)), "vf.add(")


def test_short_vector_functions():
    assert_only_the_first_is_told("short vector functions", profile_of(copy_by_registers), profile_of(copy))


def test_a_barrier_in_every_trip():
    assert_only_the_first_is_told("mem_bar", profile_of(copy_with_barriers), profile_of(copy))


def test_a_division_in_every_trip():
    assert_only_the_first_is_told("reciprocal", profile_of(scaling("div")), profile_of(scaling("mul")), "vf.div(")


def test_short_inner_loops():
    assert_only_the_first_is_told("short inner loops", profile_of(nesting(2)), profile_of(nesting(32)))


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

    assert summary.facts(profile)["Bound by"].startswith(bound)
    assert bool(advise(profile)) == bound.startswith("V")
