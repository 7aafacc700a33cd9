"""Renders the Jinja templates.

Importing Jinja and compiling a template take longer than translating a small kernel. So the caller may set a `keeper`,
which holds what they gave for later processes. Each key has the template's text, so an edit needs no special care.
"""

from __future__ import annotations

import functools
import marshal
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from backend_cce.files import TEMPLATES
from pypto_pro.core.scoped import Scoped

if TYPE_CHECKING:
    import jinja2

Keeper = Callable[[Sequence[str], Callable[[], bytes]], bytes]
"""Gives the bytes that it holds for a key, or else calls the function for them."""

keeper: Scoped[Keeper] = Scoped("keeper", lambda key, make: make())

_BLANK = "\1"
"""Stands on each side of a name."""
_OPTIONS: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True, "keep_trailing_newline": True}


def render(template: str, /, **values: object) -> str:
    return _compiled(template).render(**values)


def render_or_recall(template: str, /, **values: object) -> str:
    """The same, without Jinja if the keeper has the result. `key` says what this asks of its arguments."""
    return keeper.get()(key(template, **values), lambda: render(template, **values).encode()).decode()


def fill_in(template: str, texts: Mapping[str, str], /, **values: object) -> str:
    """The same, where the template only inserts `texts`. It is rendered with blanks, so one result serves for any."""
    blanks = {name: f"{_BLANK}{name}{_BLANK}" for name in texts}
    pieces = render_or_recall(template, **blanks, **values).split(_BLANK)
    pieces[1::2] = [texts[name] for name in pieces[1::2]]
    return "".join(pieces)


def key(template: str, /, **values: object) -> list[str]:
    """All that decides the result, if the template includes no other and each value's repr shows all of it."""
    return [_text(template), repr(_OPTIONS), repr(values)]


@functools.cache
def _text(template: str) -> str:
    """Read once, so that an edit cannot get under an old key."""
    return (TEMPLATES / template).read_text(encoding="utf-8")


@functools.cache
def _compiled(template: str) -> jinja2.Template:
    import jinja2

    environment = _environment()

    def compile_template() -> bytes:
        return marshal.dumps(environment.compile(_text(template), template, str(TEMPLATES / template)))

    versions = [jinja2.__version__, sys.version]
    code = marshal.loads(keeper.get()([*key(template), *versions], compile_template))
    return jinja2.Template.from_code(environment, code, environment.globals)


@functools.cache
def _environment() -> jinja2.Environment:
    import jinja2

    loader = jinja2.FileSystemLoader(TEMPLATES)
    return jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined, auto_reload=False, **_OPTIONS)
