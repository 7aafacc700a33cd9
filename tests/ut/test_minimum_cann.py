"""What an older CANN lacks is refused on its Python line. The releases are from pto-isa's branches."""

import inspect
import shutil
import subprocess

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.analysis.minimum_cann import BY_OPERATION
from pypto_pro.runtime import npu
from pypto_pro.schema import OPS
from tests.command import pypto_pro
from tests.stand_ins import install_cann, install_pto
from tests.support import compile_kernel, cpu_only, error_of, kernel_from, underlined

VARIABLE = "PYPTO_PRO_CANN_VERSION"
RELEASES = ["9.0", "9.1", "9.2.0-beta.2", "latest"]
TILES = """
def t(dtype, rows=32, columns=64, space="Vec", **options):
    dtype, space = getattr(pl, "DT_" + dtype), getattr(pl.MemorySpace, space)
    return pl.make_tile(pl.TileType([rows, columns], dtype, space, **options))
"""
WIDE = 't("INT64", 8, 128)'
SIGNAL = "pl.system.set_cross_core(pl.PipeType.MTE3, 0, pl.CrossCoreSyncMode.INTER_BLOCK)"
SYNC_ALL = "pl.system.sync_all({}core_type=pl.SyncCoreType.AIV_ONLY)"
SOFT = "[pl.make_tensor(x, [64], dtype=pl.DT_INT32)], mode=pl.SyncAllMode.SOFT, "
ON_VECTOR = [
    ('pl.add(t("INT32"), t("INT32"), 1)', "9.0"),
    ('pl.mul(t("UINT32"), t("UINT32"), t("UINT32"))', "9.0"),
    ('pl.cast(t("INT64"), t("INT32"))', "9.0"),
    ('pl.gather(t("FP8E4M3FN"), t("FP8E4M3FN"), t("INT16"))', "9.0"),
    ('pl.argmax(t("UINT32", 32, 8), t("FP32"))', "9.0"),
    ('pl.move(t("FP16", layout=pl.NZ), t("FP16"))', "9.0"),
    ('pl.mul(t("UINT32"), t("UINT32"), 3)', "9.1"),
    ('pl.xor(t("INT32"), t("INT32"), 3, t("INT32"))', "9.0"),
    ('pl.xor(*[t("INT32")] * 2, 3, t("INT32"))', "9.1"),
    ('pl.rem(t("FP32"), t("FP32"), 2.0)', "9.1"),
    ('pl.abs(t("INT16"), t("INT16"))', "9.1"),
    ('pl.lt(t("UINT8"), t("BF16"), t("BF16"))', "9.1"),
    ('pl.expand_add(t("INT32"), t("INT32"), t("INT32", 1), dim=1)', "9.1"),
    ('pl.maximum(t("INT8", 32, 32), t("INT8"), t("INT8"), dim=0)', "9.1"),
    ('pl.argmax(t("INT32", 32, 8), t("FP32"))', "9.1"),
    ('pl.argmin(t("UINT32", 1), t("FP32"), dim=1)', "9.1"),
    ('pl.gather(t("INT8"), t("INT8"), t("INT16"))', "9.1"),
    ('pl.scatter(t("FP32"), t("FP32"), t("INT32"))', "9.1"),
    ('pl.transpose(t("HF8", 64, 32), t("HF8"))', "9.1"),
    ('pl.move(t("HF8"), t("HF8"))', "9.1"),
    ('pl.move(t("UINT8", layout=pl.NZ), t("UINT8"))', "9.1"),
    ('pl.move(t("FP16", layout=pl.NZ), t("FP16", layout=pl.NZ))', "9.1"),
    (SIGNAL, "9.1"),
    (SYNC_ALL.format(""), "9.1"),
    (SYNC_ALL.format(SOFT), "9.2.0-beta.2"),
    ('pl.move(t("FP16", layout=pl.ZN), t("FP16"))', "9.2.0-beta.2"),
    ('pl.expands(t("UINT64"), 1)', "9.2.0-beta.2"),
    ('pl.addc(t("INT64"), t("INT64"), 1, t("INT64"))', "9.2.0-beta.2"),
    (f"pl.add({WIDE}, {WIDE}, {WIDE})", "9.2.0-beta.2"),
    (f'pl.gather(t("INT64"), {WIDE}, t("INT32"))', "9.2.0-beta.2"),
    (f'pl.neg(t("INT64", 8, 128, valid_shape=[8, 64]), {WIDE})', "9.2.0-beta.2"),
    (f"pl.add({WIDE}, {WIDE}, 1)", "latest"),
    (f'pl.eq(t("UINT8"), {WIDE}, {WIDE})', "latest"),
    (f'pl.minimum(t("INT64", 8, 4), {WIDE}, {WIDE}, dim=0)', "latest"),
]


@pytest.fixture(autouse=True)
def _no_chosen_release(monkeypatch):
    monkeypatch.delenv(VARIABLE, raising=False)


@pytest.fixture
def board(tmp_path, monkeypatch):
    def install(release):
        install_cann(tmp_path / "cann", monkeypatch)
        install_pto(tmp_path / "cann", release)
        monkeypatch.setenv("PYPTO_PRO_CACHE", str(tmp_path / "cache"))

    return install


