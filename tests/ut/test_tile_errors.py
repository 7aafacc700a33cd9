"""Mistakes in calls of tile operations."""

import pytest

import pypto_pro.language as pl
from tests.support import compile_kernel, error_of, underlined, warnings_of
from tests.tiles import compile_tiles


def tile(rows=16, columns=64, dtype=pl.DT_FP32, **options):
    return pl.TileType(shape=[rows, columns], dtype=dtype, **options)


SQUARE, COLUMN, ROW, LONG = tile(), tile(16, 1), tile(1), tile(1, 512)
HALVES, BYTES, WORDS = (tile(dtype=dtype) for dtype in (pl.DT_FP16, pl.DT_INT8, pl.DT_UINT32))
FIXED, FIXED_NARROW = tile(valid_shape=[16, 64]), tile(16, 32, valid_shape=[16, 32])
PADDED = tile(32, pad=pl.TilePad.zero)


def calling(operation, options):
    def body(*tiles):
        operation(*tiles, **options)

    return body


@pytest.mark.parametrize(
    ("operation", "types", "options", "kind", "phrase"),
    [
        (pl.add, [SQUARE, SQUARE, HALVES], {}, "unsupported-dtype", "dtype mismatch"),
        (pl.exp, [WORDS, WORDS], {}, "unsupported-dtype", "FP16 or FP32"),
        (pl.exp, [COLUMN, COLUMN], {}, "bad-layout", "pl.reinterpret(tile, shape=[1, 16]"),
        (pl.exp, [SQUARE, tile(target_memory=pl.MemorySpace.Mat)], {}, "wrong-place", "Vec tiles"),
        (pl.add, [tile(valid_shape=[16, 64]), SQUARE, ROW], {}, "bad-shape", "broadcast"),
        (pl.exp, [FIXED_NARROW, FIXED], {}, "bad-shape", "as rows of 32"),
        (pl.cast, [FIXED_NARROW, tile(dtype=pl.DT_FP16, valid_shape=[16, 64])], {}, "bad-shape", "as rows of 32"),
        (pl.expand_mul, [FIXED_NARROW, SQUARE, COLUMN], {}, "bad-shape", "as rows of 32"),
        (pl.sum, [ROW, SQUARE, SQUARE], {}, "bad-shape", "reverse of torch"),
        (pl.maximum, [COLUMN, SQUARE, SQUARE], {"dim": 1}, "bad-shape", "reverse of torch"),
        (pl.expand_sub, [SQUARE, SQUARE, ROW], {}, "bad-shape", "[16, 1]"),
        (pl.sum, [COLUMN, SQUARE, SQUARE], {"dim": -1}, "unsupported-option", "0 or 1"),
        (pl.row_reduce, [COLUMN, SQUARE, SQUARE], {"op_type": 4}, "bad-value", "[0, 3]"),
        (pl.cast, [BYTES, SQUARE], {}, "unsupported-conversion", "through FP16"),
        (pl.cast, [HALVES, HALVES], {}, "unsupported-conversion", "pl.move"),
        (pl.lt, [SQUARE, SQUARE, SQUARE], {}, "unsupported-dtype", "UINT8"),
        (pl.lt, [BYTES, SQUARE, tile(16, 128)], {}, "bad-shape", "one width"),
        (pl.select, [SQUARE, BYTES, SQUARE, tile(32), SQUARE], {}, "bad-shape", "same pl.TileType"),
        (pl.shl, [BYTES, BYTES], {"rhs": -1}, "out-of-range", "negative count"),
        (pl.shr, [tile(dtype=pl.DT_INT32)] * 2, {"rhs": -1}, "out-of-range", "negative count"),
        (pl.gather, [SQUARE, SQUARE, WORDS], {"offset": 1024}, "out-of-range", "past the end"),
        (pl.sum, [COLUMN, SQUARE, tile(target_memory=pl.MemorySpace.Mat)], {}, "wrong-place", "tmp is"),
        (pl.xor, [*[WORDS] * 3, tile(target_memory=pl.MemorySpace.Mat)], {}, "wrong-place", "tmp is"),
        (pl.fill_index, [WORDS], {"start": 0}, "bad-shape", "one row"),
        (pl.fillpad, [SQUARE, SQUARE], {}, "bad-value", "pad=pl.TilePad"),
        (pl.fillpad, [PADDED, SQUARE], {}, "bad-shape", "EXPAND"),
        (pl.transpose, [SQUARE, tile(valid_shape=[16, 64])], {}, "bad-shape", "reversed"),
        (pl.gather, [SQUARE, SQUARE, WORDS], {"offset": 3}, "bad-value", "multiple of 8"),
        (pl.gather, [SQUARE, SQUARE, WORDS], {"cmp_mode": 4}, "bad-call", "five operands"),
        (pl.gather, [SQUARE, SQUARE, tile(dtype=pl.DT_INT16)], {}, "unsupported-dtype", "INT32 or UINT32"),
        (pl.gathermask, [SQUARE, SQUARE], {"pattern_mode": 8}, "unsupported-option", "6 or 7"),
        (pl.sort32, [ROW, tile(1, 16), WORDS], {}, "bad-call", "needs tmp"),
        (pl.mrgsort, [LONG, LONG], {"block_len": 32}, "bad-value", "multiple of 64"),
        (pl.mrgsort, [LONG, LONG], {"block_len": 256}, "bad-shape", "four runs"),
        (pl.mrgsort2, [ROW, SQUARE, LONG, LONG], {}, "bad-shape", "one row"),
        (pl.histogram, [WORDS, WORDS, tile(dtype=pl.DT_UINT8)], {"is_msb": True}, "bad-shape", "256 columns"),
        (pl.quant, [BYTES, SQUARE, COLUMN], {"mode": pl.QuantMode.ASYM}, "bad-call", "needs an offset"),
        (pl.quant, [BYTES, SQUARE, SQUARE], {}, "bad-shape", "[rows, 1]"),
    ],
)
def test_a_call_that_the_chip_cannot_make_is_refused_with_a_way_forward(operation, types, options, kind, phrase):
    found = error_of(compile_tiles, calling(operation, options), *types)

    assert found.kind == kind
    assert phrase in f"{found.message} {found.help}"


