"""Names and options from upstream's other versions: what they do, or what their refusal says."""

import subprocess
import sys

import pytest

import pypto_pro.language as pl
from pypto_pro._errors import NotSupported
from pypto_pro.language.parser.diagnostics import FinalRejectionError
from pypto_pro.runtime.platform import NpuArch, PlatformInfo, get_memory_limit, normalize_arch
from tests.support import compile_kernel, error_of, kernel_from, underlined


def set_one(out: pl.Tensor[[16], pl.DT_INT32]):
    with pl.section_vector():
        out[0] = 1


@pytest.mark.parametrize(
    ("call", "spelling"),
    [
        ("pl.store(x, tile, [0, 0], pre_quant_scalar=1)", "scale=0.5"),
        ("pl.move(tile, tile, fp_tile=tile)", "Scaling tile as scale="),
        ("pl.load(tile, x, [0, 0], is_transpose=True)", "order=[1, 0]"),
    ],
)
def test_a_former_keyword_is_an_error_that_gives_todays_spelling(tmp_path, call, spelling):
    found = error_of(compile_kernel, kernel_from(tmp_path, call))

    assert found.kind == "bad-call"
    assert spelling in found.help


@pytest.mark.parametrize(
    "option", [{"mode": "simd"}, {"schedmode": 1}, {"sk_cap": pl.SkCap(1) | pl.SkCap.CAP_4_DISABLE_DCCI_ALL}]
)
def test_an_option_for_scheduling_leaves_the_code_alone(option):
    source = compile_kernel(pl.jit(set_one, **option)).source

    assert source.text == compile_kernel(pl.jit(set_one)).source.text
    assert source.schedule_mode == option.get("schedmode")


@pytest.mark.parametrize("option", [{"mode": "fast"}, {"schedmode": 2}, {"schedmode": True}, {"sk_cap": 4}])
def test_a_bad_value_for_one_is_refused(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        pl.jit(set_one, **option)


def test_order_between_fused_kernels_emits_nothing(tmp_path):
    body = "pl.system.wait_pre_task_end()\npl.system.set_next_task_start(force=False)"

    (function,) = compile_kernel(kernel_from(tmp_path, body)).ir.functions

    assert list(function.calls()) == []


def test_a_kernel_for_the_control_cpu_is_not_supported():
    @pl.jit(mode="aicpu_kernel")
    def kernel(x: pl.Tensor[[16], pl.DT_INT32]):
        return pl.numel(x)

    found = error_of(compile_kernel, kernel)

    assert (underlined(found), "is not supported" in found.message) == ('mode="aicpu_kernel"', True)


def test_several_devices_are_not_supported(tmp_path):
    with pytest.raises(NotSupported, match="create_window is not supported"):
        pl.distribute.create_window(None)

    found = error_of(compile_kernel, kernel_from(tmp_path, "pl.distribute.barrier(x)"))

    assert "barrier is not supported" in found.message
    assert "pl.distribute.barrier" in found.span.text


def test_a_scalar_that_its_dtype_cannot_hold_is_a_final_rejection(tmp_path):
    body = "half = pl.make_tile(pl.TileType([1, 64], pl.DT_FP16))\npl.expands(half, 70000.0)"

    with pytest.raises(FinalRejectionError):
        compile_kernel(kernel_from(tmp_path, body))


def test_inline_warns_and_gives_its_function_back():
    with pytest.warns(DeprecationWarning, match="pl.inline"):
        assert pl.inline(set_one) is set_one


def test_layout_is_another_name_of_tensor_layout():
    assert pl.Layout.NZ is pl.NZ


def test_an_arch_has_several_names():
    assert {normalize_arch(name) for name in ("a5", " 3510", NpuArch.DAV_3510)} == {NpuArch.DAV_3510}
    assert PlatformInfo("Ascend910B3").arch is None
    with pytest.raises(ValueError, match="unknown arch 'sm90'"):
        normalize_arch("sm90")


def test_only_the_950s_memories_are_known():
    assert get_memory_limit(NpuArch.DAV_3510, "Left") == 64 * 1024
    assert get_memory_limit(NpuArch.DAV_2201, "Left") == 0


USES_PYPTO = """
from pypto_pro import emulation
emulation.install()
import pypto
with pypto.options(pass_options={"enable_slice": False}):
    print(pypto.options(name="x")(len) is len, getattr(pypto, "is_real", False))
"""


@pytest.mark.parametrize("is_real", [False, True])
def test_pypto_is_provided_unless_it_is_installed(tmp_path, is_real):
    (tmp_path / "pypto").mkdir()  # by itself, as a clone of upstream in the working folder
    if is_real:
        (tmp_path / "pypto/__init__.py").write_text("from pypto_pro.emulation.pypto import options\nis_real = True")

    done = subprocess.run([sys.executable, "-c", USES_PYPTO], cwd=tmp_path, capture_output=True, text=True, check=True)

    assert done.stdout == f"True {is_real}\n"
