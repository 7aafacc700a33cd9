import importlib.util
import itertools
import textwrap

import numpy as np
import pytest

from tests.st.checker.twins import PROGRAM

_numbers = itertools.count()


@pytest.fixture
def kernel_from(tmp_path):
    """Imports Python text, and returns its `kernel`."""

    def load(text):
        path = tmp_path / f"program_{next(_numbers)}.py"
        path.write_text(text)
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module.kernel

    return load


@pytest.fixture
def build(kernel_from):
    """Makes a kernel of `PROGRAM` and these sections, and returns a function of `wrong` that launches it."""

    def launcher(blocks=1, **sections):
        text = PROGRAM
        for core, body in sections.items():
            text += f"\n    with pl.section_{core}():\n" + textwrap.indent(textwrap.dedent(body), " " * 8)
        kernel, a = kernel_from(text), np.arange(64 * 64, dtype=np.float32).reshape(64, 64)
        return lambda wrong: kernel[blocks](a.copy(), np.zeros_like(a), wrong)

    return launcher
