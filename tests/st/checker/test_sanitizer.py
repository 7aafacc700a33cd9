"""`jit(sanitizer=True)`: upstream's exception, and the rules that only it adds."""

import pickle

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro._errors import KernelWarning, PyptoProError
from pypto_pro.runtime.sanitizer_replay import SanitizerReplayError
from tests.support import cpu_only, warnings_of

pytestmark = cpu_only
SQUARE = pl.TileType([8, 8], pl.DT_FP32)
MTE2 = pl.PipeType.MTE2


def kernel_of(body, sanitizer=True):
    @pl.jit(sanitizer=sanitizer)
    def kernel(x: pl.Tensor[[2, 8, 16], pl.DT_FP32], n: pl.DT_INT64):
        with pl.section_vector():
            body(x, pl.make_tile(SQUARE, addr=0), n)

    return kernel


def run(body, n, sanitizer=True):
    kernel_of(body, sanitizer)(np.zeros((2, 8, 16), np.float32), n)


@pytest.fixture(autouse=True)
def default_mode(monkeypatch):
    monkeypatch.delenv("PYPTO_PRO_MODE", raising=False)


def unused_load(x, tile, n):
    pl.load(tile, x, [0, 0, n])


def load_past_the_end(x, tile, n):
    pl.load(tile, x, [1, n, 0])


def store(x, tile, n):
    pl.expands(tile, 1.0)
    pl.system.bar_all()
    pl.store(x, tile, [0, n, 0])


def view(x, tile, n):
    pl.make_tensor(x, [n, 16])


def move(x, tile, n):
    pl.expands(tile, 1.0)
    pl.move(pl.make_tile(SQUARE), tile, offset=[n, 0])


def valid_shape(x, tile, n):
    pl.set_validshape(tile, [n, 8])
    pl.expands(tile, 1.0)


def unpaired_lock(x, tile, n):
    if n:
        pl.system.mutex_lock(pipe=MTE2, mutex_id=6)


def early_unlock(x, tile, n):
    if n:
        pl.system.mutex_unlock(pipe=MTE2, mutex_id=6)


@pytest.mark.parametrize(
    ("body", "good", "bad", "kind"),
    [
        (unused_load, 8, 9, "GM_OUT_OF_BOUNDS"),
        (load_past_the_end, 0, 1, "GM_OUT_OF_BOUNDS"),
        (store, 0, 1, "GM_OUT_OF_BOUNDS"),
        (view, 16, 17, "GM_OUT_OF_BOUNDS"),
        (move, 0, 1, "TILE_OUT_OF_BOUNDS"),
        (valid_shape, 8, 9, "TILE_OUT_OF_BOUNDS"),
        (unpaired_lock, 0, 1, "UNPAIRED_MUTEX_LOCK"),
        (early_unlock, 0, 1, "MUTEX_UNLOCK_BEFORE_LOCK"),
    ],
)
def test_one_step_too_far_raises_under_upstreams_name(body, good, bad, kind):
    run(body, good)
    with pytest.raises(SanitizerReplayError) as caught:
        run(body, bad)

    finding, *others = caught.value.findings
    assert finding.location not in [other.location for other in others]
    assert (finding.kind, finding.location.rpartition(":")[0]) == (kind, __file__)
    assert str(finding).startswith(kind)
    assert kind in caught.value.detail


def overlap(x, tile, n):
    pl.make_tile(SQUARE, addr=128)


def constant_valid_shape(x, tile, n):
    pl.set_validshape(tile, [9, 8])


def constant_element(x, tile, n):
    pl.getval(tile, 64)


@pytest.mark.parametrize(
    ("body", "kind"),
    [(overlap, "TILE_OVERLAP"), (constant_valid_shape, "TILE_OUT_OF_BOUNDS"), (constant_element, "TILE_OUT_OF_BOUNDS")],
)
def test_what_the_compiler_finds_raises_the_same(body, kind):
    with pytest.raises(SanitizerReplayError) as caught:
        run(body, 0)

    copy = pickle.loads(pickle.dumps(caught.value))
    assert [finding.kind for finding in copy.findings] == [kind]
    assert str(copy) == str(caught.value)


def test_without_the_option_an_unused_overrun_is_silent():
    assert warnings_of(run, unused_load, 9, sanitizer=False) == []


def test_a_finding_can_be_allowed_or_collected(monkeypatch):
    assert [found.kind for found in warnings_of(run, unused_load, 9)] == ["outside-tensor"]
    monkeypatch.setenv("PYPTO_PRO_ALLOW", "outside-tensor")
    with pytest.warns(KernelWarning, match="do not fit axis 2"):
        run(unused_load, 9)


def test_other_mistakes_still_raise_as_themselves():
    def undefined(x, tile, n):
        pl.store(x, tile, [0, 0, 0])

    with pytest.raises(PyptoProError, match="undefined-data") as caught:
        run(undefined, 0)

    assert not isinstance(caught.value, SanitizerReplayError)
