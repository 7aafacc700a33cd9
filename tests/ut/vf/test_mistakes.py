"""The errors and warnings of masks, moves, conversions, loads and stores."""

import runpy
import textwrap

import pytest

import pypto_pro.language as pl
from tests.support import compile_vf, error_of, underlined, warnings_of

PROGRAM = """
import pypto_pro.language as pl
from pypto_pro.language import *
BLOCKS, ONE = DataCopyMode.DATA_BLOCK_COPY, CastLayout.ONE

@pl.vector_function
def body(f32, f16, u8, i64):
    x, h, b, q = vf.load_align(f32), vf.load_align(f16), vf.load_align(u8), vf.load_align(i64)
    m32, m16 = vf.create_mask(), vf.create_mask(dtype=DT_FP16)
{}
"""


@pytest.fixture
def build(tmp_path):
    """Compiles these lines at the end of PROGRAM."""

    def build(lines):
        path = tmp_path / "program.py"
        path.write_text(PROGRAM.format(textwrap.indent(lines, "    ")))
        return compile_vf(runpy.run_path(path)["body"], pl.DT_FP32, pl.DT_FP16, pl.DT_UINT8, pl.DT_INT64)

    return build


@pytest.mark.parametrize(
    ("lines", "kind", "culprit"),
    [
        ("y = vf.astype(x, m32, dtype=DT_INT8)", "unsupported-dtype", "DT_INT8"),
        ("y = vf.astype(x, m32, dtype=DT_FP32)", "unsupported-dtype", "DT_FP32"),
        ("y = vf.astype(x, m32, dtype=DT_FP16, layout=CastLayout.TWO)", "unsupported-option", "CastLayout.TWO"),
        ("y = vf.astype(x, m32, dtype=DT_INT32, layout=ONE)", "unsupported-option", "ONE"),
        ("y = vf.astype(x, m32, dtype=DT_BF16, round_mode=VFRoundMode.CAST_ODD)", "unsupported-option", "ODD"),
        ("y = vf.astype(x, m32, dtype=DT_HF8, round_mode=VFRoundMode.CAST_RINT)", "unsupported-option", "RINT"),
        ("y = vf.astype(h, m16, dtype=DT_FP32, saturate=SaturateMode.ON)", "unsupported-option", "ON"),
        ("y = vf.astype(x, m32, dtype=DT_FP16, mode=MergeMode.MERGING)", "unsupported-option", "MERGING"),
        ("y = vf.full(1)", "bad-call", "vf.full(1)"),
        ("y = vf.full(300, dtype=DT_INT8)", "out-of-range", "300"),
        ("y = vf.full(1.0, dtype=DT_FP4E2M1)", "unsupported-dtype", "DT_FP4E2M1"),
        ("y = vf.full(1.0, pos=DuplicatePos.HIGHEST)", "bad-call", "HIGHEST"),
        ("y = vf.full(1.0, mode=MergeMode.MERGING)", "bad-call", "MERGING"),
        ("y = vf.move(x, m32, mode=MergeMode.ZEROING)", "unsupported-option", "ZEROING"),
        ("y = vf.arange(0, DT_BF16)", "unsupported-dtype", "DT_BF16"),
        ("y, z = vf.interleave(x, h)", "unsupported-dtype", "h"),
        ("y, z = vf.interleave(x, m32)", "wrong-type", "m32"),
        ("y = vf.pack(q, dtype=DT_UINT16)", "unsupported-dtype", "DT_UINT16"),
        ("y = vf.squeeze(q, m32)", "unsupported-dtype", "q"),
        ("y = vf.mask_gen_with_reg_tensor(h, offset=16)", "out-of-range", "16"),
        ("y = vf.load_align(i64, dist=LoadDist.BRC)", "unsupported-option", "BRC"),
        ("y = vf.load_align(f32, dist=StoreDist.NORM)", "wrong-type", "NORM"),
        ("y = vf.load_align(f32, dist=LoadDist.BLK, is_reg=False)", "unsupported-option", "BLK"),
        ("y = vf.load_align(f32, m32)", "bad-call", "m32"),
        ("y = vf.load_align(f32, m32, data_copy_mode=BLOCKS, block_stride=65536)", "out-of-range", "65536"),
        ("y = vf.load_align(f32, [0, 0, 0])", "bad-value", "[0, 0, 0]"),
        ("y = vf.load_align(u8, 3, dtype=DT_FP32, post_update=True)", "bad-value", "3"),
        ("vf.store_align(f32)", "bad-call", "vf.store_align(f32)"),
        ("vf.store_align(f32, x, m32, 0, 0)", "bad-call", "m32"),
        ("vf.store_align(f32, x, m32, dist=StoreDist.INTLV)", "bad-call", "INTLV"),
        ("vf.store_align(f32, x, x, m32, post_update=True)", "bad-call", "True"),
        ("vf.store_align(u8, m32, data_copy_mode=BLOCKS)", "bad-call", "BLOCKS"),
        ("vf.store(f32, x, 65)", "out-of-range", "65"),
        ("vf.store_unalign(f32, x, vf.unalign_reg_for_store(), 3)", "unsupported-option", "3"),
        ("vf.store_unalign_post(f32, vf.load_unalign_init(), 0)", "wrong-type", "vf.load_unalign_init()"),
        ("y = vf.gather(f32, b, m32)", "unsupported-dtype", "b"),
        ("vf.scatter(f16, x, vf.arange(0, DT_UINT32), m32)", "unsupported-dtype", "x"),
        ("at = vf.create_addr_reg(64)", "bad-call", "(64)"),
        ("n = pl.get_spr()", "wrong-place", "pl.get_spr()"),
    ],
)
def test_an_error_points_at_the_argument(build, lines, kind, culprit):
    error = error_of(build, lines)

    assert error.kind == kind
    assert underlined(error).endswith(culprit)


