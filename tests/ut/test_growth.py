"""The work of translation follows the size of the source, and a kernel past a limit is refused early.

Work is counted in Python calls, which unlike time do not depend on the machine.
"""

import cProfile
import pstats
import runpy

import pytest

import pypto_pro.language as pl
from pypto_pro.tools import review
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
        "sum([n] * 10**6)",
        "sum(range(10**7))",
        "2 ** 10**10 % 7",
        "pow(3, 10**400) % 7",
        "(1 << 10**11) % 7",
        "len('ab' * 10**10)",
        "len(f'{1:>{10**10}}')",
        "len('%9999999999d' % 1)",
    ],
)
def test_a_kernel_that_is_too_large_is_refused_before_it_is_expanded(tmp_path, expression):
    kernel = kernel_from(tmp_path, f"out[0] = {expression}", f"import itertools\n{DOUBLING}")

    assert_refused_early(kernel)


def assert_refused_early(kernel, most_calls=200_000):
    found = []

    calls = python_calls(lambda: found.append(error_of(compile_kernel, kernel)))

    assert found[0].kind == "too-large"
    assert calls < most_calls


@pytest.mark.parametrize(
    "body",
    [
        "return module.f(k) + module.f(k)",
        "if k > 0:\n        return f(k - 1) + f(k + 1)\n    return k",
        "if k < 0:\n        return k\n    return f(k) + f(k=k)",
        "if IS_ON:\n        return f(k) + f(k)\n    return k",
        "return f(k) if k == 3 else f(k)",
        "return sum([f(k) for _ in range(2)])",
        "for _ in (0, 1):\n        k = f(k)\n    return k",
    ],
)
def test_helpers_that_double_are_refused_however_they_call(tmp_path, body):
    helpers = "".join(f"def f{n + 1}(k):\n    {body.replace('f(', f'f{n}(')}\n" for n in range(30))
    module = "import types\nmodule = types.ModuleType('helpers')\nvars(module).update(globals())\n"
    before = f"IS_ON = True\ndef f0(k):\n    return k\n{helpers}{module}"

    assert_refused_early(kernel_from(tmp_path, "out[0] = f30(n)", before))


@pytest.mark.parametrize(
    ("decorator", "receiver", "owner"),
    [("", "self, ", "self"), ("@classmethod", "cls, ", "cls"), ("@staticmethod", "", "C")],
)
def test_methods_that_double_are_refused(tmp_path, decorator, receiver, owner):
    method = "    {0}\n    def f{3}({1}k, d):\n        return {2}.f{4}(k, 2 * d) + {2}.f{4}(k, 2 * d + 1)\n"
    methods = "".join(method.format(decorator, receiver, owner, n + 1, n) for n in range(30))
    before = f"class C:\n    {decorator}\n    def f0({receiver}k, d):\n        return k\n{methods}c = C()"

    assert_refused_early(kernel_from(tmp_path, "out[0] = c.f30(n, 1)", before))


def helpers_with(body, count):
    helpers = "".join(f"def f{n + 1}(k, d):\n    {body.replace('f(', f'F[{n}](')}\n" for n in range(count))
    return f"def f0(k, d):\n    return k + 1\n{helpers}F = [globals()[f'f{{n}}'] for n in range({count})]"


@pytest.mark.parametrize(
    "body",
    [
        "if d > 0:\n        return f(k, d - 1) + f(k, d - 1)\n    return k",
        "while k > 0:\n        k = f(k, d) and f(k, d)\n    return k",
    ],
)
def test_doubling_that_the_source_does_not_show_is_refused_after_a_small_part_of_it(tmp_path, body):
    kernel = kernel_from(tmp_path, "out[0] = f30(n, 30)", helpers_with(body, 30))

    assert_refused_early(kernel, most_calls=3_000_000)


def test_a_large_kernel_that_has_been_counted_keeps_every_call(tmp_path):
    kernel = kernel_from(tmp_path, "out[0] = f11(n, 0)", helpers_with("return f(f(k, d), d)", 11))

    assert compile_kernel(kernel).source.text.count("+ 1") == 2**11


