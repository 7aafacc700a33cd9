import importlib.util
import itertools

import pytest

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
