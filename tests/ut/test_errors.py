"""Each mistake is reported with its kind, on the piece of source that is at fault."""

import pickle

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro import _errors
from pypto_pro.core.diagnostics import Diagnostic, Span
from tests.support import compile_kernel, error_of, kernel_from, underlined, warnings_of

HELPERS = """
def again(k):
    return again(k - 1)

def either(k, tile):
    if k:
        return tile
    return 1

is_first = lambda: pl.get_block_idx() == 0

def undecorated(tile):
    reg = vf.load_align(tile, 0)

@pl.vector_function
def empty(value, count: pl.DT_INT32 = 1):
    pass
"""
GROUP = "pl.make_tile_group(type=row, addrs=256"

IN_KERNELS = [
    # Python
    ("out[0] = missing", "undefined-name", "missing"),
    ("k = k + 1", "undefined-name", "k"),
    ("assert 1 > 2", "bad-value", "assert 1 > 2"),
    ("f = lambda: 1", "unsupported-python", "lambda: 1"),
    ("for i in 3: pass", "unsupported-python", "for i in 3: pass"),
    ("while n: pass\nelse: pass", "unsupported-python", "while n: pass"),
    ("with pl.section_cube(): pass", "wrong-place", "with pl.section_cube(): pass"),
    ("return n", "unsupported-python", "return n"),
    ("out[0] = n ** 2", "wrong-type", "n ** 2"),
    ("out[0] = n // 0", "bad-value", "n // 0"),
    ("out[0] = n << -1", "bad-value", "n << -1"),
    ("out[0] = n + 2 ** 64", "out-of-range", "n + 2 ** 64"),
    ("out[0] = round(n)", "not-constant", "round(n)"),
    ("out[0] = int('x')", "python-error", "int('x')"),
    ("out[0] = (1, 2)[2]", "out-of-range", "(1, 2)[2]"),
    ("k = [][n]", "out-of-range", "[][n]"),
    ("k = (1, tile)[n]", "wrong-type", "(1, tile)[n]"),
    ("k = tile if n else 1", "wrong-type", "tile if n else 1"),
    ("if tile: pass", "wrong-type", "tile"),
    ("if pl.constexpr(n > 0): pass", "not-constant", "n > 0"),
    ("a, b = 1, 2, 3", "bad-shape", "a, b = 1, 2, 3"),
    ("k = [1, 2]\nk[0] = 3", "wrong-type", "k[0] = 3"),
    ("k = 1\nif n: k = tile\nout[0] = k", "undefined-name", "k"),
    ("s = pl.struct('S', a=0)\nfor i in pl.range(n): s = pl.struct('S', a=s.a)", "undefined-name", "s"),
    ("s = tile[:, :8]\nfor i in pl.range(n):\n t = tile[:, i:]\n if i: s = t\nk = s", "undefined-name", "s"),
    ("for i in pl.range(n):\n t = pl.struct('S', a=i)\n if i == 0: s = t\nk = s.a", "undefined-name", "s"),
    ("k = 1.5 * n\nif n: k = None\nout[0] = k", "undefined-name", "k"),
    ("k = 10 ** 400 / 3", "python-error", "10 ** 400 / 3"),
    ("x[0, 0] = 10 ** 400", "out-of-range", "x[0, 0] = 10 ** 400"),
    ("k = pl.const(10 ** 400, pl.DT_FP32)", "out-of-range", "10 ** 400"),
    ("either(**{1: 2})", "bad-call", "either(**{1: 2})"),
    ("k = is_first()", "outside-kernel", "is_first = lambda: pl.get_block_idx() == 0"),
    ("s = pl.struct('S', a=0)\nout[0] = s.b", "undefined-name", "s.b"),
    # Calls
    ("again(n)", "recursion", "again(k - 1)"),
    ("either(n, tile)", "wrong-type", "either(n, tile)"),
    ("either(n)", "bad-call", "either(n)"),
    ("undecorated(tile)", "wrong-place", "vf.load_align(tile, 0)"),
    ("empty(x)", "wrong-place", "x"),
    ("empty(tile, 1.5)", "wrong-type", "1.5"),
    ("pl.lode(tile, x, [0, 0])", "unknown-operation", "pl.lode"),
    ("pl.load(tile, x, [0, 0], oder=[0, 1])", "bad-call", "[0, 1]"),
    ("pl.load(x, tile, [0, 0])", "wrong-type", "x"),
    # Tiles
    ("pl.load(tile, x, [0])", "bad-shape", "[0]"),
    ("pl.load(tile, x, [4, 0])", "out-of-range", "[4, 0]"),
    ("pl.load(tile, out, [0])", "unsupported-dtype", "tile"),
    ("pl.make_tile(row, addr=n)", "not-constant", "n"),
    ("pl.make_tile(row, addr=0x110)", "bad-tile", "0x110"),
    ("pl.make_tile(pl.TileType([1, 10], pl.DT_FP32), addr=0)", "bad-tile", "pl.TileType([1, 10], pl.DT_FP32)"),
    ("pl.TileType([1, 64], pl.DT_FP32, valid_shape=[2, 64])", "bad-shape", "[2, 64]"),
    ("pl.TileType([16, 16], pl.DT_FP16, pl.MemorySpace.Right, layout=pl.ND)", "bad-value", "pl.ND"),
    (f"{GROUP}, mutex_ids=[0, 32])", "out-of-range", "[0, 32]"),
    (f"{GROUP}, mutex_ids=[[1, 1]])", "bad-value", "[[1, 1]]"),
    (f"{GROUP}, mutex_ids=[0, 1], depth=3)", "bad-shape", "[0, 1]"),
    (f"{GROUP}, mutex_ids='manual', depth=2)", "bad-call", "'manual'"),
    (f"{GROUP}, depth=2 ** 64)", "memory-overflow", "2 ** 64"),
    (f"g = {GROUP}, depth=2)\nt = g[2]", "out-of-range", "g[2]"),
    ("pl.set_validshape(tile, [1, 65])", "bad-value", "[1, 65]"),
    ("t = tile[0:1, 8:8]", "wrong-place", "tile[0:1, 8:8]"),
    ("t = x[0:1, 0:8:2]", "bad-shape", "x[0:1, 0:8:2]"),
    ("k = tile[0, 64]", "out-of-range", "tile[0, 64]"),
    ("pl.reinterpret(tile, shape=[2, 64])", "bad-shape", "[2, 64]"),
    # Synchronisation, CTRL and printing
    ("pl.system.sync_src(set_pipe=pl.PipeType.V, wait_pipe=pl.PipeType.S, event_id=8)", "out-of-range", "8"),
    ("pl.system.sync_src(pl.PipeType.ALL, pl.PipeType.V, 0)", "bad-call", "pl.PipeType.ALL"),
    ("pl.system.bar_m()", "wrong-place", "pl.system.bar_m()"),
    ("pl.system.sync_all()", "wrong-place", "pl.system.sync_all()"),
    ("pl.system.set_cross_core(pl.PipeType.V, 0)", "wrong-place", "pl.system.set_cross_core(pl.PipeType.V, 0)"),
    ("pl.set_ctrl_spr(61, 61, 1)", "unsupported-option", "61"),
    ("pl.set_ctrl_spr(10, 11, 0)", "unsupported-option", "11"),
    ("pl.reset_ctrl_spr(3, 3)", "unsupported-option", "3"),
    ("pl.set_ctrl_spr(59, 59, 2)", "out-of-range", "2"),
    ("pl.set_ctrl_spr(6, 8, 7)", "bad-value", "7"),
    ("pl.set_ctrl_spr(n, 59, 0)", "not-constant", "n"),
    ("k = pl.get_ctrl_spr(60, 64)", "bad-call", "64"),
    ("pl.printf('%s', n)", "bad-value", "'%s'"),
    ("pl.printf('%d %d', n)", "bad-call", "'%d %d'"),
    ("pl.printf('%d', 1.5)", "wrong-type", "1.5"),
]

