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


def test_the_program_in_the_readme_runs_clean(tmp_path, device):
    (program,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "readme.py").write_text(program)

    runpy.run_path(str(tmp_path / "readme.py"))
