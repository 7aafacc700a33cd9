"""Each example checks itself against torch."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example_runs_clean_in_strict_mode(path, device):
    runpy.run_path(str(path))["main"]()


def test_only_exp_sub_pins_its_tiles():
    assert [path.stem for path in EXAMPLES if re.search(r"[( ]addrs?=", path.read_text())] == ["exp_sub"]
