"""What a report says, and the ways to control it."""

import warnings

import numpy as np
import pytest

from pypto_pro._errors import KernelWarning, PyptoProError
from tests.support import cpu_only, error_of, warnings_of

pytestmark = cpu_only
PROGRAM = """
import pypto_pro.language as pl

@pl.vector_function
def add(x, y, total):
    lanes = vf.create_mask(dtype=pl.DT_FP32)
    left = vf.load_align(x, 0)
    right = vf.load_align(y, 0){load}
    vf.store_align(total, vf.add(left, right, lanes), lanes)

@pl.jit
def kernel(a: pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32], rows: pl.DT_INT32):{kernel}
    row = pl.TileType(shape=[1, 64], dtype=pl.DT_FP32)
    loaded = pl.make_tile_group(type=row, addrs=0, mutex_ids=[0]).current()
    forgotten = pl.make_tile_group(type=row, addrs=256, mutex_ids=[1]).current()
    with pl.section_vector():
        for i in pl.range(rows):
            pl.load(loaded, a, [i, 0])
            add(loaded, forgotten, loaded){call}
            pl.store(a, loaded, [i, 0]){store}
"""


@pytest.fixture
def run(kernel_from):
    def run_with(rows=3, **comments):
        ends = {
            place: f"  # {comments[place]}" if place in comments else ""
            for place in ("load", "kernel", "call", "store")
        }
        kernel_from(PROGRAM.format(**ends))(np.ones((3, 64), np.float32), rows)

    return run_with


def test_undefined_data_names_its_origin_and_tile_and_repeats_are_counted(run):
    [found] = warnings_of(run)

    assert (found.kind, found.count) == ("undefined-data", 3)
    assert "pl.store" in found.span.text
    assert [note.span.text.split()[0] for note in found.notes] == ["right", "forgotten"]


@pytest.mark.parametrize(
    ("mode", "warned", "raised"),
    [
        ("fast", {"outside-tensor"}, set()),
        ("", {"outside-tensor", "undefined-data"}, set()),
        ("strict", set(), {"outside-tensor", "undefined-data"}),
        ("quick", set(), {"bad-environment"}),
    ],
)
def test_the_mode_decides_what_warns_and_what_raises(run, monkeypatch, mode, warned, raised):
    monkeypatch.setenv("PYPTO_PRO_MODE", mode)
    errors = ()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", KernelWarning)
        try:
            run(rows=4)
        except PyptoProError as failure:
            errors = failure.diagnostics

    assert {warning.message.diagnostic.kind for warning in caught} == warned
    assert {error.kind for error in errors} == raised


@pytest.mark.parametrize("place", ["load", "kernel", "call", "store"])
def test_a_comment_silences_only_the_kinds_that_it_names(run, place):
    found = warnings_of(run, rows=4, **{place: "pypto: ignore[race, undefined-data]"})

    assert {each.kind for each in found} == {"outside-tensor"}


def test_a_comment_on_a_line_makes_an_error_of_what_the_kernel_ignores(run, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_MODE", "checked")

    found = error_of(run, kernel="pypto: ignore[undefined-data]", store="pypto: error[undefined-data]")

    assert (found.kind, found.severity) == ("undefined-data", "error")


def test_a_race_between_two_tiles_on_the_same_bytes_names_both(kernel_from):
    program = """
import pypto_pro.language as pl

@pl.jit
def kernel(a: pl.Tensor[[2, 64], pl.DT_FP32]):
    row = pl.TileType(shape=[1, 64], dtype=pl.DT_FP32)
    first = pl.make_tile_group(type=row, addrs=0, mutex_ids=[0]).current()
    second = pl.make_tile_group(type=row, addrs=0, mutex_ids=[1]).current()
    with pl.section_vector():
        pl.load(first, a, [0, 0])
        pl.store(a, second, [1, 0])
"""
    [found] = warnings_of(kernel_from(program), np.ones((2, 64), np.float32))

    assert "on pipe MTE3 reads bytes 0 to 255 of UB while pipe MTE2" in found.message
    assert [note.span.line for note in found.notes] == [10, 8, 7]
    assert "mutex id in common" in found.help
    assert "set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.MTE3" in found.help
