"""The benchmark of published timings: its kernels, its split and its arithmetic."""

import dataclasses
from collections import defaultdict

import pytest

from benchmarks.published import cli, points, report
from benchmarks.published.kernels import BUILDERS, LEFT_OUT
from benchmarks.published.points import Point
from benchmarks.published.report import Result
from tests.published import check
from tests.support import cpu_only

POINTS = points.load()
HELD_OUT = points.held_out(POINTS)
SAMPLE = [
    "vf-gelu-poly-96-u4",
    "vf-adds-8-loops",
    "vf-row-max-4rows",
    "vf-bcast-mid-8vf-reuse",
    "vf-bank-blocks-stride8",
    "tile-add-20x192",
    "tile-merge-4x32x8",
    "load-ub-misaligned",
    "load-ub-shared-staggered",
    "kernel-nd2nz-145",
    "kernel-softmax-2rows",
    "kernel-simt-add-half2",
    "kernel-matmul-gelu-ub",
    "cube-8192-mxfp4",
]


def result(name, value, estimate, series=None, kind="vf", instrument="board", **more):
    return Result(Point(name, kind, series, value, "cycles", instrument, **more), estimate)


def test_each_point_is_rebuilt_or_has_a_reason():
    assert sorted([*BUILDERS, *LEFT_OUT]) == sorted(point.id for point in POINTS)


def test_every_exact_point_of_a_series_is_rebuilt():
    assert not [point.id for point in POINTS if point.series and point.fidelity == "exact" and point.id in LEFT_OUT]


@pytest.mark.parametrize("name", BUILDERS)
def test_a_kernel_compiles_at_its_published_size(name):
    BUILDERS[name](small=False).kernel().compile_for()


@cpu_only
@pytest.mark.parametrize("name", SAMPLE)
def test_a_kernel_agrees_with_numpy(name):
    check(BUILDERS[name](small=True))


def test_a_third_of_the_rebuilt_series_are_held_out_whole():
    sides = defaultdict(set)
    for point in POINTS:
        if point.series and point.id in BUILDERS:
            sides[point.series].add(point.id in HELD_OUT)

    assert all(len(side) == 1 for side in sides.values())
    assert 3 * sum(side == {True} for side in sides.values()) >= len(sides)
    for is_held_out in (False, True):
        rebuilt = [point for point in POINTS if point.id in BUILDERS and (point.id in HELD_OUT) == is_held_out]
        assert {point.kind for point in rebuilt} == set(points.KINDS)


def test_the_split_takes_every_third_name_in_the_order_of_their_hashes():
    # SHA-256 begins 18ac for d, 2e7d for c, 3e23 for b and ca97 for a.
    series = [result(f"{name}{n}", 1, 1, name).point for name in "abcd" for n in (1, 2)]
    alone = result("x", 1, 1, kind="cube").point

    assert points.held_out([*series, alone]) == {"d1", "d2", "a1", "a2", "x"}


def test_the_split_depends_on_no_value_and_no_order():
    assert points.held_out([dataclasses.replace(point, value=1) for point in reversed(POINTS)]) == HELD_OUT


def test_the_summary_gives_errors_by_kind_and_instrument():
    results = [
        result("a", 100, 110),
        result("b", 100, 70, instrument="simulator"),
        result("c", 200, 210, kind="cube"),
        result("sketch", 1, 50, fidelity="outline"),
    ]

    assert list(report.summary(results))[1:-1] == [
        "| Kind: vf | 2 | 20.0% | 30.0% | b |",
        "| Kind: cube | 1 | 5.0% | 5.0% | c |",
        "| Instrument: board | 2 | 7.5% | 10.0% | a |",
        "| Instrument: simulator | 1 | 30.0% | 30.0% | b |",
        "| All | 3 | 15.0% | 30.0% | b |",
    ]


@pytest.mark.parametrize(
    ("second", "is_wrong"),
    [
        (result("b", 121, 99, "s"), True),
        (result("b", 121, 100, "s"), True),
        (result("b", 80, 101, "s", fidelity="outline"), True),
        (result("b", 121, 101, "s"), False),
        (result("b", 119, 99, "s"), False),
        (result("b", 121, 99, "other"), False),
    ],
)
def test_only_a_gap_above_a_fifth_within_a_series_can_be_ranked_wrongly(second, is_wrong):
    assert bool(report.misranked([result("a", 100, 100, "s"), second])) == is_wrong


@pytest.mark.parametrize(
    ("estimates", "missed"),
    [
        ([114, 86, 100, 100], []),
        ([116, 84, 116, 84], ["the mean error is over 15%"]),
        ([100, 100, 100, 59], ["the error is over 40% for p3"]),
    ],
)
def test_each_goal_can_be_missed(estimates, missed):
    results = [result(f"p{n}", 100, estimate) for n, estimate in enumerate(estimates)]

    assert list(report.missed_goals(results)) == missed


@pytest.mark.parametrize(("flags", "factor", "status"), [([], 2, 0), (["--held-out"], 2, 1), (["--held-out"], 1.1, 0)])
def test_the_command_shows_one_side_and_judges_only_the_held_out(monkeypatch, capsys, flags, factor, status):
    monkeypatch.setattr(cli, "estimate", lambda point, program: Result(point, factor * point.value))

    assert cli.main(["--kind", "transfer", *flags]) == status

    printed = capsys.readouterr().out
    for point in POINTS:
        is_shown = point.kind == "transfer" and (point.id in HELD_OUT) == bool(flags)
        assert (f"\n| {point.id} |" in printed) == is_shown
