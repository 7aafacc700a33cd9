"""The options of `jit` and the annotations of a kernel."""

from __future__ import annotations

from dataclasses import dataclass, make_dataclass

import pytest

import pypto_pro.language as pl
from pypto_pro._errors import NotSupported
from pypto_pro.frontend.variant import PointerParameter, ScalarParameter, TensorParameter
from pypto_pro.runtime.platform import NpuArch, get_platform_info
from pypto_pro.runtime.tilingkey import TilingKeyField, TilingKeySchema

ROWS = 4


def empty(x: pl.DT_INT32):
    pass


def key(**fields):
    members = {name: TilingKeyField(bits=bits, values=values) for name, (bits, values) in fields.items()}
    return type("Key", (), members)


def test_annotations_are_read_where_the_kernel_is_defined():
    kernels = []
    for dtype in (pl.DT_FP16, pl.DT_INT8):
        Row = pl.Tensor([ROWS, pl.DYNAMIC], dtype, pl.Input, layout=pl.NZ)

        @pl.jit
        def kernel(x: Row, p: pl.Ptr[dtype], *, n: Later):
            pass

        kernels.append(kernel)
    assert kernels[0].binder.parameters([(4, None)]) == (
        TensorParameter("x", pl.DT_FP16, (4, None), pl.NZ),
        PointerParameter("p", pl.DT_FP16),
        ScalarParameter("n", pl.DT_INT64),
    )


Later = pl.DT_INT64


def test_an_annotation_may_name_what_is_defined_after_the_kernel(monkeypatch):
    @pl.jit
    def kernel(x: pl.Tensor[[COLUMNS], pl.DT_FP32]):  # noqa: F821
        pass

    with pytest.raises(TypeError, match=r"parameter x of kernel .* NameError: name 'COLUMNS' is not defined"):
        kernel(None)
    monkeypatch.setitem(globals(), "COLUMNS", 16)
    assert kernel.binder.declared["x"].shape == (16,)


def test_a_function_that_is_no_kernel_stays_as_it_is():
    def plain(x: int, y: Unknown = 1):  # noqa: F821
        return x + y

    assert pl.jit(plain) is plain


def test_a_function_with_a_section_is_a_kernel_that_needs_annotations():
    @pl.jit
    def kernel(x):
        with pl.section_vector():
            pass

    with pytest.raises(TypeError, match="parameter x of kernel has no annotation"):
        kernel[1](None)


@dataclass
class Repeated:
    size: int
    size: float


@pytest.mark.parametrize(
    ("annotation", "said"),
    [
        (pl.Tensor[["M", 4], pl.DT_FP32], "cannot have 'M' as axis 0"),
        (pl.Tensor[[4, 0], pl.DT_FP32], "cannot have 0 as axis 1"),
        (pl.Tensor[[..., 4], pl.DT_FP32], "as axis 0"),
        (pl.Tensor[pl.DT_FP32], "needs a shape and a dtype"),
        (pl.Tensor[[4], float], "needs a shape and a dtype"),
        (pl.Tensor[[4], pl.DT_FP32, pl.ND, pl.NZ], "cannot take TensorLayout.ND"),
        (pl.Tensor[[4], pl.DT_FP32, "NZ"], "cannot take 'NZ'"),
        (pl.Tensor, "cannot be .*Tensor"),
        (pl.Ptr[int], "cannot be Ptr"),
        (pl.DT_FP8E5M2, "cannot be a scalar of type fp8e5m2"),
        (int, "(?s:cannot be int.*annotate it with pl.DT_INT64)"),
        (Repeated, "duplicate field size"),
        (make_dataclass("T", []), "has no fields"),
        (make_dataclass("T", [("a", str)]), "field a cannot be str"),
        (make_dataclass("T", [("a", "int[0]")]), "field a cannot be"),
        (make_dataclass("T", [("a", "int[2049]")]), "field a cannot be"),
        (make_dataclass("T", [("a", "int[2][2]")]), "field a cannot be"),
    ],
)
def test_a_bad_annotation_is_reported_at_its_parameter(annotation, said):
    def kernel(first: pl.DT_INT32, x: annotation):
        pass

    with pytest.raises(TypeError, match=f"parameter x of kernel .*{said}") as caught:
        pl.jit(kernel)(1, None)
    span = caught.value.span
    assert span.text[span.column : span.end_column] == "x: annotation"