def repeated(template, count):
    return "".join(template.format(n=n) + "\n" for n in range(count))


def unaligned_stores(count):
    return repeated("u{n} = vf.unalign_reg_for_store()", count) + repeated("vf.store_unalign_post(f32, u{n})", count)


LOOP = "for i in pl.range(4):\n  "


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (unaligned_stores(5), "5 unalign registers for stores"),
        (
            unaligned_stores(4).replace(
                "vf.store_unalign_post(f32, u0)", "vf.store(f32, x)\nvf.store_unalign_post(f32, u0)"
            ),
            "5 unalign",
        ),
        (repeated("u{n} = vf.load_unalign_init()", 5) + repeated("vf.load_unalign_pre(u{n}, f32)", 5), "for loads"),
        (
            "for i in pl.range(4):\n"
            + repeated("  a{n} = vf.create_addr_reg(8)", 9)
            + repeated("  y = vf.load_align(f32, a{n})", 9),
            "9 address registers",
        ),
        (LOOP + "at = vf.create_addr_reg(64)\ny = vf.load_align(f32, at)", "only inside the loop"),
        (LOOP + "at = vf.create_addr_reg(i + 1)", "strides"),
        ("y = vf.squeeze(x, m32)\nz = vf.squeeze(x, m32)", "hang"),
        (LOOP + "y = vf.squeeze(x, m32)", "hang"),
        (LOOP + "y = vf.adds(x, i, m32)", "float conversion"),
        ("while True:\n  break", "`while`"),
        ("".join(f"{' ' * n}for i{n} in pl.range(2):\n" for n in range(6)) + "      pass", "nested loops"),
    ],
)
def test_what_the_device_cannot_do_is_an_error(build, lines, words):
    error = error_of(build, lines)

    assert error.kind == "device-limit"
    assert words in error.message


