"""The scalar unit's cache, which nothing keeps coherent. With `wrong` = 0 each kernel is its own correct twin."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.st.checker.twins import only_finding
from tests.support import cpu_only, warnings_of

pytestmark = cpu_only
BARRIER = "system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)"
Vector = pl.Tensor[[pl.DYNAMIC], pl.DT_FP32]


@pytest.mark.parametrize("scalar_block", [0, 1])
@pytest.mark.parametrize("ending", ["pass", BARRIER], ids=["in turn", "side by side"])
def test_an_element_must_not_share_a_line_with_the_tile_of_another_block(build, scalar_block, ending):
    body = f"""
        x = tile(0, 0)
        if pl.get_block_idx() == {scalar_block}:
            out[0, 0] = 5.0
        else:
            pl.set_validshape(x, [1, 8])
            pl.load(x, a, [1, 0])
            pl.store(out, x, [0, 16 - 8 * wrong])
        {ending}
    """
    found = only_finding(build(2, vector=body))

    assert found.kind == "shared-cache-line" and "5.0" in found.span.text


def test_an_element_written_after_a_tile_has_to_wait_for_it(build):
    body = """
        x = tile(0, 0)
        pl.set_validshape(x, [1, 8])
        pl.load(x, a, [1, 0])
        pl.store(out, x, [0, 0])
        if wrong == 0:
            order(MTE3, pl.PipeType.S)
        out[0, 8] = 5.0
    """
    assert only_finding(build(vector=body)).kind == "shared-cache-line"


def test_a_block_that_repeats_only_some_elements_of_a_line_can_undo_the_others(build):
    body = """
        out[0, 0] = 1.0
        if pl.get_block_idx() == 0 or wrong == 0:
            out[0, 1] = 2.0
    """
    assert only_finding(build(2, vector=body)).kind == "shared-cache-line"


@pytest.mark.parametrize(
    "mistaken",
    [
        "pass",
        "system.dcci(out, [0, 16], cache_line=pl.CacheLine.SINGLE_CACHE_LINE)",
        "system.dcci(out, dst=pl.DcciDst.CACHELINE_UB)",
    ],
    ids=["no dcci", "another line", "another memory"],
)
def test_another_block_sees_an_element_only_once_its_line_is_written_back(build, mistaken):
    body = f"""
        if pl.get_block_idx() == 0:
            out[0, 3] = 42.0
            if wrong == 0:
                system.dcci(out, [0, 15], cache_line=pl.CacheLine.SINGLE_CACHE_LINE)
            else:
                {mistaken}
        {BARRIER}
        if pl.get_block_idx() == 1:
            out[1, 0] = out[0, 3]
    """
    found = only_finding(build(2, vector=body))

    assert found.kind == "missing-dcci" and "42.0" in found.notes[0].span.text


@pytest.mark.parametrize("writer", [0, 1])
def test_a_write_back_after_the_barrier_is_too_late(build, writer):
    body = f"""
        if pl.get_block_idx() == {writer}:
            out[0, 3] = 42.0
            if wrong == 0:
                system.dcci(out)
        {BARRIER}
        system.dcci(out)
        if pl.get_block_idx() != {writer}:
            out[1, 0] = out[0, 3]
    """
    assert only_finding(build(2, vector=body)).kind in ("missing-dcci", "race")


@pytest.mark.parametrize("reader", [0, 1])
def test_a_line_fetched_before_the_barrier_is_stale_after_it(build, reader):
    body = f"""
        x = tile(0, 0)
        if pl.get_block_idx() == {reader}:
            out[1, 0] = out[0, 0]
        else:
            pl.set_validshape(x, [1, 8])
            pl.load(x, a, [1, 0])
            pl.store(out, x, [0, 8])
        {BARRIER}
        if wrong == 0:
            system.dcci(out)
        if pl.get_block_idx() == {reader}:
            out[1, 1] = out[0, 8]
    """
    found = only_finding(build(2, vector=body))

    assert found.kind == "missing-dcci" and "out[0, 0]" in found.notes[0].span.text


def test_a_line_that_is_first_touched_after_the_barrier_needs_no_dcci(build):
    body = f"""
        x = tile(0, 0)
        pl.load(x, a, [1, 0])
        pl.store(out, x, [pl.get_block_idx(), 0])
        {BARRIER}
        out[2 + pl.get_block_idx(), 0] = out[0, 5] + out[1, 5]
        out[2 + pl.get_block_idx(), 1] = out[2 + pl.get_block_idx(), 0]
    """
    assert warnings_of(build(2, vector=body), 0) == []


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_lines_are_counted_from_the_storage_and_not_from_the_argument(library):
    @pl.jit
    def kernel(a: Vector, b: Vector):
        with pl.section_vector():
            if pl.get_block_idx() == 0:
                a[0] = 1.0
            else:
                b[0] = 2.0

    def zeros(count):
        if library == "numpy":
            return np.zeros(count, np.float32)
        import torch

        return torch.zeros(count, device="npu:0")

    def kinds(a, b):
        return [found.kind for found in warnings_of(kernel[2], a, b)]

    both = zeros(32)
    assert kinds(both[:1], both[1:]) == ["shared-cache-line"]
    assert kinds(both[15:], both[16:]) == []
    assert kinds(zeros(1), zeros(1)) == []