@pytest.mark.parametrize(
    ("first", "step"),
    [
        *(("'aa'", step) for step in ("v.replace('a', v)", "''.join([v, v])", "'{0}{0}'.format(v)", "'%s%s' % (v, v)")),
        *(("'a'", step) for step in ("v.ljust(10**10)", "'%*s' % (10**10, v)", "format(v, '>9999999999')")),
        *(("(1,)", step) for step in ("v.__add__(v)", "sum((v, v), ())", "operator.mul(v, 10**9)", "listed(*v, *v)")),
        *(("n", step) for step in ("pl.make_tuple(a=v, b=v)", "listed(v, v)", "tuple(zip([v], [v]))")),
        *(("1", step) for step in ("{'a': v, 'b': v}", "pair(v)", "NESTED", "[[0] * 900_000] * 9000")),
        ("3", "math.prod([v, v])"),
        ("n", "v in [3] * 900_000"),
        ("0", "2.5 in range(10**12)"),
    ],
)
def test_a_constant_that_grows_by_any_road_is_refused(tmp_path, first, step):
    before = """
    import math, operator
    def listed(*values): return values
    pair = lambda value: (value, value)
    NESTED = [1]
    for _ in range(60): NESTED = [NESTED, NESTED]
    """
    kernel = kernel_from(tmp_path, f"v = {first}\nfor _ in range(60):\n    v = {step}", before)

    assert error_of(compile_kernel, kernel).kind == "too-large"


def test_what_is_long_but_comes_from_outside_the_kernel_is_not_refused(tmp_path):
    before = "TEXT = 'ab' * 10**6\nROWS = [[1] * 2000] * 2000\nmake = lambda: 'c' * 3 * 10**6"
    body = "rows = ROWS\nout[0] = len(TEXT.upper()) + len(make()) + rows[5][7]"

    assert "5000001" in compile_kernel(kernel_from(tmp_path, body, before)).source.text


@pytest.mark.parametrize(
    "body",
    [
        "for c in range(10**9):\n    out[0] = c",
        "for c in range(900_000):\n    out[0] = c",
        "for c in range(60_000):\n    out[0] = c\n    out[1] = c",
        "for a in range(100):\n    for b in range(10**2):\n        for c in range(100):\n            out[0] = c",
        "text = 'a'\nfor _ in range(60):\n    text += text",
        "text = 'a'\nfor _ in range(60):\n    text = f'{text}{text}'",
        "out[0] = len([0] * 600_000 + [1] * 600_000)",
    ],
)
def test_a_loop_or_a_constant_that_grows_too_large_is_refused(tmp_path, body):
    assert_refused_early(kernel_from(tmp_path, body))


@pytest.mark.parametrize("doubled", ["[v, v]", "[*v, *v]", "v + v"])
def test_a_list_that_doubles_is_refused(tmp_path, doubled):
    kernel = kernel_from(tmp_path, f"v = [n] * 1000\nfor _ in range(60):\n    v = {doubled}")

    assert error_of(compile_kernel, kernel).kind == "too-large"


def test_a_shape_whose_offsets_would_overflow_is_refused():
    @pl.jit
    def kernel(x: pl.Tensor[[pl.STATIC, pl.STATIC], pl.DT_INT8]):
        x[0, 0] = 1

    kernel.compile_for({"x": (2**32, 2**31 - 1)})

    assert error_of(kernel.compile_for, {"x": (2**32, 2**31)}).kind == "too-large"


@pytest.mark.parametrize(
    "body",
    [
        "for c in range(60_000):\n    out[0] = c\n    if c == 2:\n        break\n    out[1] = c",
        "for c in range(0):\n    out[0] = f30(n)",
        "out[0] = g(0)",
        "out[0] = (2**999_999 + (1 << 999_998) + 1 ** 10**30) % 7",
    ],
)
def test_what_only_looks_too_large_is_compiled(tmp_path, body):
    before = f"{DOUBLING}def g(k):\n    if k > 0:\n        return f30(k)\n    return k"

    assert len(compile_kernel(kernel_from(tmp_path, body, before)).source.text) < 10_000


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


def test_the_review_page_does_the_same_work_for_each_kernel_of_a_file(tmp_path):
    def cost(count):
        file = tmp_path / f"kernels_{count}.py"
        text = "@pl.jit\ndef k{0}(out: pl.Tensor[[1], pl.DT_INT64]):\n    out[0] = out[0] * 3 + {0}\n"
        file.write_text("import pypto_pro.language as pl\n" + "".join(map(text.format, range(count))))
        names = runpy.run_path(str(file))
        compiled = [names[f"k{number}"].compile_for() for number in range(count)]
        return python_calls(lambda: review.page(file.name, compiled, []))

    cost(1)  # which loads the template
    assert cost(30) < 12 * cost(3)


@pytest.mark.parametrize("kind", ["list", "tuple"])
@pytest.mark.parametrize("use", ["TABLE[i]", "element(TABLE, i)"])
def test_a_mention_of_a_global_list_does_not_walk_it(tmp_path, kind, use):
    def cost(length):
        before = f"TABLE = {kind}(range({length}))\ndef element(table, i):\n    return table[i]"
        kernel = kernel_from(tmp_path, f"out[0] = sum([n * {use} for i in range(100)])", before)
        return python_calls(lambda: compile_kernel(kernel))

    assert cost(4000) < 1.5 * cost(100)