@pytest.mark.parametrize(("line", "oldest"), ON_VECTOR)
def test_a_line_compiles_from_its_release_on(tmp_path, monkeypatch, line, oldest):
    kernel = kernel_from(tmp_path, line, TILES)
    monkeypatch.setenv(VARIABLE, oldest)
    compile_kernel(kernel)

    for older in RELEASES[: RELEASES.index(oldest)]:
        monkeypatch.setenv(VARIABLE, older)
        found = error_of(compile_kernel, kernel)
        assert (found.kind, underlined(found)) == ("needs-newer-cann", line)
        assert ("newer than 9.2.0-beta.2" if oldest == "latest" else f"CANN {oldest} or later") in found.message


@pytest.mark.parametrize("options", [{"offset": [0, 0]}, {"phase": pl.STPhase.Final}])
def test_9_0_moves_only_a_whole_accumulator_without_a_phase(monkeypatch, options):
    def moving(**options):
        @pl.jit
        def kernel(x: pl.Ptr[pl.DT_FP32]):
            acc = pl.make_tile(pl.TileType([64, 64], pl.DT_FP32, pl.MemorySpace.Acc), addr=0)
            vec = pl.make_tile(pl.TileType([64, 64], pl.DT_FP32), addr=0)
            with pl.section_cube():
                pl.move(vec, acc, **options)

        return kernel

    monkeypatch.setenv(VARIABLE, "9.0")
    compile_kernel(moving())

    assert "needs CANN 9.1" in error_of(compile_kernel, moving(**options)).message


def test_the_first_error_names_a_release_that_serves_the_whole_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, "9.0")
    kernel = kernel_from(tmp_path, f'{SIGNAL}\npl.expands(t("INT64"), 1)', TILES)

    assert "9.2.0-beta.2" in error_of(compile_kernel, kernel).message


@cpu_only
def test_a_kernel_that_has_run_is_held_to_a_release_chosen_later(tmp_path, monkeypatch):
    kernel = kernel_from(tmp_path, 'pl.expands(t("INT64"), 1)', TILES)
    arguments = np.zeros((4, 64), np.float32), np.zeros(1, np.int64), 0
    kernel(*arguments)

    monkeypatch.setenv(VARIABLE, "9.1")

    assert error_of(kernel, *arguments).kind == "needs-newer-cann"


def test_an_unknown_release_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, "8.5")

    found = error_of(compile_kernel, kernel_from(tmp_path, "pass"))

    assert (found.kind, "must be 9.0, " in found.message) == ("bad-environment", True)


@pytest.mark.parametrize("release", RELEASES)
def test_a_build_is_held_to_the_installed_headers(tmp_path, board, release):
    lines = ["pass", SIGNAL, 'pl.expands(t("INT64"), 1)', f"pl.expands({WIDE}, 1)"]
    sources = [compile_kernel(kernel_from(tmp_path, line, TILES)).source for line in lines]
    board(release)
    served = RELEASES.index(release)

    assert npu.build(sources[served]).is_file()
    for line, source in list(zip(lines, sources, strict=True))[served + 1 :]:
        found = error_of(npu.build, source)
        assert (underlined(found), f"has the PTO of CANN {release}" in found.message) == (line, True)


@pytest.mark.parametrize(
    "call",
    [
        "pl.load(tile, x, [0, 0], l2_cache_mode=pl.TLoadL2Hint.NotAllocKeep)",
        "pl.store(x, tile, [0, 0], l2_cache_mode=pl.TStoreL2Hint.NotAllocClean)",
    ],
)
def test_cache_hints_need_headers_that_have_them(tmp_path, board, call):
    source = compile_kernel(kernel_from(tmp_path, call)).source
    board("latest")
    calls = tmp_path / "cann/include/pto/common/pto_instr.hpp"

    calls.write_text("TLOAD")
    assert error_of(npu.build, source).kind == "needs-newer-cann"
    calls.write_text("TLoadL2Hint")
    assert npu.build(source).is_file()


def test_the_build_command_shows_the_line(tmp_path, board, capsys):
    kernel_from(tmp_path, SIGNAL)
    board("9.0")

    done = pypto_pro(capsys, "build", tmp_path / "kernel_0.py")

    assert (done.status, "error[needs-newer-cann]" in done.err, SIGNAL in done.err) == (1, True, True)


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
@pytest.mark.parametrize(("release", "is_enough"), [("9.1", False), ("9.2.0-beta.2", True)])
def test_a_cmake_project_is_held_to_the_headers_where_it_is_built(tmp_path, board, capsys, release, is_enough):
    kernel_from(tmp_path, 'pl.expands(t("INT64"), 1)', TILES)
    project = tmp_path / "project"
    assert pypto_pro(capsys, "build", tmp_path / "kernel_0.py", "-o", project, "--target", "none").status == 0
    board(release)

    command = ["cmake", "-S", project, "-B", tmp_path / "build", "-DPYPTO_PRO_CPU=OFF"]
    done = subprocess.run(command, capture_output=True, text=True)

    assert (done.returncode == 0, "9.2.0-beta.2" not in done.stderr) == (is_enough, is_enough), done.stderr


def test_the_table_names_only_operations_and_parameters_that_exist():
    for name, features in BY_OPERATION.items():
        rules = [feature.is_used for _, feature in features if callable(feature.is_used)]
        asked = {parameter for rule in rules for parameter in inspect.signature(rule).parameters}
        assert asked <= OPS[name].kinds.keys(), name
