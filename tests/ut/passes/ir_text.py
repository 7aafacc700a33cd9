"""IR text for the tests of passes, which take their types from `types.ir`."""

import re
from pathlib import Path

from pypto_pro.ir.parser import parse

_TYPES = Path(__file__).with_name("types.ir").read_text(encoding="utf-8")
_ALIAS = re.compile(r"^(!\w+) = (.*)\n", re.MULTILINE)
_NAMES = {definition: alias for alias, definition in _ALIAS.findall(_TYPES)}


def parse_case(text):
    return parse(_TYPES + text)


def with_shared_types(printed):
    """The lines of printed IR, with the names from `types.ir` in place of the printer's numbered ones."""
    renamed = {alias: _NAMES[definition] for alias, definition in _ALIAS.findall(printed)}
    kernel = _ALIAS.sub("", printed)
    return re.sub(r"!\w+", lambda alias: renamed[alias[0]], kernel).splitlines()
