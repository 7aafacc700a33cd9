"""What the computing register operations refuse, and the other spellings that they accept."""

import runpy

import pytest

import pypto_pro.language as pl
from tests.support import compile_vf, error_of, underlined, warnings_of

DTYPES = {
    "f16": pl.DT_FP16, "bf16": pl.DT_BF16, "f32": pl.DT_FP32, "i8": pl.DT_INT8, "u8": pl.DT_UINT8, "i16": pl.DT_INT16,
    "u16": pl.DT_UINT16, "i32": pl.DT_INT32, "u32": pl.DT_UINT32, "i64": pl.DT_INT64, "u64": pl.DT_UINT64,
}  # fmt: skip
SOURCE = """
import pypto_pro.language as pl

@pl.vector_function
def function({tiles}):
    m = vf.create_mask(dtype=pl.DT_UINT8)
    {names} = [vf.load_align(tile, 0) for tile in ({tiles})]
    {statement}
"""
MERGING = "pl.MergeMode.MERGING"


@pytest.fixture
def build(tmp_path_factory):
    """Compiles one statement, which has the mask `m` and a register named after each dtype."""

    def compile_statement(statement):
        path = tmp_path_factory.mktemp("vf") / "function.py"
        tiles = ", ".join(f"{name}_tile" for name in DTYPES)
        path.write_text(SOURCE.format(tiles=tiles, names=", ".join(DTYPES), statement=statement))
        return compile_vf(runpy.run_path(str(path))["function"], *DTYPES.values())

    return compile_statement


@pytest.mark.parametrize(
    ("call", "kind", "culprit"),
    [
        (f"exp(f32, m, mode={MERGING})", "unsupported-option", MERGING),
        ("exp(bf16, m)", "unsupported-dtype", "bf16"),
        ("exp(i32, m, precision=True)", "unsupported-dtype", "i32"),
        ("exp(f32, m, algo=2)", "wrong-type", "2"),
        ("exp(f32, m, precision='high')", "wrong-type", "'high'"),
        ("exp(f32, m, precision=True, algo=pl.ExpAlgo.INTRINSIC)", "bad-call", "pl.ExpAlgo.INTRINSIC"),
        ("exp_sub(bf16, bf16, m)", "unsupported-dtype", "bf16"),
        ("exp_sub(f32, f16, m)", "unsupported-dtype", "f16"),
        ("exp_sub(f16, f16, m, dtype=pl.DT_FP16)", "unsupported-dtype", "pl.DT_FP16"),
        ("exp_sub(f16, f16, m, layout=pl.CastLayout.TWO)", "unsupported-option", "pl.CastLayout.TWO"),
        ("exp_sub(f32, f32, m, layout=pl.CastLayout.THREE)", "unsupported-option", "pl.CastLayout.THREE"),
        (f"shift_left(u32, 4, m, mode={MERGING})", "unsupported-option", MERGING),
        (f"shift_left(i64, i64, m, mode={MERGING})", "unsupported-option", MERGING),
        ("shift_left(f32, 1, m)", "unsupported-dtype", "f32"),
        ("shift_left(u32, -1, m)", "out-of-range", "-1"),
        ("shift_right(i64, -1, m)", "out-of-range", "-1"),
        ("shift_left(u32, 1.5, m)", "wrong-type", "1.5"),
        ("shift_left(i8, u8, m)", "unsupported-dtype", "u8"),
        ("shift_left(i32, u32, m)", "unsupported-dtype", "u32"),
        ("shift_left(i64, u64, m)", "unsupported-dtype", "u64"),
        ("shift_left(u16, i32, m)", "unsupported-dtype", "i32"),
        (f"sub(f32, f32, m, mode={MERGING})", "unsupported-option", MERGING),
        (f"reduce_sum(f32, m, merge_mode={MERGING})", "unsupported-option", MERGING),
        ("add(f32, i32, m)", "unsupported-dtype", "i32"),
        ("prelu(f32, 1.0, m)", "wrong-type", "1.0"),
        ("adds(u8, 256, m)", "out-of-range", "256"),
        ("adds(i64, 0.5, m)", "out-of-range", "0.5"),
        ("muls(i8, 2, m)", "unsupported-dtype", "i8"),
        ("muls(bf16, 2, m)", "unsupported-dtype", "bf16"),
        ("div(u8, u8, m)", "unsupported-dtype", "u8"),
        ("abs(u32, m)", "unsupported-dtype", "u32"),
        ("axpy(f32, 2, m)", "wrong-type", "vf.axpy(f32, 2, m)"),
        ("axpy_acc(f16, f32, 2, m)", "unsupported-dtype", "f32"),
        ("muls_cast(f32, 2, m, dtype=pl.DT_BF16)", "unsupported-dtype", "pl.DT_BF16"),
        ("and_(m, u32, m)", "wrong-type", "u32"),
        ("lt(f32, f16, m)", "unsupported-dtype", "f16"),
        ("lt(u8, -1, m)", "out-of-range", "-1"),
        ("lt(u8, u8, m, cmp_dtype=pl.DT_HF8)", "unsupported-dtype", "pl.DT_HF8"),
        ("select(f32, f16, m)", "unsupported-dtype", "f16"),
        ("select(f32, 0.0, m)", "wrong-type", "0.0"),
        ("reduce_max(i64, m, datablock=True)", "unsupported-dtype", "i64"),
        ("reduce_sum(i16, m, dtype=pl.DT_INT16)", "unsupported-dtype", "pl.DT_INT16"),
        ("histogram_acc(u16, i8, m)", "unsupported-dtype", "i8"),
    ],
)
def test_a_broken_constraint_is_an_error_on_the_argument(build, call, kind, culprit):
    diagnostic = error_of(build, f"result = vf.{call}")

    assert (diagnostic.kind, underlined(diagnostic)) == (kind, culprit)


def test_comparing_registers_of_different_dtypes_warns(build):
    (warning,) = warnings_of(build, "result = vf.lt(f32, i32, m)")

    assert (warning.kind, underlined(warning)) == ("mixed-comparison", "i32")


def test_operands_may_be_given_by_keyword_in_either_generation_of_names(build):
    spellings = {
        "r = vf.sub(f32, r, m)": "r = vf.sub(src1=r, src0=f32, mask=m)",
        "r = vf.exp_sub(r, f32, m)": "r = vf.exp_sub(src=r, max_val=f32, preg=m)",
        "r = vf.leaky_relu(r, 0.5, m)": "r = vf.leaky_relu(r, alpha=0.5, mask=m)",
        "k = vf.lt(r, f32, m)": "k = vf.lt(b=f32, a=r, mask=m)",
        "r = vf.select(f32, r, k)": "r = vf.select(src_false=r, src_true=f32, mask=k, mode=pl.MergeMode.ZEROING)",
        "k, w = vf.addc(u32, u32, k, m)": "k, w = vf.addc(u32, u32, carry_in=k, mask=m)",
        "k, w = vf.subc(w, u32, k, m)": "k, w = vf.subc(w, u32, borrow_in=k, mask=m)",
        "r = vf.axpy_acc(f32, r, 2, m)": "r = vf.axpy_acc(dst=f32, src=r, scalar=2, preg=m)",
        "w = vf.xor(w, u32, m)": "w = vf.xor(w, u32, m, dtype=pl.DT_UINT32)",
    }

    def instructions(statements):
        text = build("; ".join(["r = vf.abs(f32, m)", *statements])).source.text
        return [line for line in text.splitlines() if "//" not in line and "#line" not in line]

    assert instructions(spellings.values()) == instructions(spellings)
