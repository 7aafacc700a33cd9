"""What `pypto-pro build -o` writes, and what it leaves alone. tests/st/aot compiles and runs the result."""

import json
import textwrap

import pytest

from pypto_pro.tools.aot import folder
from pypto_pro.tools.aot.names import Scope, library_name
from tests.command import pypto_pro

KERNELS = """
    from dataclasses import dataclass
    import pypto_pro.language as pl
    from pypto_pro.runtime.tilingkey import TilingKeyField

    class Key:
        Causal = TilingKeyField(bits=1, values=[0, 1])
        Rows = TilingKeyField(bits=2, values=[1600, 6400, 12800])

        def is_valid(self, key):
            return key != (1, 1600)

    @pl.jit(tiling_key=Key)
    def keyed(x: pl.Tensor[[pl.DYNAMIC], pl.DT_INT32]):
        x[0] = Rows + Causal
"""


@pytest.fixture
def build(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CXX", "absent++")

    def run(*flags, more="", output="out"):
        (tmp_path / "k.py").write_text(textwrap.dedent(KERNELS) + textwrap.dedent(more))
        return pypto_pro(capsys, "build", "k.py", "-o", output, *flags)

    return run


def variants(tmp_path):
    return {file.parent.name: file.read_text() for file in tmp_path.glob("out/kernels/*/kernel.cpp")}


def snapshot(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_every_valid_key_is_written_under_its_packed_value_without_any_compiler(build, tmp_path):
    done = build()

    constants = {"keyed-0": 1600, "keyed-2": 6400, "keyed-3": 6401, "keyed-4": 12800, "keyed-5": 12801}
    written = variants(tmp_path)
    assert (done.status, written.keys()) == (0, constants.keys())
    assert all(str(value) in written[name] for name, value in constants.items())
    assert "cpu: not compiled: the CPU target needs a C++17 compiler" in done.out
    assert "npu: not compiled: cannot build for the NPU: ASCEND_HOME_PATH is not set" in done.out
    assert not (tmp_path / "out/lib").exists()


def wide_key(count):
    fields = "".join(f"    F{n} = TilingKeyField(bits=1, values=[0, 1])\n" for n in range(count))
    kernel = "@pl.jit(tiling_key=Wide)\ndef wide(x: pl.Tensor[[1], pl.DT_INT32]):\n    x[0] = F0\n"
    return f"class Wide:\n{fields}{kernel}"


def test_a_header_does_not_list_the_keys_that_are_left_out(build, tmp_path):
    done = build("--kernel", "wide", *(f"--key=F{n}=1" for n in range(40)), more=wide_key(40))

    assert (done.status, variants(tmp_path).keys()) == (0, {f"wide-{2**40 - 1}"})
    assert (tmp_path / "out/include/Wide_tilingkey.h").stat().st_size < 20_000


@pytest.mark.parametrize(("count", "said"), [(14, "10,000 valid keys"), (40, "16,777,216 combinations")])
def test_too_many_keys_are_refused_before_any_is_compiled(build, count, said):
    done = build("--kernel", "wide", more=wide_key(count))

    assert done.status == 1
    assert "error[too-large]" in done.err and said in done.err


def test_a_target_that_was_asked_for_must_be_compiled(build, tmp_path):
    done = build("--target", "npu")

    assert (done.status, len(variants(tmp_path))) == (1, 5)
    assert "cpu: not compiled: --target leaves it out" in done.out


def test_a_compiler_that_fails_leaves_the_sources_and_shows_what_it_said(build, tmp_path, monkeypatch):
    for name, script in (("bisheng", '[ "$1" = --version ] && exit\necho no licence; exit 3'), ("c++", "")):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CXX", "c++")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    monkeypatch.setenv("PYPTO_PRO_CACHE", str(tmp_path / "cache"))

    done = build("--target", "npu")

    assert (done.status, len(variants(tmp_path))) == (1, 5)
    assert "no licence" in done.err
    assert f"npu: not compiled: {tmp_path}/bisheng failed" in done.out


def test_fewer_keys_remove_our_old_files_and_keep_the_users(build, tmp_path):
    build()
    (tmp_path / "out/kernels/keyed-0/notes.txt").write_text("mine")
    (tmp_path / "out/kernels/keyed-2/kernel.cpp").write_text("edited")
    untouched = (tmp_path / "out/src/launch.cpp").stat().st_mtime_ns

    assert build("--key", "Causal=1", "--key", "Rows=6400", "--key", "Rows=12800").status == 0

    assert variants(tmp_path).keys() == {"keyed-2", "keyed-3", "keyed-5"}
    assert variants(tmp_path)["keyed-2"] == "edited"
    assert [file.name for file in (tmp_path / "out/kernels/keyed-0").iterdir()] == ["notes.txt"]
    assert not (tmp_path / "out/kernels/keyed-4").exists()
    assert (tmp_path / "out/src/launch.cpp").stat().st_mtime_ns == untouched


@pytest.mark.parametrize("name", ["out", "out/CMakeLists.txt", "out/src", "out/include/k_kernels.h"])
def test_a_file_of_the_users_in_the_way_stops_everything(build, tmp_path, name):
    if name.endswith(".h"):
        build("--key", "Causal=1")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = snapshot(tmp_path / "out")

    done = build()

    assert (done.status, f"would replace {tmp_path / name}," in done.err) == (1, True), done.err
    assert (snapshot(tmp_path / "out"), (tmp_path / name).read_text()) == (before, "mine")


def test_another_files_library_is_not_taken_for_stale(build, tmp_path, capsys):
    build()
    before = snapshot(tmp_path / "out")

    done = pypto_pro(capsys, "build", (tmp_path / "k.py").rename("other.py"), "-o", "out")

    assert (done.status, "holds the library k_kernels" in done.err, snapshot(tmp_path / "out")) == (1, True, before)


def test_without_a_folder_a_missing_cann_is_one_diagnostic(build, capsys):
    build()

    done = pypto_pro(capsys, "build", "k.py", "--key", "Causal=0", "--key", "Rows=1600")

    assert (done.status, done.err.startswith("k.py:14:1: error[toolchain]")) == (1, True), done.err


def test_nothing_outside_the_folder_is_reached_through_a_link_or_the_record(tmp_path):
    out, elsewhere = tmp_path / "out", tmp_path / "elsewhere"
    folder.write(out, {"a/file": b"1"})
    (out / "a").rename(elsewhere)
    (out / "a").symlink_to(elsewhere)
    (hashes,) = json.loads((out / folder.RECORD).read_text()).values()
    (out / folder.RECORD).write_text(json.dumps(dict.fromkeys(["a/file", "../elsewhere/file"], hashes)))

    with pytest.raises(folder.InTheWay):
        folder.write(out, {"a/file": b"2"})
    folder.write(out, {})

    assert (elsewhere / "file").read_bytes() == b"1"


def test_a_build_that_stopped_halfway_does_not_block_the_next(tmp_path, monkeypatch):
    folder.write(tmp_path, {"a": b"1", "b": b"1"})
    replace = folder._replace
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(folder, "_replace", lambda path, data: 1 / 0 if path.name == "b" else replace(path, data))
        folder.write(tmp_path, {"a": b"2", "b": b"2"})

    folder.write(tmp_path, {"a": b"3", "b": b"3"})

    assert [(tmp_path / name).read_bytes() for name in "ab"] == [b"3", b"3"]


@pytest.mark.parametrize(
    ("flags", "more", "said"),
    [
        (["--key", "Rows=5"], "", "Key has no valid key with Rows=5"),
        (["--key", "Rows=1600", "--key", "Causal=1"], "", "Key has no valid key with"),
        (["--shape", "x=1", "--shape", "x=2"], "", "--shape x has two values"),
        (["--shape", "x=1x2"], "", "k.py:14:1: error[launch-shape]"),
        ([], "@pl.jit\ndef faulty(n: pl.DT_INT32): n = absent", "error[undefined-name]"),
        ([], "@pl.jit\ndef narrow(n: pl.DT_FP16): pass", "is a fp16 scalar, which a launch cannot pass"),
    ],
)
def test_a_mistake_writes_nothing(build, tmp_path, flags, more, said):
    done = build(*flags, more=more)

    assert (done.status, said in done.err, (tmp_path / "out").exists()) == (1, True, False), done.err


def test_namesakes_get_names_and_headers_of_their_own(build, tmp_path):
    more = """
        def make(kind):
            @dataclass
            class Tiling:
                default: kind
            @pl.jit
            def made(x: pl.Tensor[[pl.STATIC, 2], pl.DT_BF16, pl.DN], tiling: Tiling): pass
        make(int), make(float), make(int)
    """
    assert build("--kernel", "made", "--shape", "x=7x2", more=more).status == 0

    headers = {file.name: file.read_text() for file in (tmp_path / "out/include").iterdir()}
    assert variants(tmp_path).keys() == {"made", "made_2", "made_3"}
    assert "int64_t default_;" in headers["Tiling_tiling.h"]
    assert "float default_;" in headers["Tiling_2_tiling.h"]
    assert "Tiling_3_tiling.h" not in headers
    assert "Tensor<uint16_t>& x,  // bf16 [7, 2], DN" in headers["k_kernels.h"]


def test_any_name_becomes_an_identifier():
    files = ["a/math.py", "my-kernels.py", "2d.py", 'x"$(y);.py']

    assert list(map(library_name, files)) == [
        "math_kernels",
        "my_kernels",
        "_2d_kernels",
        "x_u0022_u0024_u0028y_u0029_u003b_kernels",
    ]
    assert list(map(Scope("x").new, ["x", "x_2", "linux", "int64_t"])) == ["x_2", "x_2_2", "linux_", "int64_t_"]


def test_the_stored_record_of_an_earlier_build_is_understood(tmp_path):
    """Users keep these folders, so this text must be read by every later release."""
    (tmp_path / ".pypto-pro-files.json").write_text('{"stale.cpp": ["cba06b5736faf67e54b07b561eae9439"]}')
    (tmp_path / "stale.cpp").write_text("old")

    folder.write(tmp_path, {"new.cpp": b"new"})

    assert sorted(path.name for path in tmp_path.glob("*.cpp")) == ["new.cpp"]
