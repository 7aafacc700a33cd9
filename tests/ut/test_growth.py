"""The work of translation follows the size of the source, and a kernel past a limit is refused early.

Work is counted in Python calls, which unlike time do not depend on the machine.
"""

import cProfile
import pstats

import pytest

from tests.support import compile_kernel, error_of, kernel_from

DOUBLING = "def f0(k):\n    return k\n" + "".join(
    f"def f{n + 1}(k):\n    return f{n}(k) + f{n}(k)\n" for n in range(30)
)


def python_calls(action):
    with cProfile.Profile() as profile:
        action()
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize(
    "expression",
    [
        "sum([n + i for i in range(10**9)])",
        "sum([n + i for i in range(10**30)])",
        "sum([n + i for i in range(200_000)])",
        "sum([n for i in range(10**4) for j in range(10**4)])",
        "sum([n for i in range(10**9) if i < 0])",
        "sum([n + i for i, _ in enumerate(range(10**9))])",
        "sum([n + i for i in itertools.count()])",
        "list(range(10**9))[0]",
        "([n] * 10**9)[0]",
        "f30(n)",
    ],
)
def test_a_kernel_that_is_too_large_is_refused_before_it_is_expanded(tmp_path, expression):
    kernel = kernel_from(tmp_path, f"out[0] = {expression}", f"import itertools\n{DOUBLING}")
    found = []

    calls = python_calls(lambda: found.append(error_of(compile_kernel, kernel)))

    assert found[0].kind == "too-large"
    assert calls < 200_000


@pytest.mark.parametrize(
    "skipping", ["if k is None:\n        return f30(k)", "if k is not None:\n        return k\n    f30(k)"]
)
def test_a_large_helper_that_is_never_reached_does_not_count(tmp_path, skipping):
    kernel = kernel_from(tmp_path, "out[0] = g(n)", f"{DOUBLING}def g(k):\n    {skipping}\n    return k")

    assert len(compile_kernel(kernel).source.text) < 10_000


@pytest.mark.parametrize("wrap", ["abs({} - 1)", "({} or n)", "(n > 0 and {})", "sum(divmod({}, 7))"])
def test_an_operand_that_is_used_twice_is_not_written_out_twice(tmp_path, wrap):
    expression = "n"
    for _ in range(16):
        expression = wrap.format(expression)

    assert len(compile_kernel(kernel_from(tmp_path, f"out[0] = {expression}")).source.text) < 10_000


@pytest.mark.parametrize("kind", ["list", "tuple"])
@pytest.mark.parametrize("use", ["TABLE[i]", "element(TABLE, i)"])
def test_a_mention_of_a_global_list_does_not_walk_it(tmp_path, kind, use):
    def cost(length):
        before = f"TABLE = {kind}(range({length}))\ndef element(table, i):\n    return table[i]"
        kernel = kernel_from(tmp_path, f"out[0] = sum([n * {use} for i in range(100)])", before)
        return python_calls(lambda: compile_kernel(kernel))

    assert cost(4000) < 1.5 * cost(100)
