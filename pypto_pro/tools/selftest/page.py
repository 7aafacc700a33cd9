"""The report of a self-test, in Markdown, fit to attach to a public bug."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from backend_cce.rendering import render
from pypto_pro.tools.doctor.check import Check
from pypto_pro.tools.selftest import findings
from pypto_pro.tools.selftest.questions import PROBES
from pypto_pro.tools.selftest.results import Results

MARK = "# pypto-pro selftest"
START = f"{MARK}\n\nResult: "
"""How every report begins."""

_SECRET_NAME = re.compile("TOKEN|SECRET|PASSW|PASS$|_PWD|KEY|CREDENTIAL|AUTH|COOKIE", re.IGNORECASE)
_SHORTEST_SECRET = 6
_LOGIN = re.compile(r"(?<=://)[^/\s]+(?=@)")


def page(checks: Sequence[Check], results: Results) -> str:
    questions = {name: probe.question for name, probe in PROBES.items()}
    return _without_secrets(
        render("selftest.md.j2", mark=MARK, checks=checks, results=results, questions=questions, say=findings)
    )


def _without_secrets(text: str) -> str:
    """We show only our own variables, but a compiler or a driver may have printed others."""
    secrets = [v for name, v in os.environ.items() if _SECRET_NAME.search(name) and len(v) >= _SHORTEST_SECRET]
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[removed]")
    if len(home := os.path.expanduser("~").rstrip("/")) > 1:
        text = re.sub(rf"{re.escape(home)}(?![\w.-])", "~", text)
    return _LOGIN.sub("[removed]", text)
