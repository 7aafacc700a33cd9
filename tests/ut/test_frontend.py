"""What happens at compile time."""

import math
import re
from dataclasses import dataclass
from http import HTTPStatus

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.core.machine import Core
from tests.support import compile_kernel, error_of, kernel_from, warnings_of

Out = pl.Tensor[[8], pl.DT_INT64]


def written(compiled):
    return re.findall(r"pypto::write<int64_t>\(v_out[^,]*, (.*)\);", compiled.source.text)


@pytest.mark.parametrize(
    "expression",
    [
        "2 ** 10 // -3",
        "len(x.shape) + x.shape[-1]",
        "int(math.sqrt(x.shape[1]))",
        "sum([k * k for k in range(5) if k % 2])",
        "max(3, *[4, 9])",
        "{'a': 5}['a']",
        "int(x.shape[0] in {2, 4})",
        "HTTPStatus.OK.value",
        "isinstance([1], list) + 2 * isinstance([1], (int, list)) + 4 * isinstance(1, list)",
        "len(f'{1.5:.3f}')",
        "row.shape[1] if x.dtype == pl.DT_FP32 else 0",
        "7 if pl.DT_FP16.get_bit() in (8, 16) else undefined",
    ],
)
def test_an_expression_of_constants_is_evaluated_as_python(tmp_path, expression):
    x = type("Tensor", (), {"shape": (4, 64), "dtype": pl.DT_FP32})
    row = type("Row", (), {"shape": (1, 64)})
    expected = eval(expression, {"math": math, "HTTPStatus": HTTPStatus, "pl": pl, "x": x, "row": row})

    compiled = compile_kernel(
        kernel_from(tmp_path, f"out[0] = {expression}", "import math\nfrom http import HTTPStatus")
    )

    assert written(compiled) == [str(expected)]


def test_constants_stay_constant_through_helpers_and_branches_that_agree(tmp_path):
    body = "if n: k = ceil_div(9, 2)\nelse: k = 5\nout[0] = pl.constexpr(k)"

    kernel = kernel_from(tmp_path, body, "def ceil_div(a, b):\n    return -(-a // b)")

    assert written(compile_kernel(kernel)) == ["5"]


def test_a_compiled_kernel_knows_when_a_value_that_it_read_has_changed():
    @dataclass
    class Config:
        rows: int

    config, sizes, unread = Config(np.int64(3)), [4, 5], 0

    @pl.jit
    def kernel(out: Out):
        with pl.section_vector():
            out[0] = config.rows * sizes[1]

    compiled = compile_kernel(kernel)
    unread += 1
    assert written(compiled) == ["15"]
    assert compiled.is_current()

    config.rows = 4
    assert not compiled.is_current()
    config.rows = 3
    sizes[1] = 6
    assert not compiled.is_current()


@pytest.mark.parametrize("table", [{0: [1, 2]}, np.array([[1, 2]])])
def test_a_table_that_is_changed_in_place_counts_as_changed(table):
    @pl.jit
    def kernel(out: Out):
        out[0] = table[0][1]

    compiled = compile_kernel(kernel)
    assert compiled.is_current()

    table[0][1] += 1
    assert not compiled.is_current()


def test_a_helper_that_may_fall_off_its_end_is_legal_with_a_warning(tmp_path):
    kernel = kernel_from(tmp_path, "out[0] = sign(n)", "def sign(k):\n if k > 0: return 1\n if k <= 0: return k")

    assert [found.kind for found in warnings_of(compile_kernel, kernel)] == ["undefined-name"]


@pytest.mark.parametrize("cores", [(Core.VECTOR,), (Core.CUBE,), (Core.CUBE, Core.VECTOR), ()])
def test_a_kernel_runs_on_the_cores_that_have_a_section(cores):
    def work(out):
        if Core.CUBE in cores:
            with pl.section_cube():
                out[0] = 1
        if Core.VECTOR in cores:
            with pl.section_vector():
                out[1] = 2

    @pl.jit
    def kernel(out: Out):
        work(out)

    assert compile_kernel(kernel).source.cores == (cores or (Core.CUBE, Core.VECTOR))


def test_a_section_counts_although_the_other_core_returns_before_it():
    @pl.jit
    def kernel(out: Out):
        with pl.section_vector():
            out[0] = 1
            return
        with pl.section_cube():
            out[1] = 2

    assert sorted(written(compile_kernel(kernel))) == ["1", "2"]


def test_a_cube_kernel_may_use_outside_its_section_what_the_section_assigned():
    @pl.jit
    def kernel(out: Out):
        with pl.section_cube():
            k = 3
        out[0] = k

    assert written(compile_kernel(kernel)) == ["3"]


def test_work_that_no_core_of_the_kernel_can_do_is_not_dropped_in_silence():
    @pl.jit
    def kernel(out: Out):
        pl.load(pl.make_tile(pl.TileType([1, 8], pl.DT_INT64), addr=0), out, [0])
        with pl.section_cube():
            pass

    assert "runs on a vector core" in error_of(compile_kernel, kernel).message
