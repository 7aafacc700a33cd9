"""Watches every kernel that the tests compile: its IR must survive print, parse, print, and its C++ must type-check.

The C++ is checked in batches, as each test module ends. A failure names the test that emitted the kernel.
"""

import functools
import os
import re

import pytest

from tests.signatures import check

MISSING = f"{check.CLANG} is not installed, so emitted kernels are not type-checked"
BATCH = 100

_unchecked = {}
"""The text of each kernel that waits, and the test that first emitted it."""
_seen = set()


def require_clang():
    if not check.is_available():
        (pytest.fail if _in_ci() else pytest.skip)(MISSING)


def pytest_configure(config):
    from pypto_pro import compiler

    patch = pytest.MonkeyPatch()
    patch.setattr(compiler, "compile_kernel", observed(compiler.compile_kernel))
    config.add_cleanup(patch.undo)


@pytest.fixture(scope="module", autouse=True)
def _emitted_kernels_type_check():
    yield
    check_waiting()


def check_waiting():
    waiting = list(_unchecked.items())
    _unchecked.clear()
    if not waiting or not (check.is_available() or _in_ci()):
        return
    require_clang()
    reports = []
    for start in range(0, len(waiting), BATCH):
        batch = waiting[start : start + BATCH]
        found = check.check_all([text for text, _ in batch])
        reports += [_report(text, test, faults) for (text, test), faults in zip(batch, found, strict=True) if faults]
    if reports:
        pytest.fail("\n\n".join(reports), pytrace=False)


def observed(compile_kernel):
    @functools.wraps(compile_kernel)
    def observer(*args, **kwargs):
        compiled = compile_kernel(*args, **kwargs)
        if compiled.source.text not in _seen:
            _assert_round_trip(compiled.ir)
            _seen.add(compiled.source.text)
            _unchecked[compiled.source.text] = os.environ.get("PYTEST_CURRENT_TEST", "the import of a test module")
        return compiled

    return observer


def _assert_round_trip(kernel):
    from pypto_pro.ir.parser import parse
    from pypto_pro.ir.text import to_text

    text = to_text(kernel)
    assert to_text(parse(text)) == text, "the IR does not survive print, parse, print"


def _report(text, test, faults):
    lines = text.splitlines()
    numbers = sorted({int(n) for n in re.findall(rf"{check.FILE}:(\d+)", "\n".join(faults))})
    quoted = [f"{n:5} | {lines[n - 1].strip()}" for n in numbers if 0 < n <= len(lines)]
    return "\n".join([f"the device compiler would reject a kernel emitted by {test}:", *faults, *quoted])


def _in_ci():
    return os.environ.get("CI", "").lower() in ("true", "1")
