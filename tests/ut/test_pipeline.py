"""The signals that the pipeline pass writes, and the loops that it refuses."""

from collections import Counter

import pytest

import pypto_pro.language as pl
from pypto_pro import ir
from pypto_pro.core.machine import Core
from pypto_pro.ir.text import to_text
from tests.pipelines import SUMS, N, Space, chain
from tests.support import compile_kernel, error_of, underlined, warnings_of

Config = pl.pipeline.PipelineConfig
ACC = pl.TileType([N, N], pl.DT_FP32, Space.Acc)


def signals(block):
    calls = (s.value for s in ir.walk(block) if isinstance(s, ir.Assign) and isinstance(s.value, ir.Call))
    return [(c.op.split("_")[-1], c.args[0].value.name, c.args[1]) for c in calls if "sync_mode" in c.options]


def test_each_signal_is_on_a_pipe_that_touches_the_group():
    kernel = compile_kernel(chain(Config(2))).ir
    stages = [s for function in kernel.functions for s in ir.walk(function.body) if isinstance(s, ir.Stage)]

    assert {stage.name: {call[:2] for call in signals(stage.body)} for stage in stages} == {
        "project": {("await", "FIX"), ("signal", "FIX")},
        "shift": {("await", "V"), ("signal", "V"), ("await", "MTE3"), ("signal", "MTE3")},
        "project_again": {("await", "MTE1"), ("signal", "MTE1"), ("await", "FIX"), ("signal", "FIX")},
        "finish": {("await", "V"), ("signal", "MTE3")},
    }
    assert 'stage "finish" @' in to_text(kernel)


def test_the_signals_before_the_loop_are_taken_after_it():
    cube, vector = (
        Counter((kind, id.value) for kind, _, id in signals([s for s in function.body if isinstance(s, ir.Assign)]))
        for function in compile_kernel(chain(Config(2))).ir.functions
    )

    freed, refilled = [2, 0, 3, 4], [6, 7]
    assert vector == Counter([*(("signal", id) for id in freed), *(("await", id) for id in refilled)])
    assert cube == Counter(
        (kind, id + second)
        for kind, ids in (("await", freed), ("signal", refilled))
        for id in ids
        for second in (0, 16)
    )


def test_event_ids_that_no_pipeline_uses_are_reported():
    found = warnings_of(compile_kernel, chain(None))

    assert [warning.kind for warning in found] == ["unused-event-ids"] * 3
    assert "scores = " in found[0].span.text


@pytest.mark.parametrize(("preload", "depth", "is_enough"), [(2, 2, False), (2, 3, True), (0, 1, True)])
def test_data_that_stays_on_one_core_needs_a_slot_for_each_iteration_in_flight(preload, depth, is_enough):
    found = warnings_of(compile_kernel, chain(Config(preload), kept_depth=depth))

    if is_enough:
        assert not found
    else:
        (warning,) = found
        assert underlined(warning) == "pl.add(product, product, kept)" and "3 tiles" in warning.help
        assert underlined(warning.notes[0]) == "pl.move(kept, score)"


@pl.pipeline.stage
def fill(group):
    pl.move(group.next(), pl.make_tile(ACC), acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)


@pl.pipeline.stage
def take(group):
    tile = group.next()
    pl.add(tile, tile, tile)


@pl.pipeline.stage
def run(helper=None, *args):
    return helper(*args) if helper else None


def on_cube(stage, *args):
    with pl.section_cube():
        stage(*args)


def on_vector(stage, *args):
    with pl.section_vector():
        stage(*args)


def pipelined(body, preload=2):
    @pl.jit(pipeline=Config(preload))
    def kernel(n: pl.DT_INT64):
        group = pl.make_tile_group(type=SUMS, fwd_ids=[0, 1], bwd_ids=[0, 1])
        body(n, group)

    return kernel


def each_iteration(body):
    def loop(n, group):
        for i in pl.range(n):
            body(i, group)

    return loop


@pl.vector_function
def copy(dst, src):
    pl.Vf.store_align(dst, pl.Vf.load_align(src, 0), pl.Vf.create_mask(dtype=pl.DT_FP32))


def test_what_a_vector_function_reads_and_writes_is_followed():
    def kernel_with(late):
        def loop(n, group):
            shared, mine = pl.make_tile(SUMS), pl.make_tile(SUMS)
            for _ in pl.range(n):
                on_cube(fill, group)
                on_vector(run, keep, shared, group)
                on_cube(run)
                on_vector(run, late, shared, mine)

        return pipelined(loop)

    def keep(shared, group):
        copy(shared, group.next())

    def reads(shared, mine):
        copy(mine, shared)

    def updates(shared, mine):
        pl.add(shared, shared, 1.0)

    def uses_as_scratch(shared, mine):
        copy(shared, mine)
        copy(mine, shared)

    assert [warning.kind for warning in warnings_of(compile_kernel, kernel_with(reads))] == ["shallow-tile"]
    assert {warning.kind for warning in warnings_of(compile_kernel, kernel_with(updates))} == {"shallow-tile"}
    assert not warnings_of(compile_kernel, kernel_with(uses_as_scratch))


@pl.vector_function(mode="simt", max_threads=32)
def clear(tile, count):
    if pl.simt.linear_thread_idx() >= count:
        return
    tile[0, pl.simt.linear_thread_idx()] = 0.0


