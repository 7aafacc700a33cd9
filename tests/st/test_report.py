"""The review page, as a browser shows it."""

import html
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from pypto_pro.tools import review
from tests.manual import words
from tests.support import compile_vf, cpu_only

pytestmark = cpu_only
HOSTILE = "</div><script>document.title='taken'</script>"
PROGRAM = f"""import numpy as np
import pypto_pro.language as pl

@pl.vector_function
def square_sum(tile):
    lanes = vf.create_mask()
    x = vf.load_align(tile, 0)
    y = vf.mul(x, x, lanes)  # {HOSTILE}
    vf.store_align(tile, vf.add(x, y, lanes), lanes)

@pl.jit
def good(data: pl.Tensor[[1, pl.DYNAMIC], pl.DT_FP32]):
    buffer = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32))
    with pl.section_vector():
        pl.load(buffer, data, [0, 0])
        square_sum(buffer)

@pl.jit
def bad(n: pl.DT_INT32):
    pl.set_ctrl_spr(61, 61, 1)

if __name__ == "__main__":
    good(np.zeros((1, 32), np.float32))
"""


def report(folder, *flags, more=""):
    (folder / "a <b>.py").write_text(PROGRAM + more)
    command = [sys.executable, "-m", "pypto_pro", "report", "a <b>.py", *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    assert report(folder).returncode == 1
    return folder / "a <b>.html"


def test_the_page_has_the_diagnostics_the_tiles_and_the_counts(page):
    text = words(page.read_text())

    assert "error[unsupported-option]: CTRL bit 61 is read-only" in text
    assert re.search(r"the first 256 of 253,952 bytes\s+buffer", text)
    assert re.search(r"square_sum\(buffer\)\s+2 of 32\s+1 of 8\s+5\s+pset_b32 .1, vlds .1, vmul .1", text)
    assert not re.search(r"(src|href)=\"(?!data:)", page.read_text())


def test_a_loop_counts_the_instructions_of_one_trip_without_its_inner_loops():
    @pl.vector_function
    def nest(tile):
        lanes = vf.create_mask()
        for row in pl.range(2):
            x = vf.load_align(tile, row * 64)
            for power in pl.range(3):
                if power > 0:
                    x = vf.mul(x, x, lanes)
            vf.store_align(tile, x, lanes, row * 64)
        vf.mem_bar()

    text = words(review.page("nest", [compile_vf(nest, pl.DT_FP32)], []))

    assert re.search(r"each trip of for row in pl.range\(2\): 2 vlds .1, vsts .1 each", text)
    assert re.search(r"each trip of for power in pl.range\(3\): 1 vmul .1$", text)


def in_browser(page, place, tmp_path):
    """The page once its scripts have run, and have lit that place."""
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs chromium")
    quiet = "no-sandbox disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags = ["--headless", *(f"--{flag}" for flag in quiet.split()), "--disable-sync", f"--user-data-dir={tmp_path}"]

    return subprocess.check_output([chromium, *flags, "--dump-dom", f"{page.as_uri()}#{place}"], text=True, timeout=120)


def test_in_a_browser_one_python_line_lights_its_ir_and_cpp_and_source_stays_text(page, tmp_path):
    dom = in_browser(page, "f0-8", tmp_path)

    python, ir, declaration, _comment, cpp = map(html.unescape, re.findall(r'class="line lit"[^>]*>(.*?)</div>', dom))
    assert python.endswith(HOSTILE)
    assert "vf.mul(" in ir
    assert declaration.strip() == "RegTensor<float> v_y;"
    assert "vmul(" in cpp
    assert "<title>a &lt;b&gt;.py</title>" in dom


PROBE = """<script>
const scroller = document.querySelector(".scroller"), zoom = document.querySelector(".timeline input");
const widths = [scroller.scrollWidth];
zoom.value = 2, zoom.dispatchEvent(new Event("input"));
widths.push(scroller.scrollWidth);
const barsLitByLine = document.querySelectorAll("svg.V path.lit").length;
document.querySelector("svg.MTE2 path").dispatchEvent(new MouseEvent("click", {bubbles: true}));
const python = document.querySelector(".pane.timed");
document.body.dataset.seen = JSON.stringify({
  barsLitByLine, zoom: Math.round(widths[1] / widths[0]), title: document.title,
  litByBar: python.querySelector(".lit").textContent.trim(),
  cycles: getComputedStyle(python.querySelector(".lit"), "::after").content,
  cutPanes: [...document.querySelectorAll(".pane")].filter(pane => pane.scrollWidth > pane.clientWidth).length,
  ticks: document.querySelectorAll(".ticks span").length,
});
</script>"""


def test_in_a_browser_the_timeline_is_linked_to_the_lines_and_no_pane_cuts_them_off(tmp_path):
    report(tmp_path, "--run", "-o", "timed.html")
    page = tmp_path / "timed.html"
    page.write_text(page.read_text().replace("</body>", f"{PROBE}</body>"))

    dom = in_browser(page, "f0-8", tmp_path)

    seen = json.loads(html.unescape(re.search(r'data-seen="(.*?)"', dom)[1]))
    assert re.fullmatch(r'"[\d,]+"', seen.pop("cycles"))
    assert seen.pop("ticks") > 1
    lit = "pl.load(buffer, data, [0, 0])"
    assert seen == {"barsLitByLine": 1, "zoom": 4, "title": "a <b>.py", "litByBar": lit, "cutPanes": 0}


def test_the_page_stays_small_however_long_the_launches_are(tmp_path):
    more = """
@pl.jit
def endless(data: pl.Tensor[[1, 64], pl.DT_FP32]):
    buffer = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32))
    with pl.section_vector():
        for _ in pl.range(200_000 if pl.get_block_idx() == 0 else 1):
            pl.load(buffer, data, [0, 0])
            pl.add(buffer, buffer, buffer)

endless[1000](np.zeros((1, 64), np.float32))
"""

    assert report(tmp_path, "--run", "-o", "long.html", more=more).returncode == 0

    assert (tmp_path / "long.html").stat().st_size < 1_000_000
    assert "only the first" in (tmp_path / "long.html").read_text()


def test_with_run_it_shows_what_was_launched_and_found(tmp_path):
    done = report(tmp_path, "--run", "-o", "found.html")

    assert done.stdout == "found.html: kernels 1, errors 0, warnings 1\n"
    assert "warning[outside-tensor]" in (tmp_path / "found.html").read_text()
    assert done.returncode == 0


def test_with_run_a_mistake_is_an_error_and_the_program_goes_on(tmp_path):
    more = """
@pl.jit
def careless(out: pl.Tensor[[1, 8], pl.DT_FP32]):
    with pl.section_vector():
        pl.store(out, pl.make_tile(pl.TileType([1, 8], pl.DT_FP32)), [0, 0])

careless(np.zeros((1, 8), np.float32))
print("the end")
"""

    done = report(tmp_path, "--run", "-o", "found.html", more=more)

    assert (done.stdout, done.returncode) == ("found.html: kernels 2, errors 1, warnings 1\n", 1)
    assert "the end" in done.stderr
    assert "error[undefined-data]" in (tmp_path / "found.html").read_text()


def test_a_finding_stands_once_whatever_thread_repeats_it_and_a_program_that_fails_is_a_failure(tmp_path):
    more = """
import os, threading
thread = threading.Thread(target=good, args=[np.zeros((1, 16), np.float32)])
thread.start(), thread.join()
os.mkdir("elsewhere"), os.chdir("elsewhere")
assert False
"""

    done = report(tmp_path, "--run", "-o", "found.html", more=more)

    assert (done.stdout, done.returncode) == ("found.html: kernels 1, errors 0, warnings 1\n", 1)
    assert "(2 times)" in (tmp_path / "found.html").read_text()


@pytest.mark.parametrize(
    ("ending", "said"),
    [("assert False", "AssertionError"), ("raise SystemExit('mismatch')", "mismatch"), ("bad(1)", "set_ctrl_spr")],
)
def test_a_script_that_fails_while_it_is_imported_gets_its_page_with_each_diagnostic_once(tmp_path, ending, said):
    done = report(tmp_path, "-o", "found.html", more=f"good(np.zeros((1, 16), np.float32))\n{ending}\n")

    assert (done.stdout, done.returncode) == ("found.html: kernels 1, errors 1, warnings 1\n", 1)
    assert said in done.stderr
    assert "warning[outside-tensor]" in (tmp_path / "found.html").read_text()


def test_a_file_that_python_cannot_read_gets_no_page(tmp_path):
    done = report(tmp_path, "-o", "found.html", more="def (")

    assert (done.returncode, "SyntaxError" in done.stderr) == (1, True)
    assert not (tmp_path / "found.html").exists()


def test_it_does_not_overwrite_another_file(tmp_path):
    done = report(tmp_path, "-o", "a <b>.py")

    assert "is not a report" in done.stderr
    assert (tmp_path / "a <b>.py").read_text() == PROGRAM
