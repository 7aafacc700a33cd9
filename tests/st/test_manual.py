"""Every example in the manual does what its page says, and every link leads somewhere."""

import re

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.manual import ROOT, Reader
from tests.support import cpu_only

pytestmark = cpu_only
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
BAD_KERNEL = "import pypto_pro.language as pl\n@pl.jit\ndef k(n: pl.DT_INT32):\n    pl.lod(n)\n"


@pytest.fixture(scope="module")
def built_model():
    """Or the first page would also show the line that announces its build."""

    @pl.jit
    def nothing(x: pl.Ptr[pl.DT_FP32]):
        pass

    nothing(np.zeros(1, np.float32))


@pytest.fixture
def follow(tmp_path, monkeypatch, device, built_model):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    return Reader().follow


@every_page
def test_a_reader_can_follow_the_page(follow, page):
    follow(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```python\nprint(1)\n```\n\n```text\n2\n```", "it shows:\n1"),
        (f"```python\n{BAD_KERNEL}```", "does not compile"),
        ("```python\n# a.py\npass\n```", "no command runs"),
        ("```python\n# a.py\n1 / 0\n```\n```console\n$ pypto-pro run a.py\n...\n```", "ZeroDivisionError"),
        (f"```python\n# a.py\n{BAD_KERNEL}```\n```console\n$ pypto-pro dump a.py\n...\n```", "unknown-operation"),
        ("<!-- from README.md -->\n```python\nno such line\n```", "not in README.md"),
        ("```py\npass\n```", "no test knows"),
    ],
)
def test_a_page_that_is_untrue_or_unchecked_fails(follow, page, complaint):
    with pytest.raises(AssertionError, match=complaint):
        follow(page)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|<!--.*?-->|`[^`]*`", "", page.read_text(encoding="utf-8"))

    for path, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