IN_VECTOR_FUNCTIONS = [
    ("reg = vf.expsub(reg, reg, preg)", "unknown-operation", "vf.expsub"),
    ("reg = vf.add(reg)", "bad-call", "vf.add(reg)"),
    ("vf.add(reg, reg, preg)", "bad-call", "vf.add(reg, reg, preg)"),
    ("reg = vf.prelu(reg, 1.0, preg)", "wrong-type", "1.0"),
    ("reg = vf.add(reg, reg, preg, dtype=pl.DT_FP16)", "unsupported-dtype", "pl.DT_FP16"),
    ("reg = vf.truncate(reg, preg, mode=0)", "wrong-type", "0"),
    ("reg = k = vf.axpy(reg, 2.0, preg)", "wrong-type", "vf.axpy(reg, 2.0, preg)"),
    ("reg = reg @ reg", "wrong-type", "reg @ reg"),
    ("k = tile[0, 0]", "wrong-place", "tile[0, 0]"),
    ("pl.set_ctrl_spr(60, 60, 0)", "wrong-place", "pl.set_ctrl_spr(60, 60, 0)"),
    ("for i in pl.range(n): return", "device-limit", "return"),
    ("while n: pass", "device-limit", "while n: pass"),
    ("k = 1 if n else 2", "device-limit", "1 if n else 2"),
    ("k = n / 3", "device-limit", "n / 3"),
    ("for i in pl.range(0, 9, n): pass", "device-limit", "for i in pl.range(0, 9, n): pass"),
    ("for i in pl.range(65536): pass", "out-of-range", "for i in pl.range(65536): pass"),
]


