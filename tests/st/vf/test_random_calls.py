"""Random functions that pass registers to each other, against the same text run by Python on arrays."""

import random
import re
import runpy
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support import run_vf

NAMES = ("a", "b", "c")
FUNCTIONS = 4
ENTRY = """
@pl.vector_function
def entry(src, dst, n):
    m = vf.create_mask(dtype=pl.DT_FP32)
    a = vf.load_align(src, 0)
    b = vf.load_align(src, 64)
    for _ in pl.range(2):
        a, b = {last}(a, b, m, n)
    vf.store_align(dst, a, m)
    vf.store_align(dst + 64, b, m)

def call(src, count, dst):
    entry(src, dst, count[0, 0])
"""


def statement(rng, callees, depth):
    x, y, z = (rng.choice(NAMES) for _ in range(3))
    first, second = rng.sample(NAMES, 2)
    choices = [f"{x} = vf.sub({y}, {z}, m)", f"{x} = vf.axpy({y}, 2.0, m)", f"{x} = {y}"]
    for callee in callees:
        choices += [f"{first}, {second} = {callee}({y}, {z}, m, n)", f"{x} = {callee}({y}, {z}, m, n)[1]"]
    if depth == 0:
        inner = block(rng, callees[:1], 1)
        choices += [f"if n > {rng.randrange(2)}:\n{inner}", f"if n == {rng.randrange(3)}:\n    return {y}, {z}"]
        choices += [f"for _ in pl.range(n):\n{inner}"]
    return rng.choice(choices)


def block(rng, callees, depth):
    lines = [statement(rng, callees, depth) for _ in range(2 if depth else 4)]
    return textwrap.indent("\n".join(lines), "    ")


def functions(rng):
    text = ""
    for number in range(FUNCTIONS):
        body = block(rng, [f"f{earlier}" for earlier in range(number)], 0)
        result = ", ".join(rng.choices(NAMES, k=2))
        text += f"def f{number}(a, b, m, n):\n    c = vf.adds(a, 1.0, m)\n{body}\n    return {result}\n\n"
    return text


def by_python(text, row, n):
    vf = SimpleNamespace(sub=lambda x, y, m: x - y, adds=lambda x, y, m: x + np.float32(y))
    scope = {"vf": vf, "pl": SimpleNamespace(range=range)}
    exec(re.sub(r"(\w) = vf\.axpy\((\w), 2\.0, m\)", r"\1 = \1 + (\2 + \2)", text), scope)
    a, b = row[:64], row[64:]
    for _ in range(2):
        a, b = scope[f"f{FUNCTIONS - 1}"](a, b, None, n)
    return np.concatenate([a, b])


@pytest.mark.parametrize("seed", range(8))
def test_registers_keep_their_values_across_calls(tmp_path, seed):
    text = functions(random.Random(seed))
    path = tmp_path / "functions.py"
    path.write_text(f"import pypto_pro.language as pl\n{text}{ENTRY.format(last=f'f{FUNCTIONS - 1}')}")
    rows = np.random.default_rng(seed).integers(-9, 10, (3, 128)).astype(np.float32)
    counts = np.repeat(np.arange(3, dtype=np.int32), 8).reshape(3, 8)

    result = run_vf(runpy.run_path(str(path))["call"], rows, counts)

    np.testing.assert_array_equal(result, [by_python(text, row, n) for n, row in enumerate(rows)])
