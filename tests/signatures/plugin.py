"""Watches every kernel that the tests compile.

Its IR is verified after each pass. Its C++ must type-check, and must come out the same from the IR's text in a fresh
process. Those two are done in batches, and a failure names the test that emitted the kernel.
"""

import functools
import os
import re

import pytest

from tests.signatures import check, round_trip

MISSING = f"{check.CLANG} is not installed, so emitted kernels are not type-checked"
BATCH = 100

_unchecked = {}
"""The text of each kernel that waits, and the test that first emitted it."""
_not_reemitted = []
"""The IR text, C++ and test of each kernel that waits for its round trip."""
_seen = set()


def require_clang():
    if not check.is_available():
        (pytest.fail if _in_ci() else pytest.skip)(MISSING)


def pytest_configure(config):
    from pypto_pro import compiler, passes

    patch = pytest.MonkeyPatch()
    patch.setattr(compiler, "compile_kernel", observed(compiler.compile_kernel))
    patch.setattr(compiler, "run_passes", verifying(passes.PASSES))
    config.add_cleanup(patch.undo)


def pytest_terminal_summary(terminalreporter):
    if not check.is_available():
        terminalreporter.write_line(f"SKIPPED signature checks: {MISSING}", yellow=True)


@pytest.fixture(scope="module", autouse=True)
def _emitted_kernels_type_check():
    yield
    check_waiting()


@pytest.fixture(scope="module", autouse=True)
def _full_batches_survive_a_round_trip():
    yield
    if len(_not_reemitted) >= BATCH:
        reemit_waiting()


@pytest.fixture(scope="session", autouse=True)
def _the_last_batch_survives_a_round_trip():
    yield
    reemit_waiting()


def reemit_waiting():
    waiting = list(_not_reemitted)
    _not_reemitted.clear()
    if not waiting:
        return
    diffs = round_trip.differences([(ir_text, cpp) for ir_text, cpp, _ in waiting])
    reports = []
    for (_, _, test), diff in zip(waiting, diffs, strict=True):
        if diff:
            reports.append(f"the IR text of a kernel emitted by {test} gives other C++:\n{diff}")
    if reports:
        pytest.fail("\n\n".join(reports), pytrace=False)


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
    from pypto_pro.ir.text import to_text

    @functools.wraps(compile_kernel)
    def observer(*args, **kwargs):
        compiled = compile_kernel(*args, **kwargs)
        cpp = compiled.source.text
        if cpp not in _seen:
            test = os.environ.get("PYTEST_CURRENT_TEST", "the import of a test module")
            _seen.add(cpp)
            _unchecked[cpp] = test
            _not_reemitted.append((to_text(compiled.ir), cpp, test))
        return compiled

    return observer


def verifying(passes):
    """A `run_passes` that verifies each new kernel. One with errors may be half built, and is never emitted."""
    from pypto_pro.passes.verify import verify

    def run_passes(compilation):
        if not compilation.errors():
            verify(compilation.kernel)
        for each in passes:
            before = compilation.kernel
            each.run(compilation)
            if compilation.kernel != before and not compilation.errors():
                verify(compilation.kernel, after=each.name)

    return run_passes


def _report(text, test, faults):
    lines = text.splitlines()
    numbers = sorted({int(n) for n in re.findall(rf"{check.FILE}:(\d+)", "\n".join(faults))})
    quoted = [f"{n:5} | {lines[n - 1].strip()}" for n in numbers if 0 < n <= len(lines)]
    return "\n".join([f"the device compiler would reject a kernel emitted by {test}:", *faults, *quoted])


def _in_ci():
    return os.environ.get("CI", "").lower() in ("true", "1")
