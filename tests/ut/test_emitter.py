"""Run pytest with `--update-golden` to rewrite the expected files, and review them as a diff."""

import struct
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend_cce.emit import literals
from backend_cce.emit.emitter import emit
from pypto_pro.core.dtypes import F32
from pypto_pro.ir.parser import parse
from pypto_pro.ir.text import to_text
from tests.support import compile_kernel, error_of, kernel_from
from tests.ut.golden import kernels

GOLDEN = Path(kernels.__file__).parent
KERNELS = [kernels.rows, kernels.scalars]


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.__name__)
@pytest.mark.parametrize("suffix", ["cpp", "ir"])
def test_the_output_is_what_was_reviewed(kernel, suffix, request):
    compiled = compile_kernel(kernel)
    text = compiled.source.text if suffix == "cpp" else to_text(compiled.ir).replace(f"{GOLDEN}/", "")
    path = GOLDEN / f"{kernel.__name__}.{suffix}"
    if request.config.getoption("--update-golden"):
        path.write_text(text, encoding="utf-8")

    assert text == path.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["rows", "scalars"])
def test_ir_text_holds_all_that_the_emitter_needs(name):
    def code(text):
        return [line for line in text.splitlines() if not line.strip().startswith("//")]

    kernel = parse((GOLDEN / f"{name}.ir").read_text(encoding="utf-8"))

    assert code(emit(kernel).text) == code((GOLDEN / f"{name}.cpp").read_text(encoding="utf-8"))


@pytest.mark.parametrize("text", ["kernel", 'kernel "k"() @"f":1 on vector { %a = 1 @2 }', 'kernel "k"(%a: fp33) @1'])
def test_bad_ir_text_is_refused(text):
    assert error_of(parse, text).kind == "bad-ir"


def test_each_instruction_can_be_traced_to_its_python_call():
    source = compile_kernel(kernels.rows).source
    span = next(source.spans[n] for n, line in enumerate(source.text.split("\n"), 1) if "vexpdif" in line)

    assert span.text[span.column :].startswith("vf.exp_sub(")
    assert span.caller.text.strip().startswith("scaled_exp(")


def test_names_that_the_device_compiler_owns_are_harmless(tmp_path):
    names = ["half", "block_idx", "NULL", "int", "Stride", "__x", "_x", "x_", "名", "_u540d"]
    body = "".join(f"{name} = n + {k}\n" for k, name in enumerate(names)) + f"out[0] = {' + '.join(names)}"

    text = compile_kernel(kernel_from(tmp_path, body)).source.text

    declared = [line.split()[2] for line in text.splitlines() if line.strip().startswith("const int64_t")]
    assert len(set(declared)) == len(names) - 1  # n + 0 is n
    assert all(name.isascii() and name.startswith("v_") and "__" not in name for name in declared)


@settings(derandomize=True, database=None)
@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_a_float_literal_reads_back_as_the_same_bits(value):
    assert struct.pack("f", float(literals.number(value, F32).removesuffix("f"))) == struct.pack("f", value)
