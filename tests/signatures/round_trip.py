"""IR text must hold all that the emitter needs: a process that has seen only the text writes the same C++.

Run as a module, it reads a JSON list of IR texts, each with whether to outline its vector scopes,
and prints a JSON list of their C++.
"""

import difflib
import json
import os
import re
import subprocess
import sys
import traceback
from pathlib import Path

_QUOTED_PYTHON = re.compile(r"^( *// .*?:\d+)(: .*)?$", re.MULTILINE)
"""IR text has the file and line of each statement, but not the Python that stands there."""


def differences(kernels):
    """For each pair of IR text and the C++ that it should give, a diff that is empty if it does."""
    environment = {name: value for name, value in os.environ.items() if name != "PYPTO_PRO_TARGET"}
    child = subprocess.run(
        [sys.executable, "-m", __name__],
        input=json.dumps([(ir_text, '#include "pypto_simd.h"' in cpp) for ir_text, cpp in kernels]),
        cwd=Path(__file__).parents[2],
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    emitted = json.loads(child.stdout)
    return [_diff(expected, actual) for (_, expected), actual in zip(kernels, emitted, strict=True)]


def _diff(expected, actual):
    before, after = (_QUOTED_PYTHON.sub(r"\1", text).splitlines() for text in (expected, actual))
    if before == after:
        return ""
    return "\n".join(difflib.unified_diff(before, after, "from Python", "from IR text", n=1, lineterm=""))


def _emit_from(ir_text, outlines_scopes):
    from backend_cce.emit.emitter import emit
    from pypto_pro.ir.parser import parse

    try:
        return emit(parse(ir_text), outlines_scopes=outlines_scopes).text
    except Exception:  # it shows in this kernel's diff, and the others are still compared
        return traceback.format_exc()


if __name__ == "__main__":
    sys.setrecursionlimit(10_000)  # some tests nest as deeply as the frontend allows
    json.dump([_emit_from(*kernel) for kernel in json.load(sys.stdin)], sys.stdout)
