"""Runs each example of docs/diagnostics.md with its mistake, and mended."""

import re
import textwrap
from pathlib import Path

import numpy as np
import pytest

from backend_cce.host_toolchain import HOST
from tests.support import cpu_only, error_of, warnings_of

pytestmark = cpu_only
PAGE = (Path(__file__).parents[3] / "docs/diagnostics.md").read_text()
VECTOR_FRAME, CUBE_FRAME = re.findall(r"```python\n(import pypto_pro.*?)```", PAGE, re.DOTALL)
CUBE_FAULTS = {"bad-matmul"}


def examples(heading, wanted=lambda kind: True):
    chapter = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    for section in chapter.split("\n### ")[1:]:
        kind = section.partition("\n")[0]
        for diff in re.findall(r"```diff\n(.*?)```", section, re.DOTALL) if wanted(kind) else ():
            yield pytest.param(kind, diff, id=kind)


@pytest.fixture
def run(kernel_from):
    def run_side(diff, left_out):
        text = "\n".join(line[1:] for line in diff.splitlines() if not line.startswith(left_out))
        functions, _, body = text.rpartition("\n\n")
        frame = CUBE_FRAME if PAGE.index(diff) > PAGE.index(CUBE_FRAME) else VECTOR_FRAME
        program = frame.replace("@pl.jit", f"{functions}\n@pl.jit").replace(
            "        ...", textwrap.indent(body, " " * 8)
        )
        a = np.arange(64 * 64, dtype=np.float32).reshape(64, 64)
        kernel_from(program)[2 if "# with 2 blocks" in diff else 1](a, np.zeros_like(a), 1)

    return run_side


@pytest.mark.parametrize(("kind", "diff"), [*examples("Faults"), *examples("The cube", CUBE_FAULTS.__contains__)])
def test_a_fault_raises_even_in_fast_mode_and_its_fix_is_silent(run, monkeypatch, kind, diff):
    with monkeypatch.context() as patch:
        patch.setenv("PYPTO_PRO_MODE", "fast")
        found = error_of(run, diff, "+")

    assert found.kind == kind
    assert found.span.text.strip() in diff
    assert warnings_of(run, diff, "-") == []


@pytest.mark.parametrize(
    ("kind", "diff"), [*examples("Warnings"), *examples("The cube", lambda kind: kind not in CUBE_FAULTS)]
)
def test_a_mistake_is_the_only_warning_and_its_fix_is_silent(run, kind, diff):
    found = warnings_of(run, diff, "+")

    assert {each.kind for each in found} == {kind}
    assert found[0].span.text.strip() in diff
    assert warnings_of(run, diff, "-") == []


def test_every_kind_that_the_model_reports_is_documented():
    sources = "".join(source.read_text() for source in (HOST / "src").rglob("*.*"))

    kinds = set(re.findall(r'\b(?:warn|fault)\(\s*"([a-z-]+)"', sources))

    assert "race" in kinds
    assert {kind for kind in kinds if f"### {kind}\n" not in PAGE and f"| `{kind}`" not in PAGE} == set()
