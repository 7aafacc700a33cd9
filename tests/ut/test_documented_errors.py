"""Compiles each example of docs/errors.md with its mistake, and mended."""

import re
import runpy

import pytest

from pypto_pro.core.kinds import CLASSES, Class
from tests.documented import DIAGNOSTICS, DOCS, ERRORS, examples, program
from tests.support import compile_kernel, error_of, warnings_of


@pytest.fixture
def compile_side(tmp_path):
    def compile(diff, left_out):
        path = tmp_path / f"without{left_out}.py"
        path.write_text(program(diff, left_out))
        compile_kernel(runpy.run_path(str(path))["kernel"])

    return compile


@pytest.mark.parametrize(("kind", "diff"), examples(ERRORS, "Errors"))
def test_a_mistake_is_an_error_and_its_fix_is_silent(compile_side, kind, diff):
    found = error_of(compile_side, diff, "+")

    assert (found.kind, found.span.text.strip() in diff) == (kind, True)
    assert warnings_of(compile_side, diff, "-") == []


@pytest.mark.parametrize(("kind", "diff"), examples(ERRORS, "Mistakes and advice"))
def test_a_mistake_is_the_only_warning_and_its_fix_is_silent(compile_side, kind, diff):
    assert {found.kind for found in warnings_of(compile_side, diff, "+")} == {kind}
    assert warnings_of(compile_side, diff, "-") == []


def test_every_kind_that_python_reports_is_documented():
    sources = [path for package in ("pypto_pro", "backend_cce") for path in (DOCS.parent / package).rglob("*.py")]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)

    kinds = set(re.findall(r'\b(?:fail|warn|error|Diagnostic|Unfit)\(\s*"([a-z-]+)",', text))

    assert "bad-call" in kinds
    assert kinds - set(re.findall(r"(?:^### |`)([a-z-]+)(?:$|`)", ERRORS + DIAGNOSTICS, re.MULTILINE)) == set()


def test_a_comment_can_name_every_documented_warning():
    chapters = [(ERRORS, "Mistakes and advice"), (DIAGNOSTICS, "Mistakes and advice"), (DIAGNOSTICS, "The cube")]

    kinds = {example.id for chapter in chapters for example in examples(*chapter)} - {"bad-matmul"}

    assert kinds - set(CLASSES) == set(), "add them to pypto_pro/core/kinds.py"


def test_the_manual_gives_each_kind_the_class_that_it_has():
    advice, _, rest = DIAGNOSTICS.partition("These kinds are advice:")[2].partition("The rest are mistakes")
    table = rest.partition("\n## ")[0]

    documented = {
        **dict.fromkeys(re.findall(r"`([a-z-]+)`", advice), Class.ADVICE),
        **dict.fromkeys(re.findall(r"^\| `([a-z-]+)`", table, re.MULTILINE), Class.SPLIT),
    }

    assert documented == {kind: its for kind, its in CLASSES.items() if its is not Class.MISTAKE}
