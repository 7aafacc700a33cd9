import numpy as np

import pypto_pro.language as pl
from tests.support import launch, warnings_of

Matrix = pl.Tensor[[pl.DYNAMIC, 8], pl.DT_INT32]
NUMBERS = np.arange(24, dtype=np.int32).reshape(3, 8)


def test_printf_formats_as_c_does(capfd):
    @pl.jit
    def kernel(small: pl.DT_INT8, wide: pl.DT_UINT64, real: pl.DT_FP32, yes: pl.DT_BOOL):
        with pl.section_vector():
            pl.printf("%d|%+5i|%u|%#x|%#06x|%08.3f|%d|100%%\n", small, 42, wide, wide, wide % 256, real, yes)

    wide = 2**64 - 5
    launch(kernel, -3, wide, -1.5, True)

    assert capfd.readouterr().out == "%d|%+5i|%u|%#x|%#06x|%08.3f|1|100%%\n" % (-3, 42, wide, wide, 251, -1.5)  # noqa: UP031


def test_a_format_stays_text_in_the_emitted_code(capfd):
    text = '"); return; /* \\ ??/ 中文\x017\n'

    @pl.jit
    def kernel(unused: pl.DT_INT32):
        with pl.section_vector():
            pl.printf(text)  # a comment that ends in a backslash \
            pl.printf("done")

    launch(kernel, 0)

    assert capfd.readouterr().out == text + "done"


def test_a_failed_assertion_prints_its_condition_and_the_kernel_goes_on(capfd):
    @pl.jit
    def kernel(n: pl.DT_INT32):
        with pl.section_vector():
            pl.pto_assert(n > 0, "not shown")
            pl.pto_assert(n % 2 == 0, "odd")
            pl.pto_assert(n < 3, "n is %d", n, loc=True)

    warnings_of(launch, kernel, 5)

    line = kernel.__wrapped__.__code__.co_firstlineno + 5
    assert capfd.readouterr().out.splitlines() == [
        "Assertion failed: n % 2 == 0: odd",
        f"[test_printing.py:{line}] Assertion failed: n < 3: n is 5",
    ]


def test_dump_data_tells_a_small_float_from_zero(capfd):
    @pl.jit
    def kernel(x: pl.Tensor[[8], pl.DT_FP32]):
        with pl.section_vector():
            pl.dump_data(x)

    x = np.float32([2.5e-8, -1.2345e-37, 0, 0.001234, 0.5, -300, np.inf, np.nan])
    launch(kernel, x)

    printed = capfd.readouterr().out.splitlines()[1].split()
    assert printed[:3] == ["2.5000e-08", "-1.2345e-37", "0.000000"]
    np.testing.assert_allclose(list(map(float, printed)), x, rtol=1e-4)


def test_dump_data_prints_a_window_of_a_tensor_and_the_valid_part_of_a_tile(capfd):
    @pl.jit
    def kernel(x: Matrix):
        tile = pl.make_tile(pl.TileType([4, 8], pl.DT_INT32), addr=0)
        with pl.section_vector():
            pl.set_validshape(tile, [2, 3])
            pl.load(tile, x, [1, 0])
            pl.dump_data(tile, flag="100%")
            pl.dump_data(x, offsets=[0, 6], shapes=[x.shape[0], 2])

    launch(kernel, NUMBERS.copy())

    lines = capfd.readouterr().out.splitlines()
    assert "[100%]" in lines[0]
    assert [list(map(int, line.split())) for line in lines[1:3]] == NUMBERS[1:, :3].tolist()
    assert [list(map(int, line.split())) for line in lines[4:]] == NUMBERS[:, 6:].tolist()