def test_threads_in_a_stage_use_a_group_on_the_vector_pipe():
    def launch_threads(i, group):
        clear[32](group.next(), i)

    @each_iteration
    def loop(i, group):
        on_cube(fill, group)
        on_vector(run, launch_threads, i, group)

    vector = compile_kernel(pipelined(loop)).ir.functions[1]

    assert {call[:2] for call in signals(vector.body)} == {("await", "V"), ("signal", "V")}


def no_stage(n, group):
    on_cube(run)


def in_while(n, group):
    while n > 0:
        on_cube(run)  # here


@each_iteration
def in_branch(i, group):
    on_cube(run)
    if i > 0:
        on_vector(run)  # here


@each_iteration
def in_stage(i, group):
    on_cube(run, fill, group)  # here


@each_iteration
def same_core(i, group):
    on_cube(run)
    on_cube(run)  # here


@each_iteration
def no_section(i, group):
    run()  # here


@each_iteration
def with_result(i, group):
    on_cube(run, abs, i)  # here


def jump_between(n, group):
    for i in pl.range(n):
        on_cube(run)
        if i == 1:
            continue  # here
        on_vector(run)


def jump_on_one_core(n, group):
    for i in pl.range(n):
        with pl.section_cube():
            if i == 1:
                break  # here
        on_cube(run)
        on_vector(run)


@each_iteration
def no_consumer(i, group):
    on_cube(fill, group)  # here
    on_vector(run)


def peek(group):
    pl.move(pl.make_tile(SUMS), group.next())


@each_iteration
def read_first(i, group):
    on_vector(run, peek, group)  # here
    on_cube(fill, group)


def twice(group):
    pl.add(group.next(), group.current(), group.next())


@each_iteration
def two_slots(i, group):
    on_cube(fill, group)
    on_vector(run, twice, group)  # here


@each_iteration
def outside_stage(i, group):
    on_cube(fill, group)
    on_vector(take, group)
    on_vector(peek, group)  # here


def take_both(group, other):
    pl.add(pl.make_tile(SUMS), group.next(), other.next())


def too_few_slots(n, group):
    other = pl.make_tile_group(type=SUMS, fwd_ids=[2, 3])
    for _ in pl.range(n):
        on_cube(fill, group)  # here
        on_vector(run)
        on_cube(fill, other)
        on_vector(run, take_both, group, other)


def same_ids(n, group):
    other = pl.make_tile_group(type=SUMS, fwd_ids=[1, 2])  # here
    for _ in pl.range(n):
        on_cube(fill, group)
        on_vector(take, group)
        on_cube(fill, other)
        on_vector(take, other)


def count(state):
    state.n += 1


def feedback(n, group):
    state = pl.struct("State", n=0)
    for _ in pl.range(n):
        pl.printf("%d", state.n)  # here
        on_cube(run)
        on_vector(run, count, state)


@each_iteration
def slice_made_in_loop(i, group):
    on_cube(run)
    with pl.section_vector():
        run(pl.expands, pl.make_tile(SUMS)[0:i, :], 0.0)  # here


@each_iteration
def trap_in_loop(i, group):
    on_cube(run)
    on_vector(run)
    if i == 3:
        pl.trap()  # here


def bad_id(n, group):
    pl.make_tile_group(type=SUMS, bwd_ids=[16])  # here


def too_few_ids(n, group):
    pl.make_tile_group(type=SUMS, depth=2, fwd_ids=[3])  # here


@pytest.mark.parametrize(
    ("body", "phrase"),
    [
        (in_while, "`while` loop"),
        (in_branch, "run-time branch"),
        (in_stage, "another stage"),
        (same_core, "must alternate"),
        (no_section, "outside any section"),
        (with_result, "returns a value"),
        (jump_between, "between two stages"),
        (jump_on_one_core, "only one kind of core"),
        (no_consumer, "used by the cube stage fill"),
        (read_first, "must write it"),
        (two_slots, "exactly one slot of group"),
        (outside_stage, "outside a stage"),
        (too_few_slots, "wait for each other"),
        (same_ids, "event id 1 carries"),
        (feedback, "reorder the uses of this field"),
        (slice_made_in_loop, "slice or view"),
        (trap_in_loop, "unfinished"),
        (bad_id, "bwd_ids must be in [0, 15]"),
        (too_few_ids, "fwd_ids gives it 1"),
    ],
)
def test_a_loop_of_the_wrong_shape_is_refused_at_its_line(body, phrase):
    found = error_of(compile_kernel, pipelined(body))

    spans = [found.span, *(note.span for note in found.notes)]
    assert phrase in found.message
    assert any(place.text.endswith("# here") for span in spans for place in (span, *span.callers()))


@pytest.mark.parametrize(
    ("body", "preload", "phrase"),
    [(no_stage, 2, "no loop in it calls a stage"), (too_few_slots, [1, 1], "2 counts"), (too_few_slots, 99, "limit")],
)
def test_a_preload_that_does_not_suit_the_kernel_is_a_value_error(body, preload, phrase):
    with pytest.raises(ValueError) as caught:
        compile_kernel(pipelined(body, preload))

    assert phrase in caught.value.message


def test_a_lower_preload_mends_a_group_with_too_few_slots():
    kernel = compile_kernel(pipelined(too_few_slots, 1)).ir

    assert [function.core for function in kernel.functions if signals(function.body)] == [Core.CUBE, Core.VECTOR]
