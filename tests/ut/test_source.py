"""Finding a function's source, however people keep it."""

import ast
import functools
import gc
import importlib
import importlib.util
import linecache
import subprocess
import sys
import weakref
import zipfile

import pytest

from pypto_pro._errors import BadFd
from pypto_pro.frontend.source import capture

PROGRAM = """\
def same(function):
    return function

@same
def 缩放(数据):
    结果 = "长度" + 数据  # 注释
    return (结果 +
            数据)
"""
FORMS = {
    "plain": PROGRAM.encode(),
    "crlf": PROGRAM.replace("\n", "\r\n").encode(),
    "cr": PROGRAM.replace("\n", "\r").encode(),
    "bom": PROGRAM.encode("utf-8-sig"),
    "tabs": PROGRAM.replace("    ", "\t").encode(),
    "form-feed": PROGRAM.replace("\n\n", "\n\f# \u2028\n").encode(),
    "gbk": ("# coding: gbk\n" + PROGRAM).encode("gbk"),
    "no-last-newline": PROGRAM.rstrip().encode(),
}


def load(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    spec = importlib.util.spec_from_file_location("sample", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def check_program(function):
    definition = capture(function)
    assignment, result = definition.node.body
    span = definition.span(assignment.value.right)
    assert (span.text[span.column : span.end_column], span.line) == ("数据", function.__code__.co_firstlineno + 2)
    span = definition.span(result.value)
    assert span.text[span.column : span.end_column] == "结果 +"


@pytest.mark.parametrize("form", FORMS)
def test_spans_count_characters_in_any_encoding(tmp_path, form):
    check_program(load(tmp_path / 'it\'s a "文件".py', FORMS[form]).缩放)


@pytest.mark.parametrize("form", ["crlf", "bom", "gbk", "form-feed"])
def test_source_is_found_in_a_zip_archive(tmp_path, monkeypatch, form):
    with zipfile.ZipFile(tmp_path / "kernels.zip", "w") as archive:
        archive.writestr("zipped.py", FORMS[form])
    monkeypatch.syspath_prepend(tmp_path / "kernels.zip")
    try:
        check_program(importlib.import_module("zipped").缩放)
    finally:
        sys.modules.pop("zipped", None)


def test_source_is_found_in_a_notebook_cell(monkeypatch):
    name, scope = "<ipython-input-3-abc>", {}
    monkeypatch.setitem(linecache.cache, name, (len(PROGRAM), None, PROGRAM.splitlines(keepends=True), name))
    exec(compile(PROGRAM, name, "exec"), scope)
    check_program(scope["缩放"])


def test_an_edit_after_capture_changes_nothing(tmp_path):
    module = load(tmp_path / "k.py", "def kernel():\n    return 1\ndef helper():\n    return 2\n")
    definition = capture(module.kernel)
    (tmp_path / "k.py").write_text("def kernel():\n    return 30\ndef helper():\n    return 40\n")
    assert ast.unparse(definition.node.body) == "return 1"
    assert ast.unparse(capture(module.helper).node.body) == "return 2"


@pytest.mark.parametrize("edited", ["def f(a):\n    return a - 1\n", "\ndef f(a):\n    return a + 1\n", "def f(a:\n"])
def test_an_edit_before_capture_is_reported(tmp_path, edited):
    module = load(tmp_path / "k.py", "def f(a):\n    return a + 1\n")
    (tmp_path / "k.py").write_text(edited)
    with pytest.raises(BadFd, match="the source of f has changed"):
        _ = capture(module.f).node


@pytest.mark.parametrize(("text", "message"), [("def f(): pass", "not available"), ("f = lambda: 0", "a lambda")])
def test_missing_source_is_an_error_only_when_it_is_needed(text, message):
    scope = {}
    exec(text, scope)
    definition = capture(scope["f"])
    with pytest.raises(BadFd, match=rf"error\[no-source\]: .*{message}"):
        _ = definition.node


def test_names_are_read_when_asked_for(monkeypatch):
    def function():
        return size, late

    size = 1
    definition = capture(function)
    with pytest.raises(KeyError):
        definition.lookup("late")
    size = late = 2
    monkeypatch.setitem(globals(), "PROGRAM", "other")
    assert [definition.lookup(name) for name in ("size", "late", "PROGRAM", "len")] == [2, 2, "other", len]
    assert {"size", "PROGRAM", "len"} <= definition.names()


def test_string_annotations_see_the_locals_of_factories():
    def outer(rows):
        def inner(columns):
            def function(x: "'[rows, columns]'"): ...

            return capture(function)

        return inner(rows + 1)

    definitions = outer(1), outer(5)
    assert [d.evaluate(d.function.__annotations__["x"]) for d in definitions] == [[1, 2], [5, 6]]


def test_a_definition_is_shared_with_wrappers_and_freed_with_its_function():
    def function(): ...

    definition = weakref.ref(capture(function))
    assert capture(functools.wraps(function)(lambda: 0)) is definition()
    del function
    gc.collect()
    assert definition() is None


def python(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, timeout=300)


KERNEL = """import pypto_pro.language as pl
@pl.jit
def kernel(out: pl.Tensor[[1], pl.DT_INT64]):
    "Writes one number."
    with pl.section_vector():
        out[0] = 1  # 写出
"""


@pytest.mark.parametrize("encoding", ["gbk", "big5hkscs", "shift_jis"])
def test_a_file_that_does_not_declare_its_encoding_is_told_so(tmp_path, encoding):
    try:
        module = load(tmp_path / "k.py", "def f():\n    pass\n    return 1  # 出力\n".encode(encoding))
    except SyntaxError:
        pytest.skip("this Python refuses the file itself")
    with pytest.raises(BadFd, match=r"(?s)k.py:3:.*is not valid UTF-8.*coding"):
        _ = capture(module.f).node


def test_a_coding_line_may_be_the_second_and_end_as_on_windows(tmp_path):
    text = "#!/usr/bin/env python\n# -*- coding: gb18030 -*-\n" + PROGRAM
    check_program(load(tmp_path / "k.py", text.replace("\n", "\r\n").encode("gb18030")).缩放)


def test_a_bad_launch_from_an_archive_in_another_encoding_gets_its_own_error(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "kernels.zip", "w") as archive:
        archive.writestr("zipped.py", f"# coding: gbk\n{KERNEL}def main(): kernel('text')\n".encode("gbk"))
    monkeypatch.syspath_prepend(tmp_path / "kernels.zip")
    try:
        with pytest.raises(TypeError, match=r"zipped.py:8:.*launch-type"):
            importlib.import_module("zipped").main()
    finally:
        sys.modules.pop("zipped", None)


@pytest.mark.parametrize(
    ("compiling", "running"),
    [(["-X", "no_debug_ranges"], []), ([], ["-X", "no_debug_ranges"]), (["-OO"], ["-OO"])],
    ids=["no-columns", "only-then-columns", "no-docstrings"],
)
def test_cached_bytecode_from_other_settings_is_no_edit(tmp_path, compiling, running):
    (tmp_path / "k.py").write_text(KERNEL, encoding="utf-8")
    python(tmp_path, *compiling, "-m", "py_compile", "k.py")

    done = python(tmp_path, *running, "-c", "import k; k.kernel.compile_for()")

    assert done.returncode == 0, done.stderr


def test_a_function_under_a_module_with_another_future_import_is_found(tmp_path):
    text = "from __future__ import annotations, division\n" + PROGRAM.replace("(数据):", "(数据: Unknown):")
    check_program(load(tmp_path / "k.py", text).缩放)


@pytest.mark.skipif(sys.version_info < (3, 13), reason="older Pythons keep no source of a command")
def test_source_is_found_in_a_command(tmp_path):
    done = python(tmp_path, "-c", KERNEL + "kernel.compile_for()")

    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(sys.version_info < (3, 14), reason="older Pythons evaluate annotations at once")
def test_an_annotation_may_name_what_is_not_defined_yet(tmp_path):
    text = """if True:
        import pypto_pro.language as pl
        @pl.vector_function
        def nothing(tile: OnlyForTypeCheckers): pass
        def helper(n: OnlyForTypeCheckers): return n
        @pl.jit
        def kernel(out: pl.Tensor[[LENGTH], pl.DT_INT64]):
            with pl.section_vector():
                nothing(1)
                out[0] = helper(12345)
        LENGTH = 4
    """
    assert "12345" in load(tmp_path / "k.py", text).kernel.compile_for().source.text
