import dataclasses
from unittest import mock

import pytest

import pypto_pro.language as pl
from pypto_pro import compiler
from pypto_pro._errors import InternalError
from pypto_pro.passes.running import transform
from tests.signatures import check, plugin


@pytest.fixture
def compile_spoiled(monkeypatch):
    """Compiles a kernel as a faulty emitter would: with one line too many."""
    monkeypatch.setattr(plugin, "_seen", set())
    monkeypatch.setattr(plugin, "_unchecked", {})
    monkeypatch.setattr(plugin, "_not_reemitted", [])
    unobserved = compiler.compile_kernel.__wrapped__

    def spoiled(*args):
        compiled = unobserved(*args)
        source = dataclasses.replace(compiled.source, text=compiled.source.text + "uint8_t too_much = 300;\n")
        return dataclasses.replace(compiled, source=source)

    @pl.jit()
    def kernel(out: pl.Tensor[[8], pl.DT_INT32]):
        with pl.section_vector():
            out[0] = 1

    monkeypatch.setattr(compiler, "compile_kernel", plugin.observed(spoiled))
    return lambda: kernel.compile((), [(8,)])


def test_a_rejected_kernel_is_quoted_with_the_test_that_emitted_it(compile_spoiled, request):
    plugin.require_clang()
    compile_spoiled()

    with pytest.raises(pytest.fail.Exception, match=rf"(?s){request.node.name}.*changes value.*\| uint8_t too_much"):
        plugin.check_waiting()


def test_a_missing_clang_fails_only_in_ci(compile_spoiled, monkeypatch):
    monkeypatch.setattr(check, "CLANG", "no-such-clang")
    monkeypatch.setenv("CI", "true")
    compile_spoiled()
    with pytest.raises(pytest.fail.Exception, match="not type-checked"):
        plugin.check_waiting()

    monkeypatch.delenv("CI")
    with pytest.raises(pytest.skip.Exception, match="not type-checked"):
        plugin.require_clang()


def test_a_missing_clang_is_named_in_the_summary(monkeypatch):
    monkeypatch.setattr(check, "CLANG", "no-such-clang")
    reporter = mock.Mock()

    plugin.pytest_terminal_summary(reporter)

    assert "not type-checked" in reporter.write_line.call_args.args[0]


def test_cpp_that_the_ir_text_does_not_give_is_noticed(compile_spoiled, request):
    compile_spoiled()

    with pytest.raises(pytest.fail.Exception, match=rf"(?s){request.node.name}.*\n-uint8_t too_much"):
        plugin.reemit_waiting()


def test_a_pass_that_breaks_the_ir_is_named(compile_spoiled, monkeypatch):
    def lose_parameters(function):
        return dataclasses.replace(function, parameters=())

    monkeypatch.setattr(compiler, "run_passes", plugin.verifying([transform(lose_parameters)]))

    with pytest.raises(InternalError, match="after lose_parameters"):
        compile_spoiled()
