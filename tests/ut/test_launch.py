"""What a launch hands to its launcher, and what it refuses before anything runs."""

import copy
import ctypes
import dataclasses
import pickle
import struct
import sys
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
import torch
import torch_npu

import pypto_pro.language as pl
from pypto_pro._errors import PyptoProError
from pypto_pro.runtime.jit import Kernel
from pypto_pro.runtime.report import collect
from pypto_pro.runtime.target import select_target
from pypto_pro.runtime.tilingkey import TilingKeyField
from tests.support import error_of


@pytest.fixture(autouse=True)
def launches(monkeypatch):
    """Every launch that reaches a launcher."""
    seen = []

    def build(kernel, compiled, target, for_debugger):
        def launch(blocks, stream, arguments):
            seen.append(SimpleNamespace(target=target, blocks=blocks, stream=stream, arguments=arguments, of=compiled))

        return SimpleNamespace(launch=launch)

    monkeypatch.setattr(Kernel, "_build", build)
    monkeypatch.delenv("PYPTO_PRO_TARGET")
    scale._built.clear()
    return seen


def taking(annotation):
    @pl.jit
    def kernel(x: annotation, unused: pl.DT_BOOL = False):
        pass

    return kernel


def floats(*shape):
    return np.zeros(shape, np.float32)


@pl.jit
def scale(
    x: pl.Tensor[[pl.DYNAMIC, 8], pl.DT_FP32],
    y: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32, pl.Output],
    factor: pl.DT_FP32 = 0.5,
):
    pass


def test_arguments_come_in_parameter_order_and_then_the_extents(launches):
    x, y = floats(2, 8), floats(3, 5)
    x.flags.writeable = False
    scale[4](y=y, x=x)
    (launch,) = launches
    buffers = [(b.parameter, b.address, b.size, b.writable) for b in launch.arguments[:2]]
    assert buffers == [("x", x.ctypes.data, 64, False), ("y", y.ctypes.data, 60, True)]
    assert (launch.target, launch.blocks, launch.arguments[2:]) == ("cpu", 4, [0x3F000000, 2, 3, 5])


def test_none_is_a_null_tensor_with_empty_extents(launches):
    scale(floats(2, 8), None)
    assert (launches[0].arguments[1].address, launches[0].arguments[3:]) == (0, [2, 0, 0])


def test_a_refusal_points_at_the_launch_and_at_the_parameter():
    with pytest.raises(TypeError) as caught:
        scale(floats(2, 8), np.zeros((2, 8), np.float16))
    (diagnostic,) = caught.value.diagnostics
    assert diagnostic.message == "argument y of scale has dtype float16, but is declared DT_FP32"
    assert diagnostic.span.text.strip().startswith("scale(floats")
    note = diagnostic.notes[0].span
    assert note.text[note.column :].startswith("y: pl.Tensor")


MATRIX = pl.Tensor[[pl.DYNAMIC, 8], pl.DT_FP32]


