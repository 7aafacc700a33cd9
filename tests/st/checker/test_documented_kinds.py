"""Runs each example of docs/diagnostics.md with its mistake, and mended."""

import re

import numpy as np
import pytest

from backend_cce.toolchain.host_sources import HOST
from tests.documented import DIAGNOSTICS, examples, program
from tests.support import cpu_only, error_of, warnings_of

pytestmark = cpu_only
CUBE_FAULTS = {"bad-matmul"}
CUBE = examples(DIAGNOSTICS, "The cube")
FAULTS = examples(DIAGNOSTICS, "Faults") + [example for example in CUBE if example.id in CUBE_FAULTS]
WARNINGS = examples(DIAGNOSTICS, "Mistakes and advice") + [example for example in CUBE if example.id not in CUBE_FAULTS]


@pytest.fixture
def run(kernel_from):
    def run_side(diff, left_out):
        a = np.arange(64 * 64, dtype=np.float32).reshape(64, 64)
        kernel_from(program(diff, left_out))[2 if "# with 2 blocks" in diff else 1](a, np.zeros_like(a), 1)

    return run_side


@pytest.mark.parametrize(("kind", "diff"), FAULTS)
def test_a_fault_raises_even_in_fast_mode_and_its_fix_is_silent(run, monkeypatch, kind, diff):
    with monkeypatch.context() as patch:
        patch.setenv("PYPTO_PRO_MODE", "fast")
        found = error_of(run, diff, "+")

    assert found.kind == kind
    assert found.span.text.strip() in diff
    assert warnings_of(run, diff, "-") == []


@pytest.mark.parametrize(("kind", "diff"), WARNINGS)
def test_a_mistake_is_the_only_warning_and_its_fix_is_silent(run, kind, diff):
    found = warnings_of(run, diff, "+")

    assert {each.kind for each in found} == {kind}
    assert found[0].span.text.strip() in diff
    assert warnings_of(run, diff, "-") == []


def test_every_kind_that_the_model_reports_is_documented():
    sources = "".join(source.read_text() for source in (HOST / "src").rglob("*.*"))

    kinds = set(re.findall(r'\b(?:warn|warn_mildly|fault)\(\s*"([a-z-]+)"', sources))
    kinds |= set(re.findall(r'\bundefined\(line, "[^"]+", "([a-z-]+)"', sources))

    assert "race" in kinds
    assert {kind for kind in kinds if f"### {kind}\n" not in DIAGNOSTICS and f"| `{kind}`" not in DIAGNOSTICS} == set()
