"""Which compiler the CPU target takes. These are stand-ins."""

import sys

import pytest

from backend_cce.toolchain import host_compiler
from backend_cce.toolchain.host_toolchain import Toolchain
from pypto_pro.core.diagnostics import Span
from tests.support import error_of

SPAN = Span("k.py", 1)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a program, on a machine that has none."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setattr(sys, "path", [str(tmp_path)])

    def install(name, script=""):
        program = tmp_path / name
        program.parent.mkdir(exist_ok=True)
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        return str(program)

    return install


def test_with_no_compiler_the_advice_includes_one_that_needs_no_root(install):
    assert "pip install ziglang" in error_of(host_compiler.find, SPAN).help


def test_ziglang_serves_where_the_system_has_no_compiler_or_when_it_is_named(install, monkeypatch):
    install("ziglang/__init__.py")
    zig = install("ziglang/zig")
    assert host_compiler.find(SPAN)[:2] == (zig, "c++")

    system = install("clang++")
    assert host_compiler.find(SPAN) == (system,)

    monkeypatch.setenv("CXX", "ziglang")
    assert host_compiler.find(SPAN)[:2] == (zig, "c++")


def test_any_zig_is_kept_from_adding_its_sanitizer(install, monkeypatch):
    install("zig")
    monkeypatch.setenv("CXX", "zig c++")

    assert "-fno-sanitize=undefined" in host_compiler.find(SPAN)


def test_a_zig_with_no_home_folder_is_not_taken_for_a_broken_one(install, tmp_path):
    install("ziglang/__init__.py")
    install("ziglang/zig", "echo 'error: unable to resolve zig cache directory: AppDataDirUnavailable'; exit 1")

    assert "ZIG_GLOBAL_CACHE_DIR" in error_of(Toolchain.find(SPAN).precompile, tmp_path, tmp_path, SPAN).help


@pytest.mark.parametrize("chosen", ["g++", "ccache g++"])
def test_an_upgraded_compiler_has_another_key(install, monkeypatch, chosen):
    install("ccache"), install("g++")
    monkeypatch.setenv("CXX", chosen)
    before = Toolchain.find(SPAN).key
    assert Toolchain.find(SPAN).key == before

    install("g++", "# a later version")

    assert Toolchain.find(SPAN).key != before


@pytest.mark.parametrize(
    ("macros", "asked"), [("__GNUC__ 11", True), ("__GNUC__ 12", False), ("__GNUC__ 4 __clang__ 1", False)]
)
def test_only_an_old_gcc_is_asked_to_vectorise(install, tmp_path, macros, asked):
    install("g++", f'echo "{macros}"; echo "$@" > "$0.flags"')

    Toolchain.find(SPAN).compile_model(tmp_path, "a.cpp", tmp_path / "a.o", SPAN)

    assert ("-ftree-vectorize" in (tmp_path / "g++.flags").read_text()) == asked


@pytest.mark.parametrize(
    "script", ["kill -9 $$", "echo 'g++: fatal error: Killed signal terminated program cc1plus'; exit 1"]
)
def test_a_compiler_that_is_killed_is_not_taken_for_a_broken_one(install, tmp_path, script):
    install("g++", script)

    assert "was killed" in error_of(Toolchain.find(SPAN).precompile, tmp_path, tmp_path, SPAN).message
