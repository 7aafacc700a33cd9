"""The NPU build, against a stand-in for bisheng. No real one has seen these command lines."""

import dataclasses
import os
import select
import shlex

import pytest

from backend_cce.files import INCLUDE
from backend_cce.source import KernelSource, Slot
from backend_cce.toolchain.npu_toolchain import Toolchain
from pypto_pro._errors import RuntimeFailure
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.machine import Core
from pypto_pro.runtime.npu import NpuLauncher, build
from tests.stand_ins import install_pto

DEFINITION, LOAD = Span("demo.py", 3, 0, 3, "def demo(a, k, n):"), Span("demo.py", 9, 4, 11, "    pl.load(t, a, [0])")
SLOTS = (Slot("v_a", "half", True), Slot("v_k", "float", False), Slot("v_n", "int32_t", False))
SOURCE = KernelSource("k_demo", "// kernel\n", SLOTS, (Core.VECTOR,), DEFINITION, {20: LOAD})
SUCCEED = 'for last; do :; done; printf "%s\\n" "$@" > "$last"; echo >> "$0.runs"'


@pytest.fixture
def cann(tmp_path, monkeypatch):
    home = tmp_path / "a {cann} folder"
    for name in ["ASCEND_TOOLKIT_HOME", "PYPTO_PRO_DIALECT", "PYPTO_PRO_NPU_FLAGS"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(home))
    monkeypatch.setenv("PYPTO_PRO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", os.defpath)
    install_bisheng(home, SUCCEED)
    return home


def install_bisheng(home, script, version="15.0.5"):
    compiler = home / "tools/bisheng_compiler/bin/bisheng"
    compiler.parent.mkdir(parents=True, exist_ok=True)
    compiler.write_text(f'#!/bin/sh\nif [ "$1" = --version ]; then echo {version}; exit; fi\n{script}\n')
    compiler.chmod(0o755)
    os.utime(compiler, (0, 0))


def command_line(source, home):
    """What the stand-in was given, with short names for the folders."""
    *words, library = build(source).read_text().splitlines()
    text = " ".join([*words, library]).replace(os.path.dirname(library) + "/", "")
    return text.replace(str(home), "H").replace(str(INCLUDE), "OURS")


def test_the_default_command_line_is_pinned(cann, monkeypatch):
    monkeypatch.setenv("ASCEND_TOOLKIT_HOME", "/T")

    assert command_line(SOURCE, cann) == (
        "--cce-aicore-arch=dav-c310-vec -fPIC -shared -xcce -DREGISTER_BASE -O3 -std=c++17 -I/T/include"
        " -IH/include -IH/pkg_inc -IH/pkg_inc/runtime -IH/pkg_inc/profiling -IH/include/experiment/runtime"
        " -IH/include/experiment/msprof -IH/pkg_inc/runtime/runtime -IOURS"
        " -mllvm -cce-aicore-stack-size=0x8000 -mllvm -cce-aicore-function-stack-size=0x8000"
        " -mllvm -cce-aicore-record-overflow=false -mllvm -cce-aicore-addr-transform"
        " -mllvm -cce-aicore-dcci-insert-for-scalar=false --cce-auto-sync=off"
        " -mllvm -tile-fusion-skip-reduceop-fusion=true -mllvm -tile-fusion-skip-legality-check=false"
        " --cce-disable-kernel-global-attr-check --enable-pto-tile-fusion"
        " -Wno-parentheses-equality -Wno-unused-command-line-argument -Wno-c++20-extensions -Wno-cce-compat"
        " call_kernel.cpp -L H/lib64/ -lruntime -lprofapi -o kernel.so"
    )


@pytest.mark.parametrize(
    ("dialect", "cores", "target", "entry"),
    [
        ("cce", [Core.CUBE], "--cce-aicore-arch=dav-c310-cube -fPIC -shared -xcce", "AICORE"),
        ("cce", Core, "--cce-aicore-arch=dav-c310 --cce-fatobj-link -fPIC -shared -xcce", "AICORE"),
        ("asc", [Core.VECTOR], "--npu-arch=dav-3510 -fPIC -shared -xasc", "__vector__"),
        ("asc", [Core.CUBE], "--npu-arch=dav-3510 -fPIC -shared -xasc", "__cube__"),
        ("asc", Core, "--npu-arch=dav-3510 -fPIC -shared -xasc", "__mix__(1, 2)"),
    ],
)
def test_the_dialect_and_the_cores_choose_the_target(cann, monkeypatch, dialect, cores, target, entry):
    monkeypatch.setenv("PYPTO_PRO_DIALECT", dialect)
    source = dataclasses.replace(SOURCE, cores=tuple(cores))

    assert command_line(source, cann).startswith(target)
    assert f"__global__ {entry} void k_demo(" in (build(source).parent / "call_kernel.cpp").read_text()


