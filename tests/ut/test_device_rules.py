"""What a host compiler would take, and a board does not."""

import re

import pytest

from tests.support import compile_kernel, error_of, kernel_from, underlined

SIGNAL = "pl.system.set_cross_core(pl.PipeType.{}, 1, pl.CrossCoreSyncMode.{})"
FILL = """
@pl.vector_function
def fill(tile, record, n):
    for i in pl.range(4):
        {before}
        vf.store_align(tile, vf.load_align(tile, {offset}), vf.create_mask())
"""
CALL = 'fill(tile, pl.struct("Record", start=n, offsets=[n, 0, 0, 0]), n)'


def filling(folder, offset, before="pass"):
    return kernel_from(folder, CALL, FILL.format(offset=offset, before=before))


@pytest.mark.parametrize("mode", ["INTER_BLOCK", "INTER_SUBBLOCK"])
def test_pipe_s_cannot_signal_beyond_its_cube_core(tmp_path, mode):
    found = error_of(compile_kernel, kernel_from(tmp_path, SIGNAL.format("S", mode)))

    assert (found.kind, underlined(found)) == ("device-limit", "pl.PipeType.S")


def test_a_signal_between_subblocks_needs_a_cube_section(tmp_path):
    found = error_of(compile_kernel, kernel_from(tmp_path, SIGNAL.format("MTE3", "INTER_SUBBLOCK")))

    assert (found.kind, "section_cube" in found.help) == ("wrong-place", True)


@pytest.mark.parametrize(
    ("offset", "before"),
    [("record.offsets[i]", "pass"), ("record.offsets[j]", "j = 3 - i"), ("0", "record.offsets[i] = 0")],
)
def test_an_array_cannot_follow_a_vector_loop(tmp_path, offset, before):
    found = error_of(compile_kernel, filling(tmp_path, offset, before))

    assert (found.kind, "record.offsets[" in found.span.text) == ("device-limit", True)


def test_a_subscript_that_is_the_same_on_each_trip_is_taken(tmp_path):
    assert "f_offsets" in compile_kernel(filling(tmp_path, "record.offsets[n]")).source.text


def test_fields_are_read_before_the_vector_scope(tmp_path):
    text = compile_kernel(filling(tmp_path, "record.start + record.offsets[1]")).source.text
    before, scope = text.split("__VEC_SCOPE__")

    assert (".f_start" in before, ".f_offsets" in before, ".f_" in scope) == (True, True, False)


def test_a_field_that_the_function_changes_is_read_in_its_place(tmp_path):
    text = compile_kernel(filling(tmp_path, "record.start", before="record.start = 0")).source.text

    assert text.split("__VEC_SCOPE__")[1].count(".f_start") == 2


def test_the_compiler_leaves_the_last_four_mutex_ids_to_the_vendor(tmp_path):
    kernel = kernel_from(tmp_path, "[pl.load(pl.make_tile(row), x, [0, 0]) for _ in range(40)]")

    ids = re.findall(r"get_buf\(\w+, (\d+)", compile_kernel(kernel).source.text)

    assert set(map(int, ids)) == set(range(28))
