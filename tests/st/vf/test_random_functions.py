"""Random straight-line vector functions against numpy."""

import runpy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.st.vf.lane_values import FLOATS, INT8S, INTS, NUMBERS, lanes_of, maximum, minimum, operands, split_results
from tests.support import DTYPES, assert_same, run_vf

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # numpy, on overflow and NaN

NAMES = "abc"
SOURCE = """
import pypto_pro.language as pl

@pl.vector_function
def function(src, dst):
    every = vf.create_mask(dtype=pl.{dtype!r})
    some = vf.update_mask(21, dtype=pl.{dtype!r})
    a, b, c = [vf.load_align(src, n * {lanes}) for n in range(3)]
    {body}
    [vf.store_align(dst, reg, every, n * {lanes}) for n, reg in enumerate([a, b, c])]
"""
RELATIONS = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "ge": np.greater_equal}


def operations(dtype):
    """By name: the kind of each operand but the mask (r for a register, s for a scalar), and numpy's version."""
    found = {"add": ("rr", np.add), "sub": ("rr", np.subtract), "max": ("rr", maximum), "min": ("rr", minimum)}
    found |= {"adds": ("rs", np.add), "subs": ("rs", np.subtract), "maxs": ("rs", maximum)}
    if dtype not in INT8S:
        found |= {"mul": ("rr", np.multiply)}
    if dtype in INTS:
        found |= {"and_": ("rr", np.bitwise_and), "xor": ("rr", np.bitwise_xor), "not_": ("r", np.invert)}
        found |= {"shift_left": ("rs", np.left_shift), "shift_right": ("rs", np.right_shift)}
    if dtype in INTS[2:]:
        found |= {"mul_add_dst_acc": ("rrr", lambda acc, a, b: a * b + acc)}
    if dtype in (*FLOATS, *INTS[::2]):
        found |= {"abs": ("r", np.abs), "neg": ("r", np.negative)}
    return found


class Writer:
    """Draws expressions, each as its text and the value that numpy gives it."""

    def __init__(self, draw, dtype):
        self.choose, self.dtype = lambda choices: draw(st.sampled_from(list(choices))), dtype
        self.inputs = operands(dtype, 3, rows=4)
        self.values = dict(zip(NAMES, self.inputs, strict=True))

    def statement(self):
        target, (text, value) = self.choose(NAMES), self.register(depth=2)
        self.values[target] = value
        return f"{target} = {text}"

    def register(self, depth):
        name = self.choose([*operations(self.dtype), "select", *NAMES] if depth else NAMES)
        if name in self.values:
            return name, self.values[name]
        kinds, function = operations(self.dtype).get(name, ("rr", None))
        texts, values = zip(
            *(self.register(depth - 1) if kind == "r" else self.scalar() for kind in kinds), strict=True
        )
        mask, active = self.mask(depth - 1)
        value = np.where(active, function(*values), self.dtype(0)) if function else np.where(active, *values)
        return f"vf.{name}({', '.join(texts)}, {mask})", value

    def scalar(self):
        value = self.choose([1, 0, 5, 32, 47])
        return str(value), self.dtype(value)

    def mask(self, depth):
        name = self.choose(["every", "some", *RELATIONS] if depth else ["every", "some"])
        if name not in RELATIONS:
            return name, np.arange(lanes_of(self.dtype)) < (21 if name == "some" else 256)
        (left, a), (right, b), (mask, active) = self.register(depth), self.register(0), self.mask(0)
        return f"vf.{name}({left}, {right}, {mask})", RELATIONS[name](a, b) & active


@pytest.mark.parametrize("dtype", NUMBERS)
@settings(max_examples=4, derandomize=True, database=None, deadline=None)
@given(data=st.data())
def test_a_random_function_computes_what_numpy_does(tmp_path_factory, dtype, data):
    writer, lanes = Writer(data.draw, dtype), lanes_of(dtype)
    body = "\n    ".join(writer.statement() for _ in range(6))
    path = tmp_path_factory.mktemp("random") / "function.py"
    path.write_text(SOURCE.format(dtype=DTYPES[np.dtype(dtype)], lanes=lanes, body=body))

    out = run_vf(runpy.run_path(str(path))["function"], np.hstack(writer.inputs))

    assert_same(split_results(out, lanes), list(writer.values.values()))
