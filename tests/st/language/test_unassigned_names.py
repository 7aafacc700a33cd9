"""A launch reports a name with no value exactly where Python would raise."""

import textwrap

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import compile_kernel, cpu_only, kernel_from, warnings_of

pytestmark = cpu_only
HELPERS = """
def second(k):
    if k > 1:
        value = 7
    return value
"""
BODIES = {
    "branch": "if n > 1:\n    v = 3\nout[0] = v",
    "guarded use": "if n > 1:\n    v = n\nif n > 0:\n    out[0] = v",
    "loop": "for i in pl.range(n):\n    v = i + 5\nout[0] = v",
    "counter": "for i in pl.range(n):\n    pass\nout[0] = i",
    "earlier iteration": "for i in pl.range(3):\n    if i >= n:\n        out[0] = last\n    last = i + 1",
    "break": "for i in pl.range(2):\n    if i == n:\n        break\n    v = i + 1\nout[0] = v",
    "continue": "for i in pl.range(2):\n    if i < n:\n        continue\n    v = i + 1\nout[0] = v",
    "while": "k = n\nwhile k > 1:\n    v = k\n    k -= 1\nout[0] = v",
    "each call of a helper": "for i in pl.range(2):\n    out[0] = second(n + 1 - i)",
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_it_is_a_mistake_where_python_raises(tmp_path, body):
    names = {}
    exec(f"{HELPERS}\ndef plain(out, n):\n{textwrap.indent(body.replace('pl.', ''), '    ')}", names)
    kernel = kernel_from(tmp_path, body, HELPERS)

    for n in range(3):
        expected, out = [0], np.zeros(1, np.int64)
        found = warnings_of(kernel, np.zeros((4, 64), np.float32), out, n)
        try:
            names["plain"](expected, n)
        except UnboundLocalError:
            assert [(each.kind, each.severity) for each in found] == [("undefined-name", "error")]
        else:
            assert (found, out.tolist()) == ([], expected)


@pytest.mark.parametrize(
    "body",
    [
        "for i in pl.range(2):\n    v = i\nout[0] = v",
        "for i in pl.range(n):\n    v = i\nfor i in pl.range(n):\n    v = i\n    out[0] = v",
        "for i in pl.range(n):\n    pass\nout[0] = sum([i for i in range(3)])",
        "if n:\n    v = 1\nelse:\n    return\nout[0] = v",
    ],
)
def test_a_name_that_surely_has_a_value_gets_no_flag(tmp_path, body):
    assert "is_assigned" not in compile_kernel(kernel_from(tmp_path, body)).source.text


@pytest.mark.parametrize(("n", "severities"), [(1, ["warning"]), (0, ["warning", "error"])])
def test_a_missing_result_is_a_mistake_only_on_its_path(tmp_path, n, severities):
    helper = "def half(k):\n    if k:\n        return k // 2"
    kernel = kernel_from(tmp_path, "half(0 * n)\nout[0] = half(n)", helper)

    found = warnings_of(kernel, np.zeros((4, 64), np.float32), np.zeros(1, np.int64), n)

    assert [(each.kind, each.severity) for each in found] == [("undefined-name", each) for each in severities]


def test_a_tile_after_a_loop_of_no_trips_is_named():
    @pl.jit
    def kernel(x: pl.Tensor[[1, 64], pl.DT_FP32], n: pl.DT_INT32):
        pair = pl.make_tile_group(type=pl.TileType([1, 64], pl.DT_FP32), depth=2)
        with pl.section_vector():
            for _ in pl.range(n):
                latest = pair.next()
                pl.load(latest, x, [0, 0])
            pl.store(x, latest, [0, 0])

    kernel(np.zeros((1, 64), np.float32), 1)
    with pytest.raises(RuntimeError, match="'latest' has no value"):
        kernel(np.zeros((1, 64), np.float32), 0)
