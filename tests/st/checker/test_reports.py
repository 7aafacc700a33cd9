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


def outcome(action, *args, **kwargs):
    """The kinds that it warns of, and those that it raises."""
    errors = ()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", KernelWarning)
        try:
            action(*args, **kwargs)
        except PyptoProError as failure:
            errors = failure.diagnostics
    return {warning.message.diagnostic.kind for warning in caught}, {error.kind for error in errors}


@pytest.mark.parametrize(
    ("mode", "allowed", "warned", "raised"),
    [
        ("fast", "", {"outside-tensor"}, {"outside-tensor"}),
        ("", "", {"outside-tensor"}, {"outside-tensor", "undefined-data"}),
        ("strict", "", set(), {"outside-tensor", "undefined-data"}),
        ("quick", "", set(), {"bad-environment"}),
        ("", "outside-tensor", {"outside-tensor"}, {"undefined-data"}),
        ("", "race, undefined-data,outside-tensor", {"outside-tensor", "undefined-data"}, set()),
        ("strict", "undefined-data", {"undefined-data"}, {"outside-tensor"}),
        ("", "all", {"outside-tensor", "undefined-data"}, set()),
    ],
)
def test_the_mode_and_the_allowed_kinds_decide_what_raises(run, monkeypatch, mode, allowed, warned, raised):
    monkeypatch.setenv("PYPTO_PRO_MODE", mode)
    monkeypatch.setenv("PYPTO_PRO_ALLOW", allowed)

    assert outcome(run, rows=4) == (warned, raised)


@pytest.mark.parametrize(("allowed", "help"), [("races", "did you mean race?"), ("all,deadlock", "A fault cannot")])
def test_a_kind_that_cannot_be_allowed_is_refused_though_nothing_is_found(kernel_from, monkeypatch, allowed, help):
    kernel = kernel_from(PROGRAM.format(load="", kernel="", call="", store=""))
    kernel(np.ones((3, 64), np.float32), 0)
    monkeypatch.setenv("PYPTO_PRO_ALLOW", allowed)

    found = error_of(kernel, np.ones((3, 64), np.float32), 0)

    assert found.kind == "bad-environment"
    assert help in found.help


def test_the_help_of_a_mistake_names_both_ways_to_let_it_pass(run):
    found = error_of(run)

    assert "# pypto: ignore[undefined-data]" in found.help
    assert "PYPTO_PRO_ALLOW=undefined-data" in found.help


def test_a_mistake_of_compile_time_raises_at_every_launch(kernel_from, monkeypatch):
    program = """
import pypto_pro.language as pl

@pl.jit
def kernel(out: pl.Tensor[[1], pl.DT_INT32]):
    with pl.section_vector():
        out[0] = 2**32 + 1
"""
    monkeypatch.delenv("PYPTO_PRO_MODE")
    kernel, out = kernel_from(program), np.zeros(1, np.int32)

    assert [outcome(kernel, out) for _ in range(2)] == [(set(), {"wrapped-constant"})] * 2
    assert out[0] == 0
    assert [found.severity for found in warnings_of(kernel, out)] == ["error"]
    assert out[0] == 1
    assert outcome(kernel, out) == (set(), {"wrapped-constant"})


@pytest.mark.parametrize("place", ["load", "kernel", "call", "store"])
def test_a_comment_silences_only_the_kinds_that_it_names(run, place):
    found = warnings_of(run, rows=4, **{place: "pypto: ignore[race, undefined-data]"})

    assert {each.kind for each in found} == {"outside-tensor"}


def test_a_comment_on_a_line_makes_an_error_of_what_the_kernel_ignores(run, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_MODE", "checked")

    found = error_of(run, kernel="pypto: ignore[undefined-data]", store="pypto: error[undefined-data]")

    assert (found.kind, found.severity) == ("undefined-data", "error")


def test_a_finding_does_not_depend_on_where_the_host_has_put_the_tensor(kernel_from):
    program = """
import pypto_pro.language as pl

@pl.jit
def kernel(out: pl.Tensor[[1, 64], pl.DT_FP32]):
    row = pl.make_tile(pl.TileType(shape=[1, 64], dtype=pl.DT_FP32))
    with pl.section_vector():
        pl.expands(row, pl.get_block_idx())
        pl.store(out, row, [0, 0])
"""
    kernel, memory = kernel_from(program), bytearray(4096 + 256)

    for start in range(0, 4096, 128):  # so that a page of the host's ends inside the tensor
        [found] = warnings_of(kernel[2], np.ndarray((1, 64), np.float32, memory, start))
        assert "writes bytes 0 to 255 of `out`" in found.message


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
