"""Signal handlers and forks, while a kernel runs on the CPU target."""

import contextlib
import os
import signal
import threading

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import cpu_only, error_of

pytestmark = cpu_only

Longs = pl.Tensor[[pl.DYNAMIC], pl.DT_INT64]
FOR_EVER = 2**62


@pl.jit
def spin(out: Longs, trips: pl.DT_INT64):
    """Its loop calls nothing. It never ends in time if `trips` is FOR_EVER."""
    with pl.section_vector():
        state = 0
        for i in pl.range(trips):
            state = state * 3 + i
        out[pl.get_block_idx() * 8] = state


@pl.jit
def wait_for(flag: Longs, out: Longs):
    """It spends its time in the model, until the host sets the flag. With no limit, that would be a deadlock."""
    with pl.section_vector():
        out[0] = 1
        tries = 0
        while flag[0] == 0 and tries < FOR_EVER:
            tries += 1
        out[0] = 2


def longs(count=8):
    return np.zeros(count, np.int64)


@contextlib.contextmanager
def handling(number, handler):
    """The signal comes from another thread, once the launch has had time to start."""
    previous = signal.signal(number, lambda *_: handler())
    timer = threading.Timer(0.2, os.kill, (os.getpid(), number))
    timer.start()
    try:
        yield
    finally:
        timer.join()
        signal.signal(number, previous)


def time_out():
    raise TimeoutError


@pytest.mark.parametrize(("number", "blocks"), [(signal.SIGALRM, 1), (signal.SIGTERM, 4)])
def test_a_handler_that_raises_stops_the_launch(monkeypatch, number, blocks):
    monkeypatch.setenv("PYPTO_PRO_THREADS", "2")
    out = longs(1 << 16)
    spin(out, 1)

    with handling(number, time_out), pytest.raises(TimeoutError):
        spin[blocks](out, FOR_EVER)

    spin(out, 3)
    assert out[0] == 5


@pytest.mark.parametrize("blocks", [1, 2])
def test_a_launch_that_is_long_enough_to_pause_for_signals_gets_its_result(monkeypatch, blocks):
    monkeypatch.setenv("PYPTO_PRO_THREADS", "2")
    out, trips = longs(1 << 16), 100_000_000

    spin[blocks](out, trips)

    # The recurrence sums to (3^n - 1 - 2n) / 4.
    expected = (pow(3, trips, 2**66) - 1 - 2 * trips) // 4 % 2**64
    assert out.view(np.uint64)[: 8 * blocks : 8].tolist() == [expected] * blocks


@pytest.fixture
def flag(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_MODE", "fast")
    wait_for(longs() + 1, longs())
    return longs()


def test_the_launch_goes_on_after_a_handler_that_returns(flag):
    out = longs()

    with handling(signal.SIGUSR1, lambda: flag.fill(1)):
        wait_for(flag, out)

    assert out[0] == 2


def test_a_handler_that_launches_is_refused_and_does_not_hang():
    out = longs()
    spin(out, 1)

    with handling(signal.SIGUSR1, lambda: spin(out, 1)):
        assert "a signal handler cannot launch" in error_of(spin, out, FOR_EVER).message


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_child_that_is_forked_during_a_launch_can_launch(flag):
    out = longs()
    thread = threading.Thread(target=wait_for, args=(flag, out))
    thread.start()
    threading.Timer(0.3, flag.fill, [1]).start()
    thread.join(0.1)

    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(30)
            out[0] = 0
            wait_for(longs() + 1, out)
        finally:
            os._exit(int(out[0]))

    thread.join()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2