@pytest.mark.parametrize(
    ("annotation", "value", "kind", "said"),
    [
        (MATRIX, [[0.0] * 8], TypeError, "must be a torch tensor, a numpy array or None, but is of type list"),
        (MATRIX, floats(8), ValueError, "its rank must be 2"),
        (MATRIX, floats(2, 9), ValueError, r"has shape \[2, 9\], but axis 1 must be 8"),
        (MATRIX, floats(0, 8), ValueError, "no axis may be empty"),
        (MATRIX, floats(8, 8).T, ValueError, r"not contiguous: shape \[8, 8\] has strides \[1, 8\]"),
        (MATRIX, torch.zeros(1, 8).expand(4, 8), ValueError, r"has strides \[0, 1\]"),
        (MATRIX, torch.zeros(2, 8).to_sparse(), TypeError, "has no memory of its own"),
        (MATRIX, torch.zeros(2, 8, device="meta"), ValueError, "is on meta"),
        (MATRIX, floats(2, 8).astype(">f4"), TypeError, "byte order"),
        (pl.Tensor[[2, 2, ...], pl.DT_FP32], floats(2), ValueError, "rank must be at least 2"),
        (pl.Tensor[[pl.STATIC], pl.DT_FP32], None, ValueError, "cannot be None"),
        (pl.Tensor[[4], pl.DT_FP4E2M1], np.zeros(4, ml_dtypes.float4_e2m1fn), TypeError, "one value to a byte"),
        (pl.Tensor[[8, 2], pl.DT_FP32, pl.DN], floats(2, 8).T, ValueError, "not contiguous"),
        (pl.Tensor[[2, 4, 4], pl.DT_FP32, pl.DN], torch.zeros(2, 4, 4).mT, ValueError, "not contiguous"),
        (pl.Ptr[pl.DT_FP32], torch.tensor([1 + 2j]).conj().imag, ValueError, "lazily negated"),
        (pl.Ptr[pl.DT_UINT8], torch.tensor([1 + 2j]).conj(), ValueError, "or conjugated"),
        (pl.Ptr[pl.DT_FP32], 4096, TypeError, "but is the int 4096"),
        (pl.Ptr[pl.DT_FP32], floats(4)[::-1], ValueError, "negative stride"),
        (pl.Ptr[pl.DT_FP32], np.array([None]), TypeError, "not plain data"),
        (pl.DT_INT32, 1.0, TypeError, "must be an int"),
        (pl.DT_INT32, 3_000_000_000, ValueError, "int32 cannot hold"),
        (pl.DT_INT32, 2**32, ValueError, "int32 cannot hold"),
        (pl.DT_UINT8, -1, ValueError, "uint8 cannot hold"),
        (pl.DT_FP32, 1, TypeError, "must be a float"),
        (pl.DT_FP32, 1e39, ValueError, "fp32 cannot hold"),
        (pl.DT_FP32, torch.tensor(1.0), TypeError, "must be a float"),
        (pl.DT_BOOL, 1, TypeError, "must be a bool"),
        (pl.DT_FP16, 1.0, TypeError, "a launch cannot pass"),
    ],
)
def test_an_unfit_argument_is_refused_by_name(launches, annotation, value, kind, said):
    with pytest.raises(kind, match=f"argument x of kernel .*{said}"):
        taking(annotation)(value)
    assert not launches


@pytest.mark.parametrize(
    ("launch", "kind", "said"),
    [
        (lambda x: scale(x), TypeError, "missing a required argument: 'y'"),
        (lambda x: scale(x, x, 1.0, 2), TypeError, "takes 3 arguments, but was given 4"),
        (lambda x: scale(x, x, facter=1.0), TypeError, "has no parameter facter"),
        (lambda x: scale(x, x, x=x), TypeError, "multiple values"),
        (lambda x: scale[0], ValueError, "block count"),
        (lambda x: scale[True], ValueError, "block count"),
        (lambda x: scale[None, 2.0], ValueError, "block count"),
        (lambda x: scale[()], ValueError, "block count"),
        (lambda x: scale[2, 4], ValueError, "the stream of scale must be"),
        (lambda x: scale[None, 1, {"a": 1}], ValueError, "takes no tiling key"),
    ],
)
def test_a_malformed_launch_is_refused(launch, kind, said):
    with pytest.raises(kind) as caught:
        launch(floats(2, 8))
    assert said in caught.value.message


@pytest.mark.parametrize(
    ("dtype", "value", "code"),
    [
        (pl.DT_INT8, -128, "q"),
        (pl.DT_INT64, np.int16(-2), "q"),
        (pl.DT_UINT64, 2**64 - 1, "Q"),
        (pl.DT_INT32, True, "q"),
        (pl.DT_BOOL, np.True_, "?7x"),
        (pl.DT_FP32, 0.1, "f4x"),
        (pl.DT_FP32, -0.0, "f4x"),
        (pl.DT_FP32, np.float32("-inf"), "f4x"),
    ],
)
def test_a_scalar_is_passed_as_its_bits(launches, dtype, value, code):
    taking(dtype)(value)
    assert launches[0].arguments[0].to_bytes(8, "little") == struct.pack(f"<{code}", value)


