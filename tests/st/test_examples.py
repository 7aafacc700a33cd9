"""Each example checks itself against torch."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.py"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example_runs_clean_in_strict_mode(path, device):
    runpy.run_path(str(path))["main"]()
