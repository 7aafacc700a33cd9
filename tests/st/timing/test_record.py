"""`timing.record`, and what it leaves alone."""

import copy
import gc
import itertools
import threading

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro import timing
from pypto_pro.runtime.platform import get_platform_info
from pypto_pro.timing import recording
from tests.st.timing.kernels import Matrix, estimate_of, scaling, tiles
from tests.support import cpu_only, error_of, warnings_of

pytestmark = cpu_only

scale = scaling(256, 2)


def arrays():
    return np.arange(32 * 256, dtype=np.float32).reshape(32, 256), np.zeros((32, 256), np.float32)


def test_each_launch_gives_its_results_and_an_estimate():
    x, out = arrays()

    with timing.record() as launches:
        scale[None, 2](x, out)
        scale[None, 4](x, out)
    scale[None, 8](x, out.copy())

    np.testing.assert_array_equal(out, 2 * x)
    assert [(launch.kernel, launch.blocks) for launch in launches] == [("scale", 2), ("scale", 4)]
    assert launches[0].bytes == {"GM->UB": x.nbytes, "UB->GM": x.nbytes}
    assert launches[0].microseconds == launches[0].cycles / 1650
    assert next(iter(launches[0].lines)).text.startswith("pl.load(")


def test_the_estimate_is_the_same_in_each_mode_and_for_other_arrays(monkeypatch):
    estimates = []
    for mode in ("fast", "checked", "strict"):
        monkeypatch.setenv("PYPTO_PRO_MODE", mode)
        estimates.append(estimate_of(scale, *arrays(), blocks=4))

    assert estimates[0] == estimates[1] == estimates[2]


def test_the_estimate_is_the_same_on_any_number_of_the_hosts_threads(monkeypatch):
    x, out = np.ones((2, 1024, 256), np.float32)
    estimates = []
    for threads in ("1", "3"):
        monkeypatch.setenv("PYPTO_PRO_THREADS", threads)
        estimates.append(estimate_of(scale, x, out, blocks=100))

    assert estimates[0] == estimates[1]
    assert estimates[0].bytes["GM->UB"] == x.nbytes


def test_findings_are_the_same_as_without_it():
    @pl.jit
    def racing(x: Matrix, out: Matrix):
        with pl.section_vector():
            tile = tiles([1, 256]).next()
            pl.load(tile, x, [pl.get_block_idx(), 0])
            pl.store(out, tile, [0, 0])

    plain = warnings_of(racing[None, 2], *arrays())
    with timing.record() as launches:
        recorded = warnings_of(racing[None, 2], *arrays())
        raised = error_of(racing[None, 2], *arrays())

    assert recorded == plain != []
    assert raised.kind == plain[0].kind
    assert len(launches) == 1


def test_a_launch_has_the_cores_of_the_chip():
    with timing.record("950PR_9589") as launches:
        cores = get_platform_info().vector_core_num
        scale(*arrays())

    assert cores == launches[0].blocks == 64
    assert get_platform_info().vector_core_num == 56


def test_the_timeline_is_bounded_and_its_intervals_add_up_to_the_busy_time():
    whole = estimate_of(scale, *arrays())
    part = estimate_of(scale, *arrays(), timeline=10)

    loads = [interval for interval in whole.timeline if interval.pipe == "MTE2"]
    assert len(loads) == 32
    assert all(earlier.end <= later.start for earlier, later in itertools.pairwise(loads))
    assert sum(load.end - load.start for load in loads) == pytest.approx(whole.busy["MTE2"], abs=32)
    assert (len(part.timeline), part.omitted_intervals) == (10, len(whole.timeline) - 10)


def test_an_estimate_can_be_read_and_copied_after_later_launches():
    x, out = arrays()
    first = estimate_of(scale, x, out)
    for rows in (8, 16):
        estimate_of(scale, x[:rows], out[:rows])
    gc.collect()

    copied = copy.copy(first)
    del first
    gc.collect()

    assert copied.bytes == {"GM->UB": x.nbytes, "UB->GM": x.nbytes}
    assert sum(interval.name == "TLOAD" for interval in copied.timeline) == 32
    assert not hasattr(copied, "speed")


def test_only_the_innermost_block_records():
    with timing.record() as outer, timing.record() as inner:
        scale[None, 1](*arrays())

    assert (len(outer), len(inner)) == (0, 1)


@pytest.mark.parametrize(("all_threads", "count"), [(False, 0), (True, 1)])
def test_other_threads_are_recorded_on_request(all_threads, count):
    given = []
    with timing.record(all_threads=all_threads, on_estimate=given.append) as launches:
        thread = threading.Thread(target=scale[None, 1], args=arrays())
        thread.start()
        thread.join()

    assert (len(given), launches) == (count, [])


@pytest.mark.parametrize("options", [{"chip": "910B"}, {"l2": "hot"}, {"timeline": -1}])
def test_a_wrong_option_is_refused_on_the_callers_line(options):
    def enter():
        with timing.record(**options):
            pass

    found = error_of(enter)

    assert (found.kind, found.span.file) == ("bad-option", __file__)


def test_the_spinning_of_a_thread_that_waits_for_the_grid_is_not_timed():
    @pl.jit(mode="simt", max_threads=32)
    def meet(n: pl.DT_INT32):
        pl.simt.this_grid().sync()

    with timing.record() as launches:
        meet[32, 32](0)

    # On the host, the first block polls 256 times for each of the others.
    assert launches[0].busy["V"] < 2000


def test_the_roofline_has_a_cores_rates_from_the_estimators_table():
    roofline = estimate_of(scale, *arrays()).roofline

    assert (roofline.peak_core_load_bytes, roofline.peak_core_store_bytes) == (100, 80)


def test_a_launch_of_too_many_instructions_runs_and_is_then_refused(monkeypatch):
    monkeypatch.setattr(recording, "MOST_STEPS", 100)
    x, out = arrays()

    found = error_of(estimate_of, scale, x, out)

    assert found.kind == "too-large"
    np.testing.assert_array_equal(out, 2 * x)
