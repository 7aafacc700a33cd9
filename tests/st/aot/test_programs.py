"""C++ programs link what `pypto-pro build -o` makes of demo.py, after its folder has been moved."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from backend_cce.toolchain.host_toolchain import Toolchain
from pypto_pro.core.diagnostics import NOWHERE
from tests.manual import ROOT, blocks
from tests.support import cpu_only

pytestmark = cpu_only

HERE = Path(__file__).parent
SOURCE = (HERE / "demo.py").read_text(encoding="utf-8").splitlines()
CONSUMER = """
cmake_minimum_required(VERSION 3.16)
project(consumer CXX)
set(CMAKE_CXX_STANDARD 11)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_BUILD_TYPE Debug)
set(CMAKE_DEBUG_POSTFIX d)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY_DEBUG "${CMAKE_BINARY_DIR}/elsewhere")
add_subdirectory("${KERNELS}" kernels)
add_executable(program main.cpp)
target_link_libraries(program PRIVATE demo_kernels::cpu)
"""
MAIN = """
#include "demo_kernels.h"
#include "of_another_library.h"
int main() { demo_kernels::together(2, 0); }
"""
ON_NPU = f"""\
allocate 64
copy 32 with 42
2 blocks on 77: 1000 1004 5000 3 5 plain
wait for 77
free 5000
2 blocks on 77: 1000 1004 1008 3 5 squares
1 blocks on 0: 1000 -3 2.5 {2**40} 0 0 plain
6 blocks on 0: 1 plain
this kernel's blocks wait for one another, and only 6 of the 7 can run at once
"""


def run(*command, **variables):
    env = os.environ | variables
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compile_cpp(*arguments):
    run(*Toolchain.find(NOWHERE).command, "-std=c++17", "-Wall", "-Wextra", "-Werror", *arguments)


@pytest.fixture(scope="module")
def cann(tmp_path_factory):
    home = shutil.copytree(HERE / "cann", tmp_path_factory.mktemp("with a space") / "cann")
    (home / "lib64").mkdir()
    compile_cpp("-shared", "-x", "c++", os.devnull, "-o", home / "lib64/libascendcl.so")
    return {"ASCEND_HOME_PATH": str(home), "ASCEND_TOOLKIT_HOME": "", "LD_LIBRARY_PATH": str(home / "lib64")}


@pytest.fixture(scope="module")
def built(tmp_path_factory, cann):
    first = tmp_path_factory.mktemp("aot") / "first"
    said = run(sys.executable, "-m", "pypto_pro", "build", HERE / "demo.py", "-o", first, **cann)
    assert "demo_kernels::scale, for 3 tiling keys" in said
    assert f"cpu: {first}/lib/cpu/libdemo_kernels.so, compiled" in said
    assert f"npu: {first}/lib/npu/libdemo_kernels.so, compiled" in said
    return first.rename(first.with_name("已 moved"))


def link(built, target, *flags):
    """A program that has no path to its libraries."""
    program = built.parent / target
    libraries = [f"-L{built}/lib/{target}", "-ldemo_kernels", *flags]
    compile_cpp(HERE / f"on_{target}.cpp", f"-I{built}/include", *libraries, "-o", program)
    return program


@pytest.fixture(scope="module")
def on_cpu(built):
    program = link(built, "cpu", "-rdynamic", "-ldl")
    return lambda folder: run(program, LD_LIBRARY_PATH=f"{folder}/lib/cpu", PYPTO_PRO_MODE="strict", PATH="")


@pytest.fixture(scope="module")
def on_npu(built, cann):
    program = link(built, "npu", f"-Wl,-rpath-link,{cann['LD_LIBRARY_PATH']}")
    return lambda folder: run(program, LD_LIBRARY_PATH=f"{folder}/lib/npu:{cann['LD_LIBRARY_PATH']}")


@pytest.fixture(scope="module")
def cases(built, on_cpu):
    return dict(case.split("\n", 1) for case in on_cpu(built).split("== ")[1:])


def line_with(text):
    return next(number for number, line in enumerate(SOURCE, 1) if text in line)


@pytest.mark.parametrize(("case", "power", "factor"), [("times 10", 1, 10), ("times -7", 1, -7), ("squared", 2, -7)])
def test_each_tiling_key_runs_its_own_kernel_with_the_tiling_data(cases, case, power, factor):
    np.testing.assert_array_equal(np.array(cases[case].split(), float), 0.5 - np.arange(192) ** power * factor)


def test_scalars_a_buffer_and_a_null_tensor_reach_a_kernel_that_prints(cases):
    assert cases["scalars"] == f'say "-3"\\\n-3 10 {2**40} 0\n'


def test_an_nz_tensor_includes_its_padding(cases):
    assert cases["ragged"] == "127\n"


def test_a_pointer_to_void_and_the_limits_of_an_integer_are_taken(cases):
    assert cases["limits"].startswith('say "-128"')


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("too large", "error[launch-value]: argument char of new is 128, which int8 cannot hold"),
        ("too small", "error[launch-value]: argument char of new is -129, which int8 cannot hold"),
        ("negative", "error[launch-value]: argument 大 of new is -1, which uint64 cannot hold"),
        ("doubles", "error[launch-type]: argument seen of new points to 64-bit floats, but was built for int64"),
    ],
)
def test_an_argument_is_not_read_as_something_else(cases, case, said):
    assert said in cases[case]


@pytest.mark.parametrize(
    ("case", "kind", "line", "said"),
    [
        ("invalid key", "launch-value", "def scale", "the tiling key of scale is not valid"),
        ("wrong shape", "launch-shape", "def scale", "argument out of scale has shape [3, 32]"),
        ("no blocks", "launch-value", "def scale", "must be in [1, 65535], not 0"),
        ("no threads", "bad-environment", "def scale", "PYPTO_PRO_THREADS must be 1 to 9999, not '0'"),
        ("const", "read-only", "pl.store(out", "`out`"),
        ("mistake", "outside-tensor", "6 // divisor", "PYPTO_PRO_ALLOW=outside-tensor"),
        ("misspelt kind", "bad-environment", "def careless", "'races'"),
        ("fault", "zero-divisor", "6 // divisor", '# "quoted" \\ */ ??/'),
        ("mode of the environment", "outside-tensor", "6 // divisor", "bytes 8 to 11"),
    ],
)
def test_an_error_is_thrown_with_its_python_line(cases, case, kind, line, said):
    assert cases[case].startswith(f"{kind} thrown: demo.py:{line_with(line)}:")
    assert said in cases[case]


def test_an_allowed_mistake_goes_to_the_handler_unless_a_comment_silences_it(cases):
    line = line_with("6 // divisor")

    assert cases["warning"].startswith(f"demo.py:{line}:9: warning[outside-tensor]: ")
    assert cases["warning"].count("warning[") == 1
    assert cases["past the tensor"] == "0 0\n"


@pytest.mark.parametrize(("case", "more"), [("OMP_NUM_THREADS", 1), ("PYPTO_PRO_THREADS", 2), ("Launch::threads", 3)])
def test_blocks_share_as_many_threads_as_are_asked_for(cases, case, more):
    assert cases[case] == f"{more}, {2048 * 64} right\n"


def test_threads_are_not_tried_again_for_blocks_that_need_their_order(cases):
    assert cases["blocks that print"].replace('say "1"\\\n' * 2, "") == "1\n0\n"


def test_a_processor_that_lacks_the_models_instructions_is_told_so(built, on_cpu, tmp_path):
    library = shutil.copytree(built / "lib", tmp_path / "lib") / "cpu/libdemo_kernels.so"
    if b"avx2,fma" not in library.read_bytes():
        pytest.skip("the model is portable")
    library.write_bytes(library.read_bytes().replace(b"avx2,fma", b"avx2,fmz"))

    assert "error[toolchain]: the model was built for a processor with fmz, which this one lacks" in on_cpu(tmp_path)


def test_the_npu_library_passes_every_argument_to_the_real_launcher(built, on_npu):
    assert on_npu(built) == ON_NPU


def test_a_launch_that_the_runtime_refuses_throws(built, on_npu, monkeypatch):
    monkeypatch.setenv("REFUSES_LAUNCHES", "1")

    with pytest.raises(AssertionError, match="the launch failed with error 107000"):
        on_npu(built)


def test_the_manuals_program_prints_what_the_manual_shows(tmp_path, monkeypatch):
    page = blocks((ROOT / "docs/ahead-of-time.md").read_text(encoding="utf-8"))
    kernel, program, commands = (next(b for b in page if b.language == kind) for kind in ("python", "cpp", "sh"))
    (tmp_path / "scale.py").write_text(kernel.text)
    (tmp_path / "main.cpp").write_text(program.text)
    monkeypatch.chdir(tmp_path)

    run(sys.executable, "-m", "pypto_pro", "build", "scale.py", "-o", "out", "--target", "cpu", PYTHONPATH=str(ROOT))
    compiler = shlex.join(Toolchain.find(NOWHERE).command)

    assert run("sh", "-ec", commands.text.replace("c++ ", f"{compiler} ", 1)) == commands.output


def test_no_file_names_a_path_of_the_machine_that_built_it(built):
    paths = [os.fsencode(path) for path in (built.parent, HERE.parents[2])]
    texts = [file for file in built.rglob("*") if file.is_file() and file.suffix != ".so"]

    assert [file for file in texts if any(path in file.read_bytes() for path in paths)] == []


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_the_cmake_project_builds_and_installs_both_targets_from_the_sources(built, cann, on_cpu, on_npu, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(CONSUMER)
    (tmp_path / "main.cpp").write_text(MAIN)
    shutil.copyfile(built / "include/pypto_pro_launch.h", tmp_path / "of_another_library.h")
    build, installed = tmp_path / "build", tmp_path / "installed"

    run("cmake", "-S", tmp_path, "-B", build, f"-DKERNELS={built}", "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror", **cann)
    run("cmake", "--build", build, **cann)
    run(build / "program")
    run("cmake", "--install", build, "--prefix", installed)
    shutil.rmtree(build)

    assert (on_cpu(installed), on_npu(installed)) == (on_cpu(built), ON_NPU)
