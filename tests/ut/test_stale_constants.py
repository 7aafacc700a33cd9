"""Whatever a kernel read at compile time, by whatever road, a change is seen at the next launch."""

import functools
import itertools
import re
import sys

import pytest

import pypto_pro.language as pl
from tests.support import compile_vf, error_of, kernel_from, underlined, warnings_of

Out = pl.Tensor[[8], pl.DT_INT64]


def written(compiled):
    return [int(text) for text in re.findall(r"pypto::write<int64_t>\(v_out[^,]*, (\d+)\)", compiled.source.text)]


def module_of(kernel):
    return kernel.__wrapped__.__globals__


SETTINGS = """
settings = types.ModuleType("settings")
exec("SCALE = 2\\ndef scale(): return SCALE\\ndef getter(): return lambda: SCALE", vars(settings))
"""
CONFIG = """
@dataclasses.dataclass
class Config:
    table: object
    rows: int
    def twice(self): return 2 * self.rows
    def __repr__(self): return "x" * self.rows
c = Config(np.zeros(3), 2)
"""
# What stands before the kernel; what it computes, which is 2; and what changes that to 3.
ROADS = {
    "partial": ("v = [2]\nget = functools.partial(lambda t: t[0], v)", "get()", "v[0] = 3"),
    "environment": ("os.environ['ROWS'] = '2'", "int(os.environ['ROWS'])", "os.environ['ROWS'] = '3'"),
    "deque": ("d = collections.deque([5, 2])", "d[-1]", "d.append(3)"),
    "repr": (CONFIG, "len(f'{c!r}')", "c.rows = 3"),
    "keyword-default": ("def get(*, n=2): return n", "get()", "get.__kwdefaults__['n'] = 3"),
    "getattr": (CONFIG, "getattr(c, 'rows', 1)", "c.rows = 3"),
    "replaced-object": (CONFIG, "c.rows", "c = Config(np.zeros(3), 3)"),
    "method": (CONFIG, "c.twice() // 2", "c = Config(None, 3)"),
    "fresh-object": (CONFIG, "dataclasses.replace(c, table=None).rows", "c.rows = 3"),
    "class-attribute": ("class C: rows = 2", "vars(C)['rows']", "C.rows = 3"),
    "chain-map": ("d = collections.ChainMap({'n': 2})", "d['n']", "d['n'] = 3"),
    "default-list": ("v = [2]\ndef get(t=v): return t[0]", "get()", "v[0] = 3"),
    "lambda": ("n = 2\nget = lambda: n", "get()", "n = 3"),
    "plain-module": (SETTINGS, "settings.scale()", "settings.SCALE = 3"),
    "fresh-function": (SETTINGS, "settings.getter()()", "settings.SCALE = 3"),
    "new-helper": ("def get(): return 2\ndef other(): return 3", "get()", "get = other"),
    "tensor": ("import torch\nt = torch.tensor([2])", "t.item()", "t.add_(1)"),
    "array-of-no-axes": ("a = np.array(2)", "a", "a[()] = 3"),
    "array-row": ("a = np.array([[1, 1]])", "sum(a[0])", "a[0, 1] = 2"),
    "whole-list": ("v = [[1], [1]]", "sum([row[0] for row in v])", "v[1][0] = 2"),
    "length": ("v = [0, 0]", "len(v)", "v.append(0)"),
    "named-tuple": ("v = collections.namedtuple('V', 'a b')(1, [1])", "v.a + sum([*v][1])", "v.b.append(1)"),
    "dict-argument": ("d = {'n': [2]}\ndef get(t): return t['n'][0]", "get(d)", "d['n'][0] = 3"),
    "dict-of-keywords": ("d = {'t': [2]}\ndef get(t): return t[0]", "get(**d)", "d['t'][0] = 3"),
    "passed-on": (CONFIG + "def get(**k): return (k.get('c')).rows", "get(c=c)", "c = Config(None, 3)"),
    "dict-display": (CONFIG, "{'c': c}['c'].rows", "c = Config(None, 3)"),
    "identity": ("a, b = object(), object()", "3 if a is b else 2", "a = b"),
    "set": ("s = {1}", "2 + (5 in s)", "s.add(5)"),
    "iterator": ("d = collections.deque([2, 7])", "next(iter(d))", "d[0] = 3"),
    "type-of-number": ("k = 1", "2 + isinstance(k, float)", "k = 1.0"),
    "method-of-a-number": (
        "class N(float):\n    def __int__(self): return self.rows\nv = N(1)\nv.rows = 2",
        "int(v)",
        "v.rows = 3",
    ),
    "another-number-of-one-value": ("class N(int): pass\nv = N(1)\nv.rows = 2", "v.rows", "v = N(1)\nv.rows = 3"),
    "attribute-of-a-number": ("class N(int): pass\nv = N(1)\nv.rows = 2", "v.rows", "v.rows = 3"),
    "slot": ("class C: __slots__ = ['n']\nc = C()\nc.n = 2\nget = lambda: c.n", "get()", "c.n = 3"),
    "inherited": ("class B: n = 2\nclass C(B): pass\nget = lambda: C().n", "get()", "B.n = 3"),
    "array-in-a-call": ("a = np.array([2])\nget = lambda: np.sum(a)", "get()", "a[0] = 3"),
    "ufunc": ("n = 2\nu = np.frompyfunc(lambda _: n, 1, 1)\nget = lambda: u(0)", "get()", "n = 3"),
    "log-level": ("import logging\nlog = logging.Logger('', 2)\nget = lambda: log.level", "get()", "log.setLevel(3)"),
    "context-variable": ("import contextvars\nv = contextvars.ContextVar('v', default=2)", "v.get()", "v.set(3)"),
    "alias-of-ours": ("ops = pl", "ops.min(2, 3)", "ops = types.SimpleNamespace(min=max)"),
    "sign-of-zero": ("z = [0.0]", "2 + (str(z[0]) == '-0.0')", "z[0] = -0.0"),
}
IMPORTS = "import collections, dataclasses, functools, os, types\nimport numpy as np\n"