@pytest.mark.parametrize(
    ("lines", "kind"),
    [
        ("y = vf.abs(h, m32)", "mask-width"),
        ("y = vf.abs(h, vf.gt(x, 0.0, m32))", "mask-width"),
        ("y = vf.abs(h, vf.not_(m32, m32))", "mask-width"),
        ("y = vf.full(1, m16, dtype=DT_INT8)", "mask-width"),
        ("y = vf.astype(h, m32, dtype=DT_FP32, layout=ONE)", "mask-width"),
        ("y = vf.exp_sub(h, h, m32, layout=ONE)", "mask-width"),
        ("vf.store_align(f16, h, m32)", "mask-width"),
        ("vf.store_align(f16, vf.full(0.0, dtype=DT_FP16), m32)", "mask-width"),
        ("y = vf.add(h, vf.full(1.0, dtype=DT_FP16), m32)", "mask-width"),
        ("vf.store_align(f16, vf.astype(x, m32, dtype=DT_FP16, layout=ONE), m32)", "mask-width"),
        ("vf.store_unalign(f16, m32, vf.unalign_reg_for_store())", "mask-width"),
        ("vf.store_align(f16, x, m32)", "register-dtype"),
        ("vf.store(f32, h)", "register-dtype"),
        ("x = vf.load_align(f16)", "register-dtype"),
        ("y = vf.bit_cast(x, dtype=DT_UINT8)", "cast-width"),
        ("y = vf.load(f32, count=3)", "ignored-argument"),
        ("x = vf.abs(vf.add(x, x, m32, mode=MergeMode.MERGING), m32)", "ignored-argument"),
        ("vf.store(f32, vf.full(1.0, m32, mode=MergeMode.MERGING))", "ignored-argument"),
        ("x, y = vf.move(x, vf.update_mask(3)), x", "ignored-argument"),
        ("y = vf.load_align(f32, 0, block_stride=2)", "ignored-argument"),
        ("y = vf.load_align(f32, m32, data_copy_mode=BLOCKS, block_stride=1, repeat_stride=8)", "ignored-argument"),
        ("vf.store_align(f32, x, m32, 1, 8, data_copy_mode=BLOCKS)", "ignored-argument"),
        (LOOP + "y = vf.load(f32, post_update=True)", "ignored-argument"),
        ("vf.store(f32, x)\nvf.store(f32, x)", "advancing-store"),
        (repeated("y{n} = vf.abs(x, m32)", 33) + repeated("vf.store_align(f32, y{n}, m32)", 33), "register-pressure"),
        (LOOP + "if i == 2:\n    break", "device-hazard"),
        (LOOP + "if i == 2:\n    continue\n  y = vf.abs(x, m32)", "device-hazard"),
        (LOOP + "for j in pl.range(i):\n    y = vf.abs(x, m32)", "device-hazard"),
        ("n = 0\n" + LOOP + "y = vf.load_align(f32, n)\n  n += 8", "device-hazard"),
        (LOOP + "n = 0\n  if i:\n    n = 8\n  y = vf.load_align(f32, n)", "device-hazard"),
        (LOOP + "at = vf.create_addr_reg(8)\n  if i:\n    y = vf.load_align(f32, at)", "device-hazard"),
    ],
)
def test_what_is_legal_but_nearly_always_wrong_gets_a_warning(build, lines, kind):
    assert [warning.kind for warning in warnings_of(build, lines)] == [kind]


@pytest.mark.parametrize(
    "lines",
    [
        "y = vf.abs(x, m16)",
        "y = vf.add(vf.load_align(f16, dist=LoadDist.BRC), vf.full(1.0, dtype=DT_FP16), m32)",
        "y = vf.abs(h, vf.pack(m32))",
        "y = vf.abs(h, vf.create_mask(pattern=MaskPattern.VL1))",
        "y = vf.abs(h, vf.get_mask_spr())",
        "y = vf.astype(h, m32, dtype=DT_FP32)",
        "y = vf.exp_sub(h, h, m32)",
        "y = vf.abs(vf.load_align(f16, dist=LoadDist.UNPK), m32)",
        "y = vf.abs(vf.astype(x, m32, dtype=DT_FP16), m32)\nvf.store_align(f16, y, m32, dist=StoreDist.PACK_B32)",
        "vf.store_align(f16, h, m32, dist=StoreDist.FIRST_ELEMENT)",
        "vf.store_align(u8, x, m32)",
        "x = vf.move(x, vf.update_mask(3)) if True else x",
        "vf.store_align(f32, x, m32, block_stride=0, repeat_stride=0)",
        LOOP + "y = vf.load_align(f32, vf.create_addr_reg(64, None))",
        "vf.store_align(f32, x, x, vf.update_mask(64))",
        "y = vf.squeeze(x, m32)\nz = vf.squeeze(x, m32, gather_mode=SqueezeMode.NO_STORE_REG)",
        unaligned_stores(4) * 2,
        repeated("y{n} = vf.abs(x, m32)\nvf.store_align(f32, y{n}, m32)", 40),
        LOOP + "n = 8 * i\n  for j in pl.range(2):\n    y = vf.load_align(f32, n + j * 8)",
    ],
)
def test_what_is_right_for_its_instruction_is_silent(build, lines):
    assert warnings_of(build, lines) == []


def test_a_cursor_is_not_started_before_the_loop_whose_counter_it_needs(build):
    compiled = build(LOOP + "for j in pl.range(2):\n    vf.store(f32 + 16 * i + 8 * j, x, 3)")

    assert compiled.source.text.count("_cursor = ") == 1


@pytest.mark.parametrize(
    ("arguments", "is_mask"),
    [
        ("y", True),
        ("y, 32", True),
        ("y, every", False),
        ("y, mask=every", False),
        ("y, vf.create_mask(), dist=StoreDist.INTLV", False),
    ],
)
def test_a_bare_us_load_gives_a_mask_if_it_is_the_mask_of_a_store(build, arguments, is_mask):
    lines = "every = vf.create_mask(dtype=DT_UINT8)\ny = vf.load_align(u8, 0, dist=LoadDist.US)\n"

    assert ("plds(" in build(lines + f"vf.store_align(u8, b, {arguments})").source.text) == is_mask