@pytest.mark.parametrize(
    ("dtype", "theirs"),
    [
        (pl.DT_BF16, ml_dtypes.bfloat16),
        (pl.DT_FP8E4M3FN, ml_dtypes.float8_e4m3fn),
        (pl.DT_FP8E8M0, ml_dtypes.float8_e8m0fnu),
        (pl.DT_FP8E5M2, np.uint8),
        (pl.DT_UINT32, np.int32),
        (pl.DT_FP4E1M2, np.uint8),
        (pl.DT_HF8, np.uint8),
        (pl.DT_BOOL, np.bool_),
    ],
)
def test_narrow_and_unsigned_types_take_their_own_dtype_or_integers(launches, dtype, theirs):
    array = np.zeros(4, theirs)
    taking(pl.Tensor[[4], dtype])(array)
    assert launches[0].arguments[0].size == array.nbytes


@pytest.mark.parametrize(
    ("annotation", "theirs"),
    [
        (pl.Tensor[[4], pl.DT_UINT32], np.int64),
        (pl.Tensor[[4], pl.DT_UINT32], np.float32),
        (pl.Tensor[[4], pl.DT_UINT16], np.uint8),
        (pl.Tensor[[4], pl.DT_FP8E4M3FN], ml_dtypes.float8_e5m2),
        (pl.Ptr[pl.DT_FP32], np.float64),
        (pl.Ptr[pl.DT_FP32], np.int32),
        (pl.Ptr[pl.DT_FP16], ml_dtypes.bfloat16),
        (pl.Ptr[pl.DT_INT32], np.int64),
        (pl.Ptr[pl.DT_INT8], np.float16),
    ],
)
def test_elements_that_would_be_misread_are_a_mistake_at_every_launch(launches, monkeypatch, annotation, theirs):
    monkeypatch.delenv("PYPTO_PRO_MODE", raising=False)
    kernel, array = taking(annotation), np.ones(4, theirs)
    with collect() as found:
        kernel(array)

    with pytest.raises(TypeError, match=f"argument x of kernel has dtype {array.dtype}, but is declared"):
        kernel(array)

    assert [(finding.kind, finding.severity) for finding in found] == [("launch-type", "error")]
    assert len(launches) == 1


@pytest.mark.parametrize(("dtype", "theirs"), [(pl.DT_BF16, np.uint16), (pl.DT_INT32, np.uint32)])
def test_a_pointer_given_its_bits_in_other_integers_gets_advice(dtype, theirs):
    with collect() as found:
        taking(pl.Ptr[dtype])(np.ones(4, theirs))
    assert [(finding.kind, finding.severity) for finding in found] == [("launch-type", "warning")]


@pytest.mark.parametrize(
    ("dtype", "theirs"), [(pl.DT_UINT8, np.float64), (pl.DT_FP32, np.uint8), (pl.DT_UINT16, np.int16)]
)
def test_bytes_on_either_side_of_a_pointer_fit_anything(dtype, theirs):
    with collect() as found:
        taking(pl.Ptr[dtype])(np.ones(4, theirs))
    assert not found


def test_an_int32_takes_unsigned_bits_only_if_it_becomes_a_scale(launches):
    @pl.jit
    def kernel(out: pl.Tensor[[16, 32], pl.DT_INT8], row: pl.DT_INT32, bits: pl.DT_INT32):
        acc = pl.make_tile(pl.TileType([16, 32], pl.DT_FP32, pl.MemorySpace.Acc))
        with pl.section_cube():
            pl.store(out, acc, [row, 0], scale=bits if row == 0 else 0x3F80_0000)

    @pl.jit
    def plain(out: pl.Tensor[[16, 32], pl.DT_INT8], row: pl.DT_INT32, bits: pl.DT_INT32):
        acc = pl.make_tile(pl.TileType([16, 32], pl.DT_FP32, pl.MemorySpace.Acc))
        with pl.section_cube():
            pl.store(out, acc, [row, 0], scale=bits)

    out, minus_two = np.zeros((16, 32), np.int8), 0xC000_0000
    kernel(out, 0, minus_two)
    with pytest.raises(ValueError, match="argument row of plain is 3221225472, which int32 cannot hold"):
        plain(out, minus_two, minus_two)

    assert launches[0].arguments[2] == 0xFFFF_FFFF_C000_0000


def reading(annotation):
    @pl.jit
    def kernel(x: annotation, out: pl.Ptr[pl.DT_FP32]):
        with pl.section_vector():
            pl.make_tensor(out, [1])[0] = pl.make_tensor(x, [16, 64], dtype=pl.DT_FP32)[0, 8]

    return kernel