def test_a_tiling_class_comes_last_and_nothing_is_starred():
    Tiling = make_dataclass("Tiling", [("a", int)])

    def early(tiling: Tiling, x: pl.DT_INT32): ...

    def starred(*x: pl.DT_INT32): ...

    for function, said in ((early, "must be the last parameter"), (starred, "collects arguments")):
        with pytest.raises(TypeError, match=said):
            pl.jit(function)()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"arch": "sm90"}, "arch must be"),
        ({"auto_mutex": "no"}, "auto_mutex must be True or False"),
        ({"compile_timeout": 0}, "compile_timeout must be a number of seconds"),
        ({"timeout": 5, "compile_timeout": 5}, "older name"),
        ({"pipeline": 2}, "pipeline must be"),
        ({"datatype": {"x": "not a name"}}, "datatype must be"),
        ({"datatype": {"y": "io"}}, "y, which is not a parameter"),
        ({"datatype": {"x": "x"}}, "conflicts with a parameter"),
        ({"tiling_key": key(x=(1, [0]))}, "conflicts with a parameter"),
        ({"tiling_key": key(ROWS=(1, [0]))}, "conflicts with a variable"),
        ({"tiling_key": key(A=(1, [0]))()}, "must be a class"),
        ({"tiling_key": key()}, "has no TilingKeyField"),
        ({"tiling_key": key(A=(0, [0]))}, "0 bits"),
        ({"tiling_key": key(A=(1, []))}, "one or more ints"),
        ({"tiling_key": key(A=(1, [True]))}, "one or more ints"),
        ({"tiling_key": key(A=(1, [3, 3]))}, "repeats a value"),
        ({"tiling_key": key(A=(1, [1, 2, 3]))}, "too many for bits=1"),
        ({"tiling_key": key(A=(33, [0]), B=(32, [0]))}, "takes 65 bits"),
    ],
)
def test_a_bad_option_is_refused_at_decoration(options, said):
    with pytest.raises(ValueError, match=said):
        pl.jit(**options)(empty)


def test_a_key_packs_the_index_of_each_value_with_the_first_field_lowest():
    cls = key(A=(2, [10, 20, 30]), B=(62, [-1, 4]))
    cls.is_valid = lambda self, values: values[0] != 20
    schema = TilingKeySchema(cls)
    assert schema.pack({"B": 4, "A": 30}) == 0b1_10
    assert schema.enumerate_valid() == [(10, -1), (10, 4), (30, -1), (30, 4)]


@pytest.mark.parametrize("arch", ["a5", " A5", "3510", NpuArch.DAV_3510])
def test_each_name_of_the_950_gives_the_same_code_whatever_the_environment_says(monkeypatch, arch):
    expected = pl.jit(empty, arch="auto").compile((), []).source.text
    monkeypatch.setenv("PYPTOPRO_JIT_ARCH", "a3")
    assert pl.jit(empty, arch=arch).compile((), []).source.text == expected


def test_an_older_chip_is_refused_at_the_option_when_the_kernel_is_compiled(monkeypatch):
    @pl.jit(auto_mutex=True, arch="a3")
    def kernel(x: pl.DT_INT32):
        pass

    with pytest.raises(NotSupported, match=r"error\[unsupported-arch\]: arch=a3 is not supported") as caught:
        kernel(1)
    span = caught.value.span
    assert span.text[span.column : span.end_column] == 'arch="a3"'
    monkeypatch.setenv("PYPTOPRO_JIT_ARCH", "a2")
    with pytest.raises(NotSupported, match="PYPTOPRO_JIT_ARCH=a2 is not supported"):
        pl.jit(empty)(1)


def test_the_platform_is_a_950_with_two_vector_cores_to_a_cube_core(device):
    info = get_platform_info()
    assert (info.soc_version, info.arch, info.vector_core_num) == ("DAV_3510", NpuArch.DAV_3510, 2 * info.core_num)
