"""One line of the doctor's answer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    subject: str
    state: Literal["ok", "missing", "problem"]
    """What is missing may not be needed. A problem is something that is there and does not work."""
    found: str
    advice: str = ""

    def __str__(self) -> str:
        first, *rest = [*self.found.splitlines(), *[f"help: {self.advice}"] * bool(self.advice)] or [""]
        return f"\n{'':26}".join([f"{self.state:9}{self.subject:17}{first}", *rest])


def describe(failure: BaseException) -> str:
    return f"{type(failure).__name__}: {failure}".strip()
