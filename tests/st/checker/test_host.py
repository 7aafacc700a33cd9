"""The process survives whatever a kernel does. These kernels are C++, since the language cannot say most of it."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from backend_cce.source import KernelSource, Slot
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.machine import Core
from pypto_pro.runtime.cpu import CpuLauncher
from pypto_pro.runtime.launch import Buffer
from tests.support import cpu_only, error_of

pytestmark = cpu_only
TEXT = """#include <pto/pto-inst.hpp>
#include "pypto_pro.h"
static int recurse(int depth) { volatile char frame[1 << 20]; frame[0] = 1; return recurse(depth + 1) + frame[0]; }
inline void k_impl_vector(float* data, int64_t task) {
    if (task == 4) cce::printf("stuck");
    pypto::write(data, pypto::read(data) * 0.5f);
    if (task == 1) *(volatile int*)(task - 1) = 0;
    if (task == 2) pypto::write(data, (float)(task / (task - 2)));
    if (task == 3) recurse(0);
    if (task == 4) for (;;) {}
    if (task == 5) cce::printf("%d \\"é\\"\\t\\\\\\n", 42);
    if (task == 6) while (true) pypto::read(data);
    if (task == 7) {
        using Row = pto::Tile<pto::TileType::Vec, float, 1, 8>;
        Row row;
        pto::TASSIGN(row, 0);
        pypto::Window<float> window(data, pypto::WindowShape(1, 8), pypto::WindowStride(1, 1, 1, 8, 1));
        for (int64_t i = 0, end = (int64_t)pypto::read(data + 1); pipe_barrier(PIPE_ALL), i < end; ++i) {
            pto::TLOAD(row, window);
            set_flag(PIPE_MTE2, PIPE_MTE3, EVENT_ID0);
            wait_flag(PIPE_MTE2, PIPE_MTE3, EVENT_ID0);
            pto::TSTORE(window, row);
        }
    }
}
"""
HALVE, NULL_STORE, DIVIDE, RECURSE, SPIN, PRINT, POLL, COPY = range(8)


def source(text=TEXT):
    spans = {n: Span("k.py", n) for n in range(1, text.count("\n") + 1)}
    slots = (Slot("data", "float", True), Slot("task", "int64_t", False))
    return KernelSource("k", text, slots, (Core.VECTOR,), Span("k.py", 0), spans)


@pytest.fixture(scope="module")
def launch():
    launcher = CpuLauncher(source())

    def run(task, data=None, writable=True):
        data = np.ones(8, np.float32) if data is None else data
        launcher.launch(1, None, [Buffer("data", data.ctypes.data, data.nbytes, data, writable), task])
        return data[0]

    return run


@pytest.mark.parametrize(("task", "words"), [(NULL_STORE, "crashed"), (RECURSE, "out of stack")])
def test_a_crash_is_an_exception_and_the_next_launch_works(launch, task, words):
    for _ in range(3):
        found = error_of(launch, task)

        assert (found.kind, found.span.line) == ("crash", 6)
        assert words in found.message
        assert launch(HALVE) == 0.5


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="other processors do not trap")
def test_a_division_that_traps_is_an_exception(launch):
    assert "division" in error_of(launch, DIVIDE).message


@pytest.mark.parametrize("task", [SPIN, POLL])
def test_ctrl_c_ends_an_endless_loop_and_shows_what_it_printed(launch, task, capsys):
    data = np.ones(8, np.float32)

    def interrupt():
        while data[0] == 1:
            continue
        signal.raise_signal(signal.SIGINT)  # on this thread, which is the harder case

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        launch(task, data)
    assert capsys.readouterr().out == ("stuck" if task == SPIN else "")
    assert launch(HALVE) == 0.5


def test_threads_can_launch_and_crash_side_by_side(launch):
    def work(value):
        assert error_of(launch, NULL_STORE).kind == "crash"
        return launch(HALVE, np.full(8, value, np.float32))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(200))) == [value / 2 for value in range(200)]


def test_a_read_only_array_is_never_written(launch):
    data = np.ones(8, np.float32)

    assert error_of(launch, HALVE, data, writable=False).kind == "read-only"
    assert data[0] == 1


def test_printed_text_reaches_sys_stdout_unchanged(launch, capsys):
    launch(PRINT)

    assert capsys.readouterr().out == '42 "é"\t\\\n'


def test_the_hosts_flush_to_zero_neither_affects_a_kernel_nor_is_lost(launch):
    data = np.full(8, 2.0**-126, np.float32)
    torch.set_flush_denormal(True)
    try:
        launch(HALVE, data)
        assert data[1] * np.float32(0.5) == 0
    finally:
        torch.set_flush_denormal(False)

    assert data[0] == 2.0**-127


def test_the_checkers_memory_does_not_grow_with_the_instructions_run(launch):
    def peak_kib(rounds):
        with open("/proc/self/clear_refs", "w") as counters:
            counters.write("5")  # resets the peak
        launch(COPY, np.full(8, rounds, np.float32))
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))

    few = peak_kib(1000)

    assert peak_kib(500_000) - few < 2000


def test_a_missing_compiler_is_one_message_that_says_what_to_install(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")

    found = error_of(CpuLauncher, source())

    assert found.kind == "toolchain"
    assert "no-such-compiler" in found.message
    assert "apt install g++" in found.help


def test_an_error_of_the_cxx_compiler_is_shown_on_its_python_line():
    found = error_of(CpuLauncher, source(TEXT.replace("recurse(0)", "unheard_of()")))

    assert (found.kind, found.span.line) == ("host-compile", 9)
    assert "unheard_of" in found.message
