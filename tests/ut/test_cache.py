import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pypto_pro._errors import RuntimeFailure
from pypto_pro.runtime import cache


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_CACHE", str(tmp_path / "cache"))


def writes(text):
    return lambda folder: (folder / "out").write_text(text)


def test_a_key_is_built_once_however_many_ask_together():
    builds = []

    def build(folder):
        builds.append(folder)
        time.sleep(0.05)
        (folder / "out").write_text("whole")

    with ThreadPoolExecutor(6) as pool:
        seen = list(pool.map(lambda _: (cache.cached("k", ["key"], build) / "out").read_text(), range(6)))

    assert seen == ["whole"] * 6
    assert len(builds) == 1


def test_where_a_key_is_split_matters():
    assert cache.cached("k", ["ab", "c"], writes("1")) != cache.cached("k", ["a", b"bc"], writes("2"))


def test_a_failed_build_raises_its_own_error_and_is_tried_again():
    with pytest.raises(FileNotFoundError):
        cache.cached("k", ["key"], lambda folder: (folder / "missing").read_text())

    assert (cache.cached("k", ["key"], writes("good")) / "out").read_text() == "good"


def test_a_killed_build_is_not_taken_for_a_result_and_is_swept_up():
    program = (
        "import os; from pypto_pro.runtime.cache import cached;"
        "cached('k', ['key'], lambda folder: ((folder / 'out').write_text('half'), os.kill(os.getpid(), 9)))"
    )
    killed = subprocess.run([sys.executable, "-c", program], cwd=Path(cache.__file__).parents[2])
    assert killed.returncode == -signal.SIGKILL

    folder = cache.cached("k", ["key"], writes("whole"))

    assert (folder / "out").read_text() == "whole"
    assert list(folder.parent.iterdir()) == [folder]


def test_an_unusable_folder_is_named_with_the_way_out(tmp_path):
    (tmp_path / "cache").write_text("a file")

    with pytest.raises(RuntimeFailure, match=r"(?s)cannot use .*cache as the build cache.*set PYPTO_PRO_CACHE"):
        cache.cached("k", ["key"], writes(""))


def test_the_default_is_a_private_folder_in_the_xdg_cache(tmp_path, monkeypatch):
    monkeypatch.delenv("PYPTO_PRO_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    assert cache.cached("k", [], writes("")).parent.parent == tmp_path / "pypto_pro"
    assert (tmp_path / "pypto_pro").stat().st_mode & 0o077 == 0
