"""A kernel means what its Python means."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.st.language.programs import Generator
from tests.support import launch

FUNCTIONS = 4
PLAIN_PYTHON = SimpleNamespace(range=range, min=min, struct=lambda name, **fields: SimpleNamespace(**fields))


@pytest.mark.parametrize("seed", range(10))
def test_random_scalar_programs_give_what_cpython_gives(seed, tmp_path):
    source = Generator(seed).module(FUNCTIONS)
    (tmp_path / "program.py").write_text(source)
    as_kernel, as_python = ([m[f"f{n}"] for n in range(FUNCTIONS)] for m in modules(tmp_path / "program.py"))

    def store(out, row, column, results):
        out[row, column, 0], out[row, column, 1] = results

    @pl.jit
    def kernel(given: pl.Tensor[[pl.DYNAMIC, 2], pl.DT_INT64], out: pl.Tensor[[pl.DYNAMIC, FUNCTIONS, 2], pl.DT_INT64]):
        with pl.section_vector():
            for row in pl.range(given.shape[0]):
                [store(out, row, n, f(given[row, 0], given[row, 1])) for n, f in enumerate(as_kernel)]

    given = np.random.default_rng(seed).integers(-1000, 1000, (40, 2))
    out = np.zeros((len(given), FUNCTIONS, 2), np.int64)
    launch(kernel, given, out)

    assert out.tolist() == [[list(f(a, b)) for f in as_python] for a, b in given.tolist()]


def modules(path):
    return [runpy.run_path(str(path), {"pl": language}) for language in (pl, PLAIN_PYTHON)]