@pytest.mark.parametrize("road", ROADS)
def test_a_change_is_seen_and_nothing_else_is_taken_for_one(tmp_path, monkeypatch, road):
    monkeypatch.setenv("ROWS", "")
    before, expression, change = ROADS[road]
    kernel = kernel_from(tmp_path, f"out[0] = {expression}", IMPORTS + before)

    compiled = kernel.compile_for()
    assert (written(compiled), compiled.is_current()) == ([2], True)

    exec(change, module_of(kernel))
    assert not compiled.is_current()
    assert written(kernel.compile_for()) == [3]


@pytest.mark.parametrize(
    ("owner", "expression"),
    [
        *(("pl", expression) for expression in ("pl.ROWS", "getattr(pl, 'ROWS', 1)", "vars(pl)['ROWS']", "rows(pl)")),
        ("pl.system", "pl.system.ROWS"),
        ("pl.Vf", "vf.ROWS"),
        ("pl.TileType", "pl.TileType.ROWS"),
        ("function", "function.ROWS"),
    ],
)
def test_an_attribute_that_a_program_sets_on_one_of_our_objects_is_watched(tmp_path, monkeypatch, owner, expression):
    before = "rows = lambda module: module.ROWS\n@pl.vector_function\ndef function(): pass"
    kernel = kernel_from(tmp_path, f"out[0] = {expression}", before)
    owner = eval(owner, module_of(kernel))
    monkeypatch.setattr(owner, "ROWS", 2, raising=False)
    compiled = kernel.compile_for()
    assert (written(compiled), compiled.is_current()) == ([2], True)

    owner.ROWS = 3

    assert not compiled.is_current()
    assert written(kernel.compile_for()) == [3]


def test_one_of_our_own_names_may_be_replaced(tmp_path, monkeypatch):
    compiled = kernel_from(tmp_path, "out[0] = pl.min(2, 3)").compile_for()

    monkeypatch.setattr(pl, "min", pl.max)

    assert not compiled.is_current()


@pytest.mark.parametrize("value", ["timedelta64(5, 's')", "timedelta64(5, 'ns')", "datetime64(5, 'ns')"])
def test_a_duration_or_a_date_is_no_number_whatever_its_unit(tmp_path, value):
    kernel = kernel_from(tmp_path, "out[0] = n + SPAN", f"import numpy as np\nSPAN = np.{value}")

    assert error_of(kernel.compile_for).kind == "wrong-type"


