"""Estimates of vector functions, against sums of the published latencies.

A vector function takes 23 cycles to start and 12 to drain. A load can be used after 6, a computation can be
stored 2 before its latency ends and used 4 before, and a store takes 9.
"""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from pypto_pro.runtime import report
from pypto_pro.timing import Limit
from tests.st.timing.kernels import Matrix, estimate_of, on_pipe_v
from tests.support import cpu_only

pytestmark = cpu_only


def cycles_per_trip(function, few=32, many=96):
    """And the longer estimate."""
    short, long = on_pipe_v(function, few, many)
    return (long.busy["V"] - short.busy["V"]) / (many - few), long


@pytest.mark.parametrize(("operation", "latency"), [(vf.add, 7), (vf.mul, 8), (vf.div, 17)])
def test_one_instruction_between_a_load_and_a_store(operation, latency):
    @pl.vector_function
    def once(source, target, _):
        every = vf.create_mask()
        x = vf.load_align(source, 0)
        vf.store_align(target, operation(x, x, every), every)

    (launch,) = on_pipe_v(once, 0)

    assert launch.busy["V"] == 23 + 6 + (latency - 2) + 9 + 12


def test_a_chain_of_adds_is_bound_by_forwarding():
    @pl.vector_function
    def total(source, target, trips):
        every = vf.create_mask()
        sums = vf.full(0.0, every)
        for i in pl.range(trips):
            sums = vf.add(sums, vf.load_align(source, i * 64), every)
        vf.store_align(target, sums, every)

    cycles, launch = cycles_per_trip(total)

    assert cycles == 7 - 4
    (function,) = launch.vector_functions
    assert function.bound is Limit.DEPENDENCE
    assert function.stalls[0].line.text.startswith("sums = vf.add(")
    assert function.cycles == launch.busy["V"]


def test_each_of_two_ports_starts_an_exp_every_four_cycles():
    @pl.vector_function
    def exp(source, target, trips):
        every = vf.create_mask()
        for i in pl.range(trips):
            vf.store_align(target, vf.exp(vf.load_align(source, i * 64), every), every, i * 64)

    cycles, launch = cycles_per_trip(exp)

    assert cycles == 4 / 2
    assert launch.vector_functions[0].bound is Limit.UNIT
    assert launch.roofline.vector_flops == 96 * 64


def test_starts_of_a_short_inner_loop_are_seven_cycles_apart():
    @pl.vector_function
    def copy(source, target, rows):
        every = vf.create_mask()
        for row in pl.range(rows):
            for column in pl.range(rows // rows):
                vf.store_align(target, vf.load_align(source, (row + column) * 64), every, row * 64)

    cycles, launch = cycles_per_trip(copy)

    assert cycles == 7
    assert launch.vector_functions[0].bound is Limit.LOOP_START


def test_a_load_waits_for_the_stores_before_a_barrier():
    @pl.vector_function
    def round_trips(source, target, trips):
        every = vf.create_mask()
        for _ in pl.range(trips):
            vf.store_align(source, vf.adds(vf.load_align(source, 0), 1.0, every), every)
            vf.mem_bar()

    cycles, _ = cycles_per_trip(round_trips)

    assert cycles == 6 + (7 - 2) + 9 + 1


def test_a_gather_takes_a_cycle_for_each_row_of_its_fullest_column():
    @pl.vector_function
    def gather(source, target, stride):
        every = vf.create_mask()
        index = vf.bit_cast(vf.muls(vf.arange(0, dtype=pl.DT_INT32), stride, every), dtype=pl.DT_UINT32)
        for i in pl.range(32):
            vf.store_align(target, vf.gather(source, index, every), every, i * 64)

    # 64 floats are 256 bytes, so all 64 lanes fall into one column of 8 bytes.
    conflicting, padded = on_pipe_v(gather, 64, 65)

    assert conflicting.busy["V"] == pytest.approx(32 * 64, rel=0.07)
    assert conflicting.vector_functions[0].bound is Limit.BANK_CONFLICT
    assert Limit.BANK_CONFLICT not in padded.vector_functions[0].limits


def test_a_function_of_very_many_instructions_is_timed_like_a_short_one():
    @pl.vector_function
    def count(source, target, trips):
        every = vf.create_mask()
        x = vf.load_align(source, 0)
        for _ in pl.range(trips):
            x = vf.adds(vf.adds(vf.adds(x, 1.0, every), 1.0, every), 1.0, every)
        vf.store_align(target, x, every)

    (launch,) = on_pipe_v(count, 60_000)

    assert launch.busy["V"] == 23 + 6 + (3 * 60_000 - 1) * (7 - 4) + (7 - 2) + 9 + 12
    assert launch.vector_functions[0].cycles == launch.busy["V"]


def test_queued_tile_operations_overlap_by_twenty_cycles():
    def exp(source, target, calls):
        for _ in pl.range(calls):
            pl.exp(target, source)

    one, five = on_pipe_v(exp, 1, 5, shape=(1, 64))

    assert one.busy["V"] == 23 + 6 + (16 - 2) + 9 + 12
    assert five.busy["V"] == 5 * one.busy["V"] - 4 * 20
    assert [(each.name, each.calls) for each in five.vector_functions] == [("TEXP", 5)]


def test_a_branch_in_a_loop_is_named_as_not_modelled():
    @pl.vector_function
    def some(source, target, limit):
        every = vf.create_mask()
        for i in pl.range(8):
            if i < limit:
                vf.store_align(target, vf.load_align(source, i * 64), every, i * 64)

    (launch,) = on_pipe_v(some, 4)

    assert [(each.what, each.line.text) for each in launch.not_modelled] == [("software loop", "for i in pl.range(8):")]
    assert "without software loop" in repr(launch)


def test_spills_are_named_as_not_modelled():
    @pl.vector_function
    def many(source, target, _):
        every = vf.create_mask()
        values = [vf.load_align(source, i * 64) for i in range(34)]
        [vf.store_align(target, values[i], every, i * 64) for i in range(34)]

    with report.collect():
        (launch,) = on_pipe_v(many, 0)

    assert [each.what for each in launch.not_modelled] == ["register spills"]


def test_of_threads_only_the_accesses_to_global_memory_are_timed():
    @pl.vector_function(mode="simt", max_threads=1024)
    def pick(x, out, stride):
        thread = pl.simt.thread_idx().x
        out[0, thread] = x[0, thread * stride]

    @pl.jit
    def kernel(x: Matrix, out: Matrix, stride: pl.DT_INT32):
        with pl.section_vector():
            pick[1024](x, out, stride)

    x, out = np.ones((1, 32 * 1024), np.float32), np.zeros((1, 1024), np.float32)
    together, apart = (estimate_of(kernel, x, out, stride) for stride in (1, 32))

    assert [each.what for each in together.not_modelled] == ["SIMT"]
    assert together.roofline.l2_bytes == 2 * 4096
    assert apart.roofline.l2_bytes == 1024 * 128 + 4096
    assert apart.busy["V"] - together.busy["V"] == 3 * (1024 - 32)
