"""What a process's first launch leaves undone, so that it is quick."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pypto_pro.core.diagnostics import NOWHERE
from pypto_pro.runtime import cache, cpu_build
from tests.support import cpu_only

pytestmark = cpu_only
ROOT = Path(__file__).parents[2]
PROGRAM = """
import sys
import numpy as np
import pypto_pro.language as pl

@pl.jit
def {name}(x: pl.Tensor[[1], pl.DT_INT64], {parameter}: pl.{dtype}):
    with pl.section_vector():
        x[0] = x[0] {operator} {parameter}

x = np.array([100])
{name}(x, 7)
print(x[0], *(name for name in ("jinja2", "subprocess") if name in sys.modules))
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the program in a new process, with a cache that has only the model at first."""

    def run(name="add", parameter="n", dtype="DT_INT64", operator="+"):
        program = tmp_path / "program.py"
        program.write_text(PROGRAM.format(name=name, parameter=parameter, dtype=dtype, operator=operator))
        environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}
        environment.pop("PYPTO_PRO_TARGET", None)
        return subprocess.check_output([sys.executable, program], env=environment, text=True).split()

    run()
    model = cpu_build.chosen_host(NOWHERE).library
    for built in cache.root().glob(f"cpu-model/*/{model}"):
        shutil.copytree(built.parent, tmp_path / "cache/cpu-model" / built.parent.name)
    monkeypatch.setenv("PYPTO_PRO_CACHE", str(tmp_path / "cache"))
    return run


def test_only_the_first_kernel_of_a_cache_needs_jinja_and_a_cached_one_needs_no_compiler(run):
    assert run() == ["107", "jinja2", "subprocess"]
    assert run() == ["107"]
    assert run(operator="-") == ["93", "subprocess"]
    assert run("scale", "factor", "DT_INT32", "*") == ["700", "subprocess"]


def test_the_estimator_is_not_built_for_a_plain_launch(run):
    run()

    (model,) = cache.root().glob("cpu-model/*/*.so")
    assert b"pypto_timing_new" not in model.read_bytes()
    assert not (cache.root() / "cpu-estimator").exists()