@pytest.mark.parametrize(
    ("dialect", "printing", "more_libraries"),
    [
        ("cce", "--cce-enable-print -D_DEBUG -DCCEBlockMaxSize=1048576 -DPTOAS_ENABLE_CCE_PRINT=1", ""),
        ("asc", "-isystem H/asc/include -isystem H/asc", " -lascendcl"),
    ],
)
def test_printing_and_the_users_flags_come_after_ours(cann, monkeypatch, dialect, printing, more_libraries):
    monkeypatch.setenv("PYPTO_PRO_DIALECT", dialect)
    monkeypatch.setenv("PYPTO_PRO_NPU_FLAGS", "-O2 '-DX={$(y)}'")

    assert command_line(dataclasses.replace(SOURCE, prints=True), cann).endswith(
        f"{printing} -O2 -DX={{$(y)}} call_kernel.cpp -L H/lib64/ -lruntime -lprofapi{more_libraries} -o kernel.so"
    )


@pytest.mark.parametrize(
    ("release", "has_asc_headers", "language"),
    [("9.1", True, "-xcce"), ("9.2.0-beta.2", True, "-xcce"), ("latest", True, "-xasc"), ("latest", False, "-xcce")],
)
def test_the_installed_cann_chooses_the_dialect(cann, monkeypatch, release, has_asc_headers, language):
    install_pto(cann, release)
    if has_asc_headers:
        (cann / "asc/include/utils/debug").mkdir(parents=True)
        (cann / "asc/include/utils/debug/asc_printf.h").touch()

    assert language in command_line(SOURCE, cann).split()
    monkeypatch.setenv("PYPTO_PRO_DIALECT", "cce")
    assert "-xcce" in command_line(SOURCE, cann).split()


@pytest.mark.parametrize(
    ("mode", "syncs_blocks", "entry"),
    [(1, False, "__schedmode__(1) __global__ __vector__"), (0, True, "__schedmode__(0) __global__ __mix__(0, 1)")],
)
def test_a_schedule_mode_stands_on_the_entry(cann, monkeypatch, mode, syncs_blocks, entry):
    assert f"\n{entry} void" in launcher_of(monkeypatch, "asc", schedule_mode=mode, syncs_blocks=syncs_blocks)


def test_the_cce_dialect_refuses_to_start_blocks_together(cann, monkeypatch):
    assert "schedmode" not in launcher_of(monkeypatch, "cce", schedule_mode=0)
    with pytest.raises(NotImplementedError, match="schedmode=1 cannot be compiled with -xcce"):
        launcher_of(monkeypatch, "cce", schedule_mode=1)


def launcher_of(monkeypatch, dialect, **changes):
    monkeypatch.setenv("PYPTO_PRO_DIALECT", dialect)
    return Toolchain.find(DEFINITION).launcher(dataclasses.replace(SOURCE, **changes))


@pytest.mark.parametrize(("cores", "ratio"), [([Core.VECTOR], "0, 1"), ([Core.CUBE], "1, 0"), (Core, "1, 2")])
def test_under_asc_blocks_that_wait_for_one_another_start_together(cann, monkeypatch, cores, ratio):
    launcher = launcher_of(monkeypatch, "asc", cores=tuple(cores), syncs_blocks=True)

    assert f"\n__schedmode__(1) __global__ __mix__({ratio}) void k_demo(" in launcher


@pytest.mark.parametrize(
    ("dialect", "kib", "asked"), [("cce", 200, 204800), ("cce", 4, 4096), ("asc", 200, 196608), ("asc", 4, 0)]
)
def test_only_asc_has_ub_that_a_launch_need_not_ask_for(cann, monkeypatch, dialect, kib, asked):
    assert f"<<<blocks, {asked}, stream>>>" in launcher_of(monkeypatch, dialect, simt_tile_bytes=kib * 1024)


