"""Mistakes on the cube that only a run can find."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.cube import (
    ACC,
    LEFT,
    MAT,
    RIGHT,
    VEC,
    exact_product,
    loaded,
    moved,
    operands,
    product,
    run,
    tile,
    whole_numbers,
)
from tests.support import cpu_only, error_of, warnings_of

pytestmark = cpu_only
ATTENTION = (Path(__file__).parents[3] / "examples" / "flash_attention.py").read_text()
WAITS = [found.span() for found in re.finditer(r"pl\.system\.wait_cross_core\(.*\)", ATTENTION)]


def matrices():
    return whole_numbers((20, 40), np.float16), whole_numbers((40, 24), np.float16), np.zeros((20, 24), np.float32)


@pytest.mark.parametrize("culprit", [LEFT, RIGHT, ACC])
def test_a_partial_tile_without_compact_gives_wrong_numbers_and_is_named(culprit):
    a, b, c = matrices()

    def body(a, b, c):
        with pl.section_cube():
            acc = tile([64, 64], pl.DT_FP32, ACC, [20, 24], compact=int(culprit != ACC))
            left = moved(loaded(a, [64, 64]), LEFT, int(culprit != LEFT))
            pl.matmul(acc, left, moved(loaded(b, [64, 64]), RIGHT, int(culprit != RIGHT)))
            pl.store(c, acc, [0, 0])

    report = warnings_of(run, body, a, b, c)[0]

    assert report.kind == "compact-mismatch"
    assert "compact=1" in report.help
    assert ("pl.store" if culprit is ACC else "pl.matmul") in report.span.text
    assert not np.array_equal(c, exact_product(a, b))


def test_a_packed_nz_tile_without_compact_is_reported_when_it_is_inserted():
    def body(a):
        with pl.section_vector():
            pl.insert(tile([64, 64], pl.DT_FP16, MAT), moved(loaded(a, [64, 64], VEC), VEC, None, pl.NZ), [0, 0])

    assert [report.kind for report in warnings_of(run, body, matrices()[0])] == ["compact-mismatch"]


def test_garbage_in_an_operand_spoils_the_result():
    def body(a, b, c):
        with pl.section_cube():
            acc, left, right = operands(a, b)
            pl.set_validshape(left, [20, 48])  # the right operand has 40 rows
            pl.matmul(acc, left, right)
            pl.store(c, acc, [0, 0])

    assert [report.kind for report in warnings_of(run, body, *matrices())] == ["undefined-data"]


def test_a_matmul_of_no_depth_leaves_a_stale_result():
    def body(a, b, c):
        with pl.section_cube():
            acc, left, right = operands(a, b)
            pl.matmul(acc, left, right)
            pl.set_validshape(left, [20, 0])
            pl.matmul_acc(acc, acc, left, right)
            pl.matmul(acc, left, right)
            pl.store(c, acc, [0, 0])

    (report,) = warnings_of(run, body, *matrices())

    assert (report.kind, report.span.text.strip()) == ("shape-mismatch", "pl.matmul(acc, left, right)")


def test_an_accumulator_too_narrow_for_a_narrowed_operand_is_reported():
    def body(a, b):
        with pl.section_cube():
            _, left, right = operands(a, b)
            pl.matmul(tile([64, 16], pl.DT_FP32, ACC), left, right)

    found = error_of(run, body, *matrices()[:2])

    assert (found.kind, "[20, 24] elements of its Acc tile" in found.message) == ("small-operand", True)


def test_rows_that_are_not_whole_lines_cannot_be_inserted_into_l1():
    def body(a):
        with pl.section_vector():
            pl.insert(tile([1, 64], pl.DT_FP16, MAT, layout=pl.ND), loaded(a, [1, 64], VEC), [0, 0])

    assert "rows of 80 valid bytes" in error_of(run, body, whole_numbers((1, 40), np.float16)).message


def test_a_phased_store_hangs_without_a_final_matmul():
    def body(a, b, c):
        with pl.section_cube():
            pl.store(c, product(a, b, pl.AccPhase.Partial), [0, 0], phase=pl.STPhase.Final)

    report = error_of(run, body, *matrices())

    assert (report.kind, "pl.store" in report.span.text) == ("deadlock", True)


def test_a_phased_matmul_hangs_after_only_partial_stores():
    def body(a, b, c):
        with pl.section_cube():
            acc, left, right = operands(a, b)
            for _ in pl.range(2):
                pl.matmul(acc, left, right, phase=pl.AccPhase.Final)
                pl.store(c, acc, [0, 0], phase=pl.STPhase.Partial)

    report = error_of(run, body, *matrices())

    assert (report.kind, "pl.matmul" in report.span.text) == ("deadlock", True)


def test_a_phase_on_the_matmul_alone_is_a_race_and_leaves_the_flag_set():
    def body(a, b, c):
        with pl.section_cube():
            pl.store(c, product(a, b, pl.AccPhase.Final), [0, 0])

    assert [report.kind for report in warnings_of(run, body, *matrices())] == ["race", "unbalanced-phase"]


@pytest.mark.parametrize(("turns", "expected"), [(1, []), (2, ["unbalanced-phase"])])
def test_a_result_that_is_stored_in_part_matters_only_to_the_next_matmul(turns, expected):
    def body(a, b, c):
        with pl.section_cube():
            acc, left, right = operands(a, b)
            pl.set_validshape(acc, [20, 16])
            for _ in pl.range(turns):
                pl.matmul(acc, left, right, phase=pl.AccPhase.Final)
                pl.store(c, acc, [0, 0], phase=pl.STPhase.Final)

    assert [report.kind for report in warnings_of(run, body, *matrices())] == expected


def test_a_second_accumulator_is_never_read():
    def body(a, b):
        with pl.section_cube():
            acc, left, right = operands(a, b)
            pl.matmul_acc(acc, product(a, b), left, right)

    assert [report.kind for report in warnings_of(run, body, *matrices()[:2])] == ["two-accumulators"]


def test_run_time_offsets_and_strides_that_the_chip_ignores_are_reported():
    def body(a):
        with pl.section_cube():
            pl.set_stride(a, [40, 2])
            pl.move(tile([16, 16], pl.DT_FP16, LEFT), loaded(a, [32, 64]), [pl.get_block_idx() + 3, 0])

    kinds = [report.kind for report in warnings_of(run, body, matrices()[0])]

    assert kinds == ["ignored-stride", "misaligned-offset"]


@pytest.mark.parametrize("index", range(3))
def test_attention_needs_each_of_its_cross_core_waits(index, tmp_path, device):
    import torch

    assert len(WAITS) == 3
    start, end = WAITS[index]
    script = tmp_path / "attention.py"
    script.write_text(ATTENTION[:start] + "pass" + ATTENTION[end:])
    q = torch.ones(1, 128, 128, dtype=torch.float16, device=device)

    reports = warnings_of(runpy.run_path(str(script))["attention"], q, q, q, blocks=1)

    assert any(report.kind == "race" and "wait_cross_core" in report.help for report in reports)
