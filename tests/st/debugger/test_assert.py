import numpy as np

from tests.support import cpu_only, error_of, kernel_from, underlined

pytestmark = cpu_only

X = np.arange(256, dtype=np.float32).reshape(4, 64)
LOADED = "data = pl.make_tile(row)\npl.load(data, x, [0, 0])\n"


def launcher(folder, body, before=""):
    kernel = kernel_from(folder, body, before)
    return lambda n: kernel(X, np.zeros(4, np.int64), n)


def test_a_scalar_is_asserted_in_a_vector_function(tmp_path):
    before = """
        @pl.vector_function
        def check(n):
            for i in pl.range(5):
                assert i < n and n < 9, f"trip {i} of {n}"
    """
    run = launcher(tmp_path, "check(n)", before)
    run(5)
    failure = error_of(run, 3)
    assert (failure.kind, underlined(failure), failure.count) == ("failed-assertion", "i < n and n < 9", 2)
    assert failure.message.endswith(": trip 3 of 3")


def test_a_mask_must_hold_in_each_active_lane(tmp_path):
    body = """
with pl.vector_scope():
    for at in vf.lanes(n):
        assert vf.load_as(data, at, pl.DT_FP32) < 10.0
"""
    run = launcher(tmp_path, LOADED + body)
    run(10)
    assert error_of(run, 12).message.endswith("< 10.0, in lanes 10, 11")


def test_an_undefined_lane_fails(tmp_path):
    body = "with pl.vector_scope():\n    reg = vf.load_align(tile, 0)\n    assert reg != 0.0"
    assert error_of(launcher(tmp_path, body), 0).message.endswith("6, 7 and 56 more")


def test_a_thread_asserts(tmp_path):
    before = """
        @pl.simt.function(max_threads=32)
        def each(n):
            i = pl.simt.linear_thread_idx()
            assert i != n, i
    """
    run = launcher(tmp_path, "each[8](n)", before)
    run(8)
    assert error_of(run, 6).message == "assertion failed: i != n: 6"


def test_a_message_is_evaluated_only_for_a_failure(tmp_path):
    run = launcher(tmp_path, "assert n == 0, f'{12 // n} and {x[0, n]:.1f}'")
    run(0)
    assert error_of(run, 4).message == "assertion failed: n == 0: 3 and 4.0"


def test_a_comment_silences_it(tmp_path):
    comment = "  # pypto: ignore[failed-assertion]"
    run = launcher(tmp_path, f"with pl.vector_scope():\n    assert n > 0{comment}\n    assert n > -1")
    run(0)
    assert underlined(error_of(run, -1)) == "n > -1"
