"""The examples of docs/diagnostics.md and docs/errors.md, each a diff from a mistake to its fix."""

import re
import textwrap
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"
DIAGNOSTICS, ERRORS = ((DOCS / name).read_text(encoding="utf-8") for name in ("diagnostics.md", "errors.md"))
VECTOR_FRAME, CUBE_FRAME = re.findall(r"```python\n(import pypto_pro.*?)```", DIAGNOSTICS, re.DOTALL)


def examples(page, heading):
    """Parameters `kind` and `diff`."""
    chapter = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    sections = [section.partition("\n") for section in chapter.split("\n### ")[1:]]
    diffs = [(kind, diff) for kind, _, text in sections for diff in re.findall(r"```diff\n(.*?)```", text, re.DOTALL)]
    return [pytest.param(kind, diff, id=kind) for kind, diff in diffs]


def program(diff, left_out):
    """One side of an example in its frame: without the lines that begin with `left_out`."""
    text = "\n".join(line[1:] for line in diff.splitlines() if not line.startswith(left_out))
    functions, _, body = text.rpartition("\n\n")
    is_cube = "tile(Space." in diff or DIAGNOSTICS.find(diff) > DIAGNOSTICS.index(CUBE_FRAME)
    frame = CUBE_FRAME if is_cube else VECTOR_FRAME
    return frame.replace("@pl.jit", f"{functions}\n@pl.jit").replace("        ...", textwrap.indent(body, " " * 8))
