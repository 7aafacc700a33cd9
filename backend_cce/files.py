"""Where the backend's templates and C++ files are."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from importlib.util import cache_from_source
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket

ROOT = Path(__file__).resolve().parent
INCLUDE = ROOT / "include"
"""Our header, which both targets use."""
# A wheel carries the templates inside the package; a checkout keeps them beside it.
TEMPLATES = ROOT / "templates" if (ROOT / "templates").is_dir() else ROOT.parent / "templates"


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Kept beside this module's bytecode, and on the same terms. Jinja checks each against its template's text."""

    def __init__(self) -> None:
        # This file chooses Jinja's options, which its own check does not cover.
        version = f"{jinja2.__version__}-{os.stat(__file__).st_mtime_ns}.{sys.implementation.cache_tag}"
        super().__init__(os.path.dirname(cache_from_source(__file__)), f"template-%s-{version}.cache")

    def load_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(OSError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        if not sys.dont_write_bytecode:
            with contextlib.suppress(OSError):  # a read-only installation
                super().dump_bytecode(bucket)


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
        bytecode_cache=_CompiledTemplates(),
    )