@pytest.mark.parametrize("annotation", [pl.Tensor[[16, 64], pl.DT_FP32], pl.Ptr[pl.DT_FP32]])
def test_a_fractal_tensor_is_not_read_as_rows(device, annotation):
    kernel, rows = reading(annotation), torch.zeros(16, 64, device=device)
    kernel(rows, rows)
    with pytest.raises(TypeError, match="x of kernel has format FRACTAL_NZ, but the kernel takes it for rows"):
        kernel(torch_npu.npu_format_cast(rows, 29), rows)


@pytest.mark.parametrize("annotation", [pl.Tensor[[16, 64], pl.DT_FP32, pl.NZ], pl.Ptr[pl.DT_UINT8]])
def test_a_fractal_tensor_fits_the_nz_layout_and_a_pointer_to_bytes(launches, device, annotation):
    rows = torch.zeros(16, 64, device=device)
    reading(annotation)(torch_npu.npu_format_cast(rows, 29), rows)
    assert len(launches) == 1


def test_autograd_learns_which_tensors_a_launch_writes(device):
    x = torch.ones(16, 64, device=device, requires_grad=True)
    read, written = x.exp(), x.exp()

    reading(pl.Ptr[pl.DT_FP32])(read.detach(), written.detach())

    read.sum().backward()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        written.sum().backward()


def test_kernels_that_share_a_loop_variable_are_warned_about():
    kernels = []
    for size in (1, 2):

        @pl.jit
        def kernel(n: pl.DT_INT64):
            n += size  # noqa: B023

        kernels.append(kernel)
    kernels[1](0)
    with collect() as found:
        kernels[0](0)
    assert [warning.kind for warning in found] == ["rebound-variable"]


def test_a_pointer_reaches_from_the_first_element_of_a_view_to_its_last(launches, device):
    for base in (floats(4, 8), torch.zeros(4, 8, device=device)):
        taking(pl.Ptr[pl.DT_UINT8])(base[1:3, 2:5])
    assert [launch.arguments[0].size for launch in launches] == [(8 + 3) * 4] * 2


def test_only_static_axes_make_new_variants(launches):
    kernel = taking(pl.Tensor[[pl.DYNAMIC, pl.STATIC, ...], pl.DT_FP32])
    for shape in [(1, 2), (5, 2), (1, 3), (1, 2, 1), (9, 2)]:
        kernel(floats(*shape))
    variants = [id(launch.of) for launch in launches]
    assert [variants.index(variant) for variant in variants] == [0, 0, 2, 3, 0]
    assert len(kernel._built) == 3


@dataclasses.dataclass
class Base:
    flag: bool


LENGTH = 3


@dataclasses.dataclass
class Tiling(Base):
    count: int
    weights: "float[LENGTH]"
    sizes: "int[2]"
    last: "bool[1]"


TILING = Tiling(True, -5, [0.5, 2, -1.0], np.array([7, 2**40]), (1,))


def test_a_tiling_object_is_laid_out_as_c_would(launches):
    class Struct(ctypes.Structure):
        _fields_ = (
            ("flag", ctypes.c_bool),
            ("count", ctypes.c_int64),
            ("weights", ctypes.c_float * 3),
            ("sizes", ctypes.c_int64 * 2),
            ("last", ctypes.c_bool),
        )

    @pl.jit
    def kernel(x: pl.Ptr[pl.DT_FP32], tiling: Tiling):
        pass

    expected = bytes(Struct(True, -5, (0.5, 2, -1), (7, 2**40), True))
    packed = np.frombuffer(expected, np.uint8)
    kernel(None, TILING)
    kernel(None, packed)
    assert (launches[0].arguments[1], launches[1].arguments[1].address) == (expected, packed.ctypes.data)