def test_an_error_inside_a_sequence_names_the_users_call_and_argument():
    def body(result, a, halves):
        pl.fused_mul_add(result, a, halves)

    found = error_of(compile_tiles, body, SQUARE, SQUARE, HALVES)

    assert "pl.fused_mul_add" in found.message
    assert underlined(found) == "halves"


def test_a_scalar_must_fit_the_tiles_dtype():
    def body(a):
        pl.mul(a, a, 0.5)

    found = error_of(compile_tiles, body, WORDS)

    assert (found.kind, underlined(found)) == ("out-of-range", "0.5")


@pytest.mark.parametrize(
    ("operation", "order", "name"),
    [(pl.mul_add_dst, (0, 0, 1), "out"), (pl.fused_mul_add, (0, 1, 1), "rhs"), (pl.addc, (0, 1, 1, 0), "c")],
)
def test_a_sequence_may_not_overwrite_what_a_later_step_reads(operation, order, name):
    def body(*tiles):
        operation(*[tiles[index] for index in order])

    assert f"would overwrite {name}" in error_of(compile_tiles, body, SQUARE, SQUARE).message


def test_a_transposition_needs_two_tiles():
    def body(a):
        pl.transpose(a, a)

    assert "in place" in error_of(compile_tiles, body, SQUARE).message


def test_a_target_type_that_differs_from_the_destination_is_not_ignored_in_silence():
    found = warnings_of(compile_tiles, calling(pl.mul_cast, {"target_type": pl.DT_BF16}), HALVES, SQUARE, SQUARE)

    assert [each.kind for each in found] == ["ignored-argument"]


@pytest.mark.parametrize(("offset", "size"), [(-1, 4), (0, 0), (60, 5)])
def test_init_output_refuses_a_range_outside_its_tensor(offset, size):
    @pl.jit
    def kernel(x: pl.Tensor[[8, 8], pl.DT_FP32]):
        with pl.section_vector():
            pl.init_output(x, offset=offset, size=size)

    assert error_of(compile_kernel, kernel).kind == "bad-shape"


def test_a_mat_tile_is_filled_and_padded_under_a_lock_of_the_loading_pipe():
    @pl.jit
    def kernel(x: pl.Tensor[[8, 8], pl.DT_FP32]):
        with pl.section_cube():
            type = pl.TileType(shape=[16, 64], dtype=pl.DT_FP16, target_memory=pl.MemorySpace.Mat)
            matrix = pl.make_tile_group(type=type, addrs=0, mutex_ids=[3]).current()
            pl.expands(matrix, 1)
            pl.fillpad(matrix, matrix)

    assert compile_kernel(kernel).source.text.count("get_buf(PIPE_MTE2, 3") == 2


def transfer_kinds(tile_dtype, other_dtype, on_purpose=False):
    """The findings for a load, a store and a move between a tile and a tensor or tile of `other_dtype`."""

    @pl.jit
    def kernel(x: pl.Tensor[[16, 64], other_dtype]):
        with pl.section_vector():
            data, other = pl.make_tile(tile(dtype=tile_dtype)), pl.make_tile(tile(dtype=other_dtype))
            tensor = pl.make_tensor(x, x.shape, dtype=tile_dtype) if on_purpose else x
            pl.load(data, tensor, [0, 0])
            pl.store_tile(tensor, data, [0, 0])
            pl.move(other, pl.reinterpret(data, dtype=other_dtype) if on_purpose else data)

    return [found.kind for found in warnings_of(compile_kernel, kernel)]


@pytest.mark.parametrize(
    "dtypes",
    [
        (pl.DT_FP16, pl.DT_BF16),
        (pl.DT_INT32, pl.DT_FP32),
        (pl.DT_BF16, pl.DT_UINT16),
        (pl.DT_FP8E4M3FN, pl.DT_FP8E5M2),
        (pl.DT_INT8, pl.DT_HF8),
    ],
)
def test_a_transfer_may_not_give_bits_another_meaning_unless_it_says_so(dtypes):
    assert transfer_kinds(*dtypes) == ["transfer-dtype"] * 3
    assert transfer_kinds(*dtypes, on_purpose=True) == []


@pytest.mark.parametrize("dtypes", [(pl.DT_UINT32, pl.DT_INT32), (pl.DT_INT8, pl.DT_UINT8), (pl.DT_HF8, pl.DT_UINT8)])
def test_a_transfer_may_change_a_sign_or_carry_plain_bytes(dtypes):
    assert transfer_kinds(*dtypes) == []