@pytest.fixture
def errors(tmp_path):
    def compile(body, before=HELPERS):
        with pytest.raises(_errors.PyptoProError) as caught:
            compile_kernel(kernel_from(tmp_path, body, before))
        return caught.value

    return compile


@pytest.mark.parametrize(("body", "kind", "culprit"), IN_KERNELS)
def test_mistake_in_a_kernel(errors, body, kind, culprit):
    (found,) = errors(body).diagnostics

    assert (found.kind, underlined(found)) == (kind, culprit)


@pytest.mark.parametrize(("line", "kind", "culprit"), IN_VECTOR_FUNCTIONS)
def test_mistake_in_a_vector_function(errors, line, kind, culprit):
    start = "preg = vf.create_mask()\n    reg = vf.load_align(tile, 0)"
    function = f"{HELPERS}\n@pl.vector_function\ndef body(tile, n):\n    {start}\n    {line}"

    (found,) = errors("body(tile, n)", function).diagnostics

    assert (found.kind, underlined(found)) == (kind, culprit)
    assert found.span.caller.text.strip() == "body(tile, n)"


def test_a_diagnostic_shows_the_line_the_argument_the_calls_and_a_way_forward(errors, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    function = """
        @pl.vector_function
        def body(tile):
            掩码 = vf.create_mask()
            out = vf.truncate(vf.load_align(tile, 0), 掩码, mode=pl.MergeMode.MERGING)
    """

    assert str(errors("body(tile)", function)).splitlines() == [
        "kernel_0.py:6:56: error[unsupported-option]: vf.truncate does not support mode=MERGING on Ascend 950",
        " 6 |     out = vf.truncate(vf.load_align(tile, 0), 掩码, mode=pl.MergeMode.MERGING)",
        "   |                                                          ^^^^^^^^^^^^^^^^^^^^",
        " called from kernel_0.py:13:9",
        " help: mode must be pl.MergeMode.ZEROING",
    ]


@pytest.mark.parametrize(("before", "columns"), [("ab", 2), ("掩码", 4), ("e\u0301", 1), ("a\t", 4), ("\fa", 1)])
def test_the_carets_stand_under_the_argument_in_a_terminal(before, columns):
    span = Span("k.py", 1, len(before), len(before) + 3, before + "bad")

    shown = str(Diagnostic("bad-call", span, "message"))

    assert shown.splitlines()[-1] == "   | " + " " * columns + "^^^"


def test_independent_errors_are_reported_together_and_their_consequences_are_not(errors):
    error = errors("k = nn + 1\nout[0] = k\nif k: out[1] = k\npl.set_ctrl_spr(61, 61, 1)")

    assert [underlined(found) for found in error.diagnostics] == ["nn", "61"]


@pytest.mark.parametrize(
    ("body", "suggestion"),
    [("pl.lod(tile)", "pl.load"), ("pl.system.sync_scr()", "pl.system.sync_src"), ("k = tiel", "tile")],
)
def test_a_misspelt_name_gets_a_suggestion(errors, body, suggestion):
    assert errors(body).hint == f"did you mean {suggestion}?"


@pytest.mark.parametrize("name", ["pl.system.nothing", "pypto_pro.nothing", "pypto_pro.runtime.nothing"])
def test_a_name_that_one_of_our_modules_lacks_is_spelt_in_full(errors, name):
    assert errors(f"k = {name}", "import pypto_pro").message == f"there is no {name}"


@pytest.mark.parametrize(("values", "given"), [("n", "a run-time scalar of INT64"), ("x", "a tensor of FP32")])
def test_sum_of_what_is_no_list_names_what_it_was_given(errors, values, given):
    assert errors(f"out[0] = sum({values})").message == f"sum needs a list, not {given}"


def test_min_of_one_scalar_is_refused_as_python_refuses_it(errors):
    assert "min needs a list or several numbers" in errors("out[0] = min(n)").message


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("pl.store(tile, x, [0, 0])", "the call is pl.store(tensor, tile, offsets"),
        ("pl.exp(pl.make_tile_group(type=row), tile)", ".next()"),
        ("for each in tile: pass", "pl.range"),
        ("for i in pl.range(n): tile = pl.exp(tile, tile)", "returns None"),
        ("round(tile)", "pl and vf operations"),
    ],
)
def test_a_habit_from_elsewhere_gets_a_way_forward(errors, body, advice):
    assert advice in errors(body).hint


def test_another_librarys_dtype_is_named_as_such():
    assert "got a numpy." in error_of(pl.TileType, [1, 8], np.dtype("float32")).message