@pytest.mark.parametrize(
    ("tiling", "kind", "said"),
    [
        (dataclasses.replace(TILING, sizes=[1]), ValueError, "has 1 elements in field sizes"),
        (dataclasses.replace(TILING, sizes=4), TypeError, "needs a sequence for field sizes"),
        (dataclasses.replace(TILING, count=1.5), TypeError, "field count that must be an int"),
        (dataclasses.replace(TILING, count=2**63), ValueError, "field count .* int64 cannot hold"),
        (dataclasses.replace(TILING, weights=[1, 2, "3"]), TypeError, "field weights that must be a float"),
        (dataclasses.replace(TILING, flag="no"), TypeError, "field flag that must be a bool"),
        (Base(True), TypeError, "must be a Tiling"),
        (Tiling, TypeError, "must be a Tiling"),
        (np.zeros(8, np.uint8), ValueError, "holds 8 bytes, but the tiling struct has 56"),
    ],
)
def test_an_unfit_tiling_object_is_refused(tiling, kind, said):
    @pl.jit
    def kernel(x: pl.Ptr[pl.DT_FP32], tiling: Tiling):
        pass

    with pytest.raises(kind, match=f"argument tiling of kernel .*{said}"):
        kernel(None, tiling)


class Key:
    Mode = TilingKeyField(bits=2, values=[5, 7, 9])
    Wide = TilingKeyField(bits=1, values=[0, 1])

    def is_valid(self, key):
        return key != (9, 1)


@pl.jit(tiling_key=Key, datatype={"x": "io", "y": "io"})
def keyed(x: pl.Ptr[pl.DT_UINT8], y: pl.Ptr[pl.DT_UINT8]):
    pass


KEY, HALVES = {"Wide": 1, "Mode": 7}, {"x": pl.DT_FP16, "y": pl.DT_FP16}


def test_keys_and_dtypes_choose_the_variant():
    keyed[None, 1, KEY, HALVES](None, None)
    keyed[None, 2, dict(reversed(KEY.items())), HALVES](None, None)
    assert [constants for constants, *_ in keyed._built] == [(("Mode", 7), ("Wide", 1), ("io", pl.DT_FP16))]


@pytest.mark.parametrize(
    ("choices", "kind", "said"),
    [
        ((), ValueError, "takes a tiling key and dtypes"),
        ((KEY,), ValueError, "takes a tiling key and dtypes"),
        (({"Mode": 7}, HALVES), ValueError, "is a dict with Mode and Wide"),
        ((KEY | {"Mode": 6}, HALVES), ValueError, "Mode cannot be 6"),
        ((KEY | {"Mode": 9}, HALVES), ValueError, "is_valid rejects"),
        ((KEY, {"x": pl.DT_FP16}), ValueError, "a dict with x and y"),
        ((KEY, HALVES | {"y": pl.DT_FP32}), ValueError, "dtypes for io disagree"),
        ((KEY, HALVES | {"y": torch.float16}), TypeError, "must be a pl.DT_"),
    ],
)
def test_a_bad_key_is_refused_at_the_subscript(choices, kind, said):
    with pytest.raises(kind, match=said):
        keyed[(None, 1, *choices)]


def test_a_tensor_in_use_must_have_the_dtype_that_the_launch_names():
    @pl.jit(datatype={"x": "io", "unused": "io"})
    def kernel(x: pl.Ptr[pl.DT_UINT8], unused: pl.Ptr[pl.DT_UINT8]):
        with pl.section_vector():
            pl.make_tensor(x, [4], dtype=io)[0] = 1.0  # noqa: F821

    launch, halves = kernel[None, 1, {"x": pl.DT_FP16, "unused": pl.DT_FP16}], np.zeros(4, np.float16)
    launch(halves, floats(1))
    launch(halves.view(np.uint8), None)
    with pytest.raises(TypeError, match="x of kernel has dtype bfloat16, but the launch's dtypes give it DT_FP16"):
        launch(halves.view(ml_dtypes.bfloat16), None)


def test_a_kernel_is_copied_and_pickled_as_a_function_is():
    assert copy.deepcopy(scale) is scale
    assert pickle.loads(pickle.dumps(scale)) is scale


def test_device_tensors_go_to_the_emulated_or_the_real_npu(launches, device, monkeypatch):
    x, stream = torch.zeros(2, 8, device=device), torch.npu.Stream()
    for emulated in (True, False):
        monkeypatch.setattr(torch.npu, "is_emulated", emulated, raising=False)
        scale[stream, 1](x, x)
        scale(None, None)
        scale(floats(2, 8), None)
    assert [launch.target for launch in launches] == ["cpu", "cpu", "cpu", "npu", "npu", "cpu"]
    assert (launches[0].stream, launches[0].arguments[0].address) == (stream, x.data_ptr())


