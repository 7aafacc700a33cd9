"""Where the backend's templates and C++ files are."""

from __future__ import annotations

import functools
from pathlib import Path

import jinja2

ROOT = Path(__file__).resolve().parent
INCLUDE = ROOT / "include"
"""Our header, which both targets use."""
# A wheel carries the templates inside the package; a checkout keeps them beside it.
TEMPLATES = ROOT / "templates" if (ROOT / "templates").is_dir() else ROOT.parent / "templates"


def render(template: str, /, **values: object) -> str:
    return _environment().get_template(template).render(**values)


@functools.cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