def test_an_overflow_lists_every_tile_with_its_line_and_range(errors):
    (found,) = errors("big = pl.make_tile(pl.TileType([248, 256], pl.DT_FP32), addr=256)").diagnostics

    assert found.kind == "memory-overflow"
    assert "big takes 0x100 to 0x3e100" in found.message
    assert [(note.span.text.split()[0], note.message) for note in found.notes] == [
        ("tile", "tile takes 0x0 to 0x100 (256 bytes)")
    ]


def test_one_error_is_caught_by_the_classes_of_both_generations(errors):
    error = pickle.loads(pickle.dumps(errors("del n")))

    assert isinstance(error, _errors.NotSupported)
    assert isinstance(error, NotImplementedError)
    assert isinstance(error, _errors.UnsupportedFeatureError)
    assert "del n" in str(error)


def test_an_operation_refuses_to_run_outside_a_kernel():
    with pytest.raises(RuntimeError, match="only in a kernel"):
        pl.Vf.create_mask()


def test_a_tile_type_is_checked_outside_a_kernel_too():
    assert "shape=[0, 8]" in error_of(lambda: pl.TileType(shape=[0, 8], dtype=pl.DT_FP32)).span.text


def test_a_group_whose_cursor_never_moves_is_a_warning(tmp_path):
    kernel = kernel_from(tmp_path, f"g = {GROUP}, mutex_ids=[0, 1])\npl.load(g.current(), x, [0, 0])")

    assert [found.kind for found in warnings_of(compile_kernel, kernel)] == ["unused-slot"]


@pytest.mark.parametrize(
    ("body", "phrase"),
    [
        ("out[0] = 2**64", "is stored as 0"),
        ("out[0] = -(2**63) - 1", f"is stored as {2**63 - 1}"),
        ("tile[0, 0] = 1e39", "is stored as inf"),
        ("s = pl.struct('S', a=0); s.a = 2**64 + 5", "is stored as 5"),
        ("out[0] = 2**64 - 1; out[1] = -(2**63); out[2] = 1.5; x[0, 0] = float('inf')", None),
        ("out[0] = pl.const(2**63, pl.DT_UINT64)", None),
    ],
)
def test_a_constant_that_is_stored_with_bits_lost_is_a_warning(tmp_path, body, phrase):
    found = warnings_of(compile_kernel, kernel_from(tmp_path, body))

    assert [(each.kind, phrase in each.message) for each in found] == [("wrapped-constant", True)] * bool(phrase)


@pytest.mark.parametrize(
    ("comment", "help"),
    [
        ("ignore[outside-tensor, rcae]", "did you mean race?"),
        ("error[deadlock]", "only a mistake or advice"),
        ("ignore", "ignore[kind]"),
        ("ignor[race]", "ignore[kind]"),
        ("ignore[race, tile-overlap] error[mask-width], since out[0] is ours", None),
    ],
)
def test_a_comment_that_can_have_no_effect_is_a_warning(tmp_path, comment, help):
    helper = f"def helper(k):\n    return (\n        k  # pypto: {comment}\n    )"

    found = warnings_of(compile_kernel, kernel_from(tmp_path, "out[0] = helper(n) + helper(1)", helper))

    assert [(each.kind, help in each.help) for each in found] == [("ignored-comment", True)] * bool(help)
    assert all(underlined(each) == f"# pypto: {comment}" for each in found)


def doubling_helpers(levels):
    return "def f0(k):\n    pass\n" + "".join(f"def f{n + 1}(k):\n    f{n}(k)\n    f{n}(k)\n" for n in range(levels))


@pytest.mark.parametrize(
    ("body", "before"),
    [
        ("k = " + " + ".join(["n"] * 300), ""),
        ("if n == 0: pass\n" + "".join(f"elif n == {k}: pass\n" for k in range(1, 250)), ""),
        ("f45(n)", doubling_helpers(45)),
        ("f30(n)", doubling_helpers(30)),
    ],
    ids=["expression", "elif", "calls", "statements"],
)
def test_a_kernel_past_the_limits_gets_a_located_error(errors, body, before, monkeypatch):
    monkeypatch.setattr("pypto_pro.frontend.frames.MAX_STATEMENTS", 2000)

    (found,) = errors(body, before).diagnostics

    assert found.kind == "too-large"
    assert found.span.text


def test_a_kernel_just_inside_the_limits_compiles(tmp_path):
    chain = "if n == 0: out[0] = 0\n" + "".join(f"elif n == {k}: out[0] = {k}\n" for k in range(1, 180))
    kernel = kernel_from(tmp_path, f"{chain}out[1] = {' + '.join(['n'] * 180)}")

    assert compile_kernel(kernel).source.text.count("else if") == 179