def test_host_tensors_are_taken_only_where_no_npu_exists(launches, device, monkeypatch):
    x = torch.zeros(2, 8)
    with pytest.raises(ValueError, match="argument x of scale is on cpu"):
        scale(x, x)
    monkeypatch.setattr(torch.npu, "is_available", lambda: False)
    scale(x, floats(2, 8))
    assert [launch.target for launch in launches] == ["cpu"]


@pytest.mark.parametrize(
    ("variable", "places", "said"),
    [
        ("", ("host", "npu"), "x of scale is on cpu, but other arguments are on npu:0"),
        ("", ("npu", "numpy"), "y of scale is a numpy array, but other arguments are on npu:0"),
        ("npu", ("numpy", "numpy"), "is a numpy array, but PYPTO_PRO_TARGET is npu"),
        ("npu", ("npu", "npu"), "is on an emulated npu, but PYPTO_PRO_TARGET is npu"),
        ("gpu", ("numpy", "numpy"), "PYPTO_PRO_TARGET must be cpu or npu"),
    ],
)
def test_nothing_falls_back_to_another_target(device, monkeypatch, variable, places, said):
    monkeypatch.setenv("PYPTO_PRO_TARGET", variable)
    monkeypatch.setattr(torch.npu, "is_emulated", True, raising=False)
    arrays = {"host": torch.zeros(2, 8), "npu": torch.zeros(2, 8, device=device), "numpy": floats(2, 8)}
    with pytest.raises(ValueError, match=said):
        scale(*(arrays[place] for place in places))


def test_tensors_of_two_devices_are_refused(device):
    first, second = (torch.device("npu", index) for index in (0, 1))
    with pytest.raises(ValueError, match="argument y of scale is on npu:1, but other arguments are on npu:0"):
        select_target({first: "x", second: "y"}, scale.binder.refuse)


def test_numpy_arrays_need_no_torch(launches, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)  # importing it would raise
    taking(MATRIX)(floats(2, 8))
    assert launches[0].target == "cpu"


def test_a_mistake_in_the_kernel_is_reported_before_one_in_the_launch():
    @pl.jit
    def kernel(x: pl.DT_INT32):
        x = missing  # noqa: F821, F841

    with pytest.raises(PyptoProError, match=r"error\[undefined-name\]"):
        kernel("text")


def test_the_dump_folder_gets_the_ir_and_the_cpp_of_each_variant(launches, monkeypatch, tmp_path):
    @pl.jit(name="../a b")
    def kernel(x: pl.DT_INT32):
        pass

    monkeypatch.setenv("PYPTO_PRO_DUMP", str(tmp_path / "new"))
    kernel(1)
    cpp, ir = sorted((tmp_path / "new").iterdir())
    assert (cpp.name[:7], cpp.read_text(), ir.name) == ("___a_b-", launches[0].of.source.text, f"{cpp.stem}.ir")
    monkeypatch.setenv("PYPTO_PRO_DUMP", str(cpp))
    with pytest.raises(PyptoProError, match="cannot write to PYPTO_PRO_DUMP"):
        taking(pl.DT_INT32)(1)


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_a_duration_is_no_number_though_numpy_calls_it_an_integer(unit):
    @dataclasses.dataclass
    class Tiling:
        count: int
        scale: float

    @pl.jit
    def kernel(count: pl.DT_INT64, scale: pl.DT_FP32, tiling: Tiling, rows: pl.constexpr = 1):
        pass

    span, tiling = np.timedelta64(5, unit), Tiling(1, 1.0)

    for arguments in ((span, 1.0, tiling), (1, span, tiling), (1, 1.0, Tiling(span, 1.0)), (1, 1.0, Tiling(1, span))):
        assert error_of(kernel, *arguments).kind == "launch-type"
    assert error_of(kernel, 1, 1.0, tiling, rows=span).kind == "launch-type"
    assert "timedelta64" in error_of(lambda: kernel[span](1, 1.0, tiling)).message
