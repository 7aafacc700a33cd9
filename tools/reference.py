"""Writes docs/reference from the declarations of the operations: `python -m tools.reference`."""

from __future__ import annotations

import inspect
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from types import NoneType

import pypto_pro.language  # noqa: F401  it declares every operation
from backend_cce.rendering import render
from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import PipeType
from pypto_pro.library import maths
from pypto_pro.schema import OPS, Form, Op
from pypto_pro.schema.declare import op_of
from pypto_pro.schema.forms import Cell, Row
from pypto_pro.schema.kinds import Kind
from pypto_pro.staging.scalars import Scalar
from tools import maths_reference

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
_GROUPS = {"vf": "Register operations", "tile": "Tile operations", "simt": "SIMT", "kernel": "The rest of the language"}


@dataclass(frozen=True)
class Entry:
    name: str
    signature: str
    text: str
    facts: list[str]
    forms: list[tuple[str, str]]


@dataclass(frozen=True)
class Page:
    file: str
    title: str
    summary: str
    entries: list[Entry]


def pages() -> dict[str, str]:
    """File name -> text."""
    families: dict[str, list[Op]] = defaultdict(list)
    for op in OPS.values():
        if not op.function.__name__.startswith("_"):
            families[_home(op)].append(op)
    groups: dict[str, list[Page]] = {title: [] for title in _GROUPS.values()}
    for module, ops in sorted(families.items()):
        *package, family = module.removeprefix("pypto_pro.ops.").split(".")
        group = package[0] if package else "kernel"
        title = f"{_GROUPS[group]}: {family.replace('_', ' ')}"
        summary = (inspect.getdoc(sys.modules[module]) or "").split("\n\n")[0].replace("\n", " ")
        entries = [_entry(op) for op in sorted(ops, key=lambda op: op.name)]
        groups[_GROUPS[group]].append(Page(f"{group}-{family.replace('_', '-')}.md", title, summary, entries))
    groups[_GROUPS["vf"]].append(_maths_page())
    texts = {page.file: render("reference.md.j2", page=page) for group in groups.values() for page in group}
    return {**texts, "README.md": render("reference_index.md.j2", groups={k: v for k, v in groups.items() if v})}


def _maths_page() -> Page:
    entries = []
    for name in maths.__all__:
        function = getattr(maths, name)
        signature = str(inspect.signature(function)).replace("'none'", '"none"').replace("'", "")
        text, facts = inspect.getdoc(function) or "", maths_reference.facts(name)
        entries.append(Entry(f"vf.{name}", f"vf.{name}{signature}", text, facts, []))
    return Page("vf-maths.md", f"{_GROUPS['vf']}: maths", maths_reference.summary(), entries)


def _home(op: Op) -> str:
    """The module that exports it, which for a row of a table is not the one that made its function."""
    modules = (module for name, module in sys.modules.items() if name.startswith("pypto_pro.ops."))
    name = op.function.__name__
    homes = (m.__name__ for m in modules if name in getattr(m, "__all__", ()) and op_of(getattr(m, name)) is op)
    return next(homes, op.function.__module__)


def _entry(op: Op) -> Entry:
    forms: dict[Form, list[Row]] = defaultdict(list)
    for row in op.rows:
        forms[row.form].append(row)
    table = list(dict.fromkeys((_operands(rows), _instruction(form)) for form, rows in forms.items()))
    has_choices = any(cell.dtype for row in op.rows for cell in row.cells.values()) or len(table) > 1
    return Entry(op.name, _signature(op), inspect.getdoc(op.function) or "", list(_facts(op)), table * has_choices)


def _signature(op: Op) -> str:
    """As it is declared, with the annotations' own words."""
    text = str(op.signature).replace("'", "").removesuffix(" -> None")
    text = re.sub(r"\b(?:Out|InOut|Scratch)\[(\w+)\]", r"\1", text)  # a macro has no roles to show
    text = re.sub(r"= (\w+)\.(\w+)", r"= pl.\1.\2", text).replace("= DT_", "= pl.DT_")
    return f"{op.name}{text}"


def _facts(op: Op) -> Iterator[str]:
    for name, (default, *others) in op.options.items():
        choices = listing([f"{_value(default)} (the default)", *map(_value, others)]) if others else _value(default)
        yield f"`{name}`: {choices}."
    if op.accumulates:
        yield "It reads the name that it is assigned to."
    if isinstance(op.pipe, PipeType):
        yield f"Pipe {op.pipe.name}."
    if spellings := [
        f"`{old}` for `{new}`" for old, new in op.aliases.items() if new in op.kinds and old not in op.kinds
    ]:
        yield f"Other keywords: {listing(spellings, 'and')}."


def _operands(rows: list[Row]) -> str:
    """Operands with the same column of dtypes are named together; the columns are read side by side."""
    columns: dict[str, list[str]] = defaultdict(list)
    follows = any(cell.dtype and cell.cls is not Scalar for cell in rows[0].cells.values())
    for name, cell in rows[0].cells.items():
        if described := _column(cell, [row.cells[name].dtype for row in rows], follows):
            columns[described].append(f"`{name}`".replace("`dst`", "result"))
    options = [f"`{name}` = {listing(map(_value, values))}" for name, values in rows[0].options.items()]
    return "<br>".join([*(f"{', '.join(names)}: {column}" for column, names in columns.items()), *options])


def _column(cell: Cell, dtypes: list[DataType | None], follows: bool) -> str:
    """With `follows`, scalars take the dtype of a register or tile in their row."""
    if cell.cls in (object, NoneType):
        return ""
    names = [dtype.name for dtype in dtypes if dtype]
    if not names:
        return str(Kind((cell.cls,)))
    if cell.cls is Scalar and follows and len(names) > 1:
        return "a number, converted to that dtype"
    return ", ".join(names[:1] if len(set(names)) == 1 else names)


def _instruction(form: Form) -> str:
    name = re.match(r"(?:\(\w+\))?([\w:]+?)(?:_b)?[(<{]", form.code) if isinstance(form.code, str) else None
    return f"`{name[1]}`" if name and not name[1].startswith("pypto::") else "depends on the operands, or is a sequence"


def _value(value: object) -> str:
    return value.name if isinstance(value, Enum) else repr(value)


def main() -> None:
    for stale in FOLDER.glob("*.md"):
        stale.unlink()
    for name, text in pages().items():
        (FOLDER / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