@pytest.mark.parametrize(
    ("before", "body", "change"),
    [
        ("a, b = {'k': [1]}, {'k': [1]}", "d = a if n else b\nout[0] = d['k'][0]", "b['k'][0] = 2"),
        ("a, b = {'k': 1}, {'k': 2}", "out[0] = [a, b][n]['k']", "b['k'] = 3"),
        ("v = [4, 5]", "out[0] = v[n]", "v[1] = 6"),
        ("s = {4, 5}", "out[0] = n in s", "s.add(6)"),
        (CONFIG + "d = Config(None, 2)\nc.table = None", "out[0] = (c if n else d).rows", "d.rows = 3"),
    ],
    ids=["branches", "index-of-dicts", "index", "member", "equal-objects"],
)
def test_a_change_is_seen_among_run_time_choices(tmp_path, before, body, change):
    kernel = kernel_from(tmp_path, body, IMPORTS + before)
    compiled = kernel.compile_for()
    assert compiled.is_current()

    exec(change, module_of(kernel))

    assert not compiled.is_current()


@pytest.mark.parametrize(
    ("before", "body", "change"),
    [
        ("v = [1, 2, 3]", "out[0] = v[0] + len(v)", "v[1] = 9"),
        ("d = {'rows': 1, 'log': []}\ndef f(c): return c['rows']", "e = d\nout[0] = f(e)", "d['log'].append(1)"),
        (CONFIG, "out[0] = c.twice()", "c = Config(np.ones(5), 2)"),
        ("", "ids = iter([4, 5])\nout[0] = next(ids)\nout[1] = next(ids)", ""),
        ("def f(**k): return k.pop('rows')", "out[0] = f(rows=1)", ""),
        ("", "d = {'k': [object(), 1]}\nout[0] = len([*d['k'], *d['k']])", ""),
    ],
    ids=["list", "dict", "object", "own-iterator", "own-keywords", "own-objects"],
)
def test_what_was_not_read_may_change(tmp_path, before, body, change):
    kernel = kernel_from(tmp_path, body, IMPORTS + before)
    compiled = kernel.compile_for()

    exec(change, module_of(kernel))

    assert compiled.is_current()
    assert compiled.is_current()


def test_a_dict_or_list_may_lead_back_to_itself(tmp_path):
    before = "d = {'rows': 4}\nd['self'] = d\nv = [5]\nv.append(v)\ndef rows(c): return c['self']['rows']"
    body = "e = d\nfor i in pl.range(n):\n    e = d\nout[0] = rows(e)\nout[1] = v[1][1][0]"

    compiled = kernel_from(tmp_path, body, before).compile_for()
    assert (written(compiled), compiled.is_current()) == ([4, 5], True)

    found = error_of(kernel_from(tmp_path, "w = v", before).compile_for)
    assert (underlined(found), "contains itself" in found.message) == ("v", True)


def test_a_call_is_made_once_for_both_cores_and_for_a_loop_that_is_translated_again():
    ids = itertools.count()

    @pl.jit
    def kernel(out: Out, n: pl.DT_INT64):
        first, second = [next(ids) for _ in range(2)]
        total = 0
        for _ in pl.range(n):
            total += 0.5  # which turns out to be a float
            third = next(ids)
        with pl.section_cube():
            out[0] = 100 * first + 10 * second + third
        with pl.section_vector():
            out[1] = 100 * first + 10 * second + third

    assert written(kernel.compile_for()) == [12, 12]
    assert next(ids) == 3


PLAIN = """
plain = types.ModuleType("plain")
sys.modules["plain"] = plain
exec('''
import dataclasses, itertools, logging, random, time
import numpy as np
SCALE, LAZY, calls, ids, log = 2, None, [], itertools.count(), logging.getLogger("plain")
@dataclasses.dataclass
class Arena:
    top: int = 0
    def take(self, size):
        self.top += size
        return self.top - size
def logged():
    calls.append(1)
    log.debug("called")
    print("called")
    return SCALE
def table():
    calls.append(1)
    time.sleep(0)
    return np.cumsum(np.arange(4) * SCALE)
def counted(): return next(ids) + 1000 * SCALE
def drawn(): return random.randrange(2**40) + np.random.randint(9)
def stamped(): return time.perf_counter_ns() + SCALE
def lazy():
    global LAZY
    LAZY = LAZY or 2
    return LAZY
def fresh(): return Arena(SCALE)
def rows():
    yield SCALE
''', vars(plain))
arena = plain.Arena()
"""


@pytest.fixture
def calling(tmp_path, monkeypatch):
    """Compiles a kernel that may call the module `plain`, and gives its globals too."""
    monkeypatch.setitem(sys.modules, "plain", None)

    def compile_body(body):
        kernel = kernel_from(tmp_path, body, IMPORTS + "import random, sys\n" + PLAIN)
        return kernel.compile_for(), module_of(kernel)

    return compile_body


