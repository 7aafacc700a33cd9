"""Each pass alone, on the small kernels in `cases/NAME.ir`.

`cases/NAME.golden` holds what the pass does to each: its edits as a diff, and its diagnostics. Run pytest with
`--update-golden` to rewrite those files, and review them.
"""

import difflib
import re
from pathlib import Path

import pytest

from pypto_pro._errors import PyptoProError
from pypto_pro.ir.text import to_text
from pypto_pro.passes import PASSES
from pypto_pro.passes.running import Compilation
from pypto_pro.passes.verify import verify
from tests.ut.passes.ir_text import parse_case, with_shared_types

CASES = Path(__file__).with_name("cases")
BY_NAME = {each.name: each for each in PASSES if each.name != "stop_at_errors"}


def cases_in(path):
    """Each case begins with a line `## title`. A title may end with `(preload=N)`."""
    _, *pieces = re.split(r"^## (.*)\n", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return list(zip(pieces[::2], pieces[1::2], strict=True))


def outcome(the_pass, title, text):
    kernel = parse_case(text)
    verify(kernel)
    before = with_shared_types(to_text(kernel))
    preload = re.search(r"\(preload=(\d+)\)$", title)
    compilation = Compilation(kernel, preload=int(preload[1]) if preload else None, sanitizer=True)

    try:
        the_pass.run(compilation)
    except PyptoProError as refusal:
        compilation.diagnostics += refusal.diagnostics

    verify(compilation.kernel, after=the_pass.name)
    assert with_shared_types(to_text(kernel)) == before, "the pass changed its input in place"
    after = with_shared_types(to_text(compilation.kernel))
    edits = list(difflib.unified_diff(before, after, n=len(before), lineterm=""))[3:]  # without the header
    lines = [line.rstrip() for line in edits] + [str(diagnostic) for diagnostic in compilation.diagnostics]
    return "\n".join([f"## {title}", *(lines or ["no change, no finding"])]) + "\n"


@pytest.mark.parametrize("name", BY_NAME)
def test_a_pass_does_what_was_reviewed(name, request):
    cases = cases_in(CASES / f"{name}.ir")
    golden = CASES / f"{name}.golden"

    actual = "\n".join(outcome(BY_NAME[name], title, text) for title, text in cases)

    if request.config.getoption("--update-golden"):
        golden.write_text(actual, encoding="utf-8")
    assert actual == golden.read_text(encoding="utf-8")


def test_every_file_of_cases_belongs_to_a_pass():
    assert {path.stem for path in CASES.iterdir()} == set(BY_NAME)