@pytest.mark.parametrize(
    ("dialect", "preamble"),
    [("cce", "#undef _DEBUG"), ("asc", '#include "utils/debug/asc_printf.h"\n#define PYPTO_PRINTF printf')],
)
def test_each_dialect_prepares_its_own_printf(cann, monkeypatch, dialect, preamble):
    assert f'{preamble}\n#include "kernel.cpp"' in launcher_of(monkeypatch, dialect, prints=True)


def test_a_kernel_that_calls_the_simt_library_can_find_it(cann):
    source = dataclasses.replace(SOURCE, text="#include <simt_api/math_functions.h>\n")

    assert "-isystem H/asc/include -isystem H/asc" in command_line(source, cann)
    assert "/asc" not in command_line(SOURCE, cann)


def test_every_parameter_of_the_entry_takes_eight_bytes(cann):
    assert Toolchain.find(DEFINITION).launcher(SOURCE).splitlines()[1:] == [
        '#include "kernel.cpp"',
        "",
        "__global__ AICORE void k_demo(__gm__ half* v_a, uint64_t v_k, uint64_t v_n) {",
        "    k_demo_impl(v_a, __builtin_bit_cast(float, (uint32_t)v_k), (int32_t)v_n);",
        "}",
        "",
        'extern "C" void call_kernel(uint32_t blocks, void* stream, uint8_t* v_a, uint64_t v_k, uint64_t v_n) {',
        "    k_demo<<<blocks, nullptr, stream>>>((half*)v_a, v_k, v_n);",
        "}",
    ]


def test_a_build_is_reused_until_the_text_the_flags_or_the_compiler_change(cann, monkeypatch):
    libraries = [build(SOURCE), build(SOURCE), build(dataclasses.replace(SOURCE, text="// another\n"))]
    monkeypatch.setenv("PYPTO_PRO_NPU_FLAGS", "-O2")
    libraries.append(build(SOURCE))
    install_bisheng(cann, SUCCEED, version="15.0.6")
    libraries.append(build(SOURCE))

    assert len(set(libraries)) == len(next(cann.rglob("bisheng.runs")).read_text()) == 4


def test_an_error_in_a_header_is_shown_once_at_the_python_line(cann):
    output = """In file included from $folder/kernel.cpp:2:
/cann/pto/TLoad.hpp:7:5: error: static assertion failed: sizes differ
$folder/kernel.cpp:20:9: note: in instantiation of TLOAD requested here"""
    script = f'for last; do folder=$(dirname -- "$last"); done; echo "{output}"; echo "{output}" >&2'
    install_bisheng(cann, f"{script}; echo 'fatal error: error in backend: no luck'; exit 70")

    with pytest.raises(RuntimeFailure) as caught:
        build(SOURCE)

    first, second, summary = caught.value.diagnostics
    assert (first.span, first.message) == (LOAD, "bisheng: static assertion failed: sizes differ")
    assert (second.span, second.message) == (DEFINITION, "bisheng: error in backend: no luck")
    assert "exit status 70" in summary.message
    assert "\n    kernel.cpp:20:9: note: in instantiation" in summary.message


def test_a_compiler_that_hangs_is_stopped_with_its_children(cann):
    os.mkfifo(cann / "pipe")
    reader = os.open(cann / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    install_bisheng(cann, f"sleep 60 > {shlex.quote(str(cann / 'pipe'))} & wait")

    with pytest.raises(RuntimeFailure, match="did not finish in 1 s"):
        build(SOURCE, timeout=1)

    assert select.select([reader], [], [], 30)[0], "the child still holds the pipe open"
    os.close(reader)


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("ASCEND_HOME_PATH", "", r"(?s)ASCEND_HOME_PATH is not set.*set_env\.sh"),
        ("ASCEND_HOME_PATH", "/nowhere", r"(?s)bisheng is not on PATH or in /nowhere.*set_env\.sh"),
        ("PYPTO_PRO_DIALECT", "cuda", "must be cce or asc, not 'cuda'"),
        ("PYPTO_PRO_NPU_FLAGS", "'-O2", "cannot split PYPTO_PRO_NPU_FLAGS"),
    ],
)
def test_a_wrong_environment_is_explained(cann, monkeypatch, variable, value, message):
    monkeypatch.setenv(variable, value)

    with pytest.raises(RuntimeFailure, match=message):
        build(SOURCE)


def test_a_library_that_does_not_load_is_explained(cann):
    with pytest.raises(RuntimeFailure, match=r"(?s)cannot load the kernel's library.*set_env\.sh"):
        NpuLauncher(SOURCE)