@pytest.mark.parametrize("call", ["plain.logged()", "plain.table()[1]"])
def test_a_call_is_not_repeated_until_what_it_reaches_changes(calling, call):
    compiled, names = calling(f"out[0] = {call}")

    assert [compiled.is_current() for _ in range(3)] == [True] * 3
    assert names["plain"].calls == [1]

    names["plain"].SCALE = 3
    assert not compiled.is_current()


@pytest.mark.parametrize(
    ("body", "state", "expected"),
    [
        ("out[0] = next(plain.ids)", "next(plain.ids)", 1),
        ("out[0] = arena.take(32) + arena.take(64)", "arena.top", 96),
        ("plain.logged()", "plain.calls", [1]),
    ],
)
def test_a_side_effect_happens_once(calling, body, state, expected):
    compiled, names = calling(body)

    assert [compiled.is_current() for _ in range(3)] == [True] * 3
    assert eval(state, names) == expected


@pytest.mark.parametrize(
    ("body", "meanwhile", "change"),
    [
        ("out[0] = plain.counted()", "next(plain.ids)", "plain.SCALE = 3"),
        ("out[0] = plain.stamped()", "", "plain.SCALE = 3"),
        ("out[0] = plain.drawn()", "random.random()", "plain.drawn = plain.lazy"),
        ("out[0] = next(plain.ids)", "next(plain.ids)", "plain.ids = iter(range(50, 99))"),
        ("out[0] = arena.take(32)", "arena.take(8)", "arena = plain.Arena(512)"),
        ("out[0] = plain.lazy()", "", "plain.LAZY = 3"),
        ("a = plain.fresh()\nout[0] = a.top + a.take(4) + a.take(4)", "", "plain.SCALE = 3"),
        ("out[0] = sum([row for row in plain.rows()])", "", "plain.SCALE = 3"),
    ],
    ids=["counter", "clock", "random", "iterator", "allocator", "lazy", "fresh-object", "generator"],
)
def test_a_call_keeps_its_first_value_until_an_input_changes(calling, body, meanwhile, change):
    compiled, names = calling(body)

    for _ in range(3):
        exec(meanwhile, names)
        assert compiled.is_current()

    exec(change, names)
    assert not compiled.is_current()


@pytest.mark.parametrize("call", ["counted", "stamped"])
def test_an_input_of_an_ever_changing_call_may_change_before_the_second_launch(calling, call):
    compiled, names = calling(f"out[0] = plain.{call}()")

    names["plain"].SCALE = 3

    assert not compiled.is_current()


@pytest.mark.parametrize(
    ("first", "second", "kinds"),
    [
        ("[64, (1, 2)]", "[64, (1, 2)]", []),
        ("{'rows': 1000}", "{'rows': 1000}", []),
        ("pl.TileType([1, 64], pl.DT_FP32)", "pl.TileType([1, 64], pl.DT_FP32)", []),
        ("[64, 1]", "[64, 2]", ["rebound-variable"]),
        ("1", "1.0", ["rebound-variable"]),
    ],
)
def test_a_closure_variable_may_be_bound_again_to_an_equal_value(first, second, kinds):
    value = eval(first)

    @pl.jit
    def kernel(out: Out):
        with pl.section_vector():
            out[0] = len(str(value))

    value = eval(second)

    assert [found.kind for found in warnings_of(kernel.compile_for)] == kinds


def wrapped(function):
    @functools.wraps(function)
    def wrapper(*args):
        raise AssertionError("never called")

    return wrapper


def test_a_decorator_under_jit_is_refused():
    @pl.jit
    @wrapped
    def kernel(out: Out):
        with pl.section_vector():
            out[0] = 1

    assert error_of(kernel.compile_for).kind == "ignored-decorator"
    assert written(pl.jit(pl.jit(kernel.__wrapped__.__wrapped__)).compile_for()) == [1]


def test_a_decorator_under_vector_function_is_refused():
    @pl.vector_function
    @wrapped
    def nothing(tile):
        pass

    @pl.simt.function(max_threads=32)
    @wrapped
    def threads():
        pass

    @pl.jit
    def kernel(out: Out):
        with pl.section_vector():
            threads[32]()

    assert error_of(compile_vf, nothing, pl.DT_FP32).kind == "ignored-decorator"
    assert error_of(kernel.compile_for).kind == "ignored-decorator"
