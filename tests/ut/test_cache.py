import contextlib
import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from pypto_pro._errors import RuntimeFailure
from pypto_pro.runtime import cache
from pypto_pro.tools.cli import main
from tests.support import error_of

ROOT = Path(__file__).parents[2]
HASH = "0123456789abcdef" * 2


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("PYPTO_PRO_CACHE_LIMIT", raising=False)


def writes(text):
    return lambda folder: (folder / "out").write_text(text)


def large(key):
    """An entry that takes 100 KiB, with its folder and its record."""
    return cache.cached("k", [key], writes("x" * (92 << 10)))


def kill_a_build():
    program = (
        "import os; from pypto_pro.runtime.cache import cached;"
        "cached('k', ['key'], lambda folder: ((folder / 'out').write_text('half'), os.kill(os.getpid(), 9)))"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == -signal.SIGKILL


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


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
    kill_a_build()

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


@pytest.mark.parametrize("name", ["out", "pypto-record"])
@pytest.mark.parametrize(
    "damage",
    [lambda f: os.truncate(f, 3), lambda f: f.write_bytes(bytes(f.stat().st_size)), Path.unlink],
    ids=["truncated", "zeroed", "deleted"],
)
def test_a_damaged_entry_is_built_again(name, damage):
    damage(cache.cached("k", ["key"], writes("first")) / name)

    folder = cache.cached("k", ["key"], writes("second"))

    assert (folder / "out").read_text() == "second"
    assert list(folder.parent.iterdir()) == [folder]


def test_a_file_put_beside_a_build_does_not_spoil_it():
    (cache.cached("k", ["key"], writes("first")) / "notes").touch()

    assert (cache.cached("k", ["key"], writes("second")) / "out").read_text() == "first"


def test_a_cache_deleted_during_a_build_is_said_to_be():
    found = error_of(cache.cached, "k", ["key"], lambda folder: (shutil.rmtree(cache.root()), writes("")(folder)))

    assert "was deleted during a build" in found.message


def test_a_quota_that_runs_out_during_a_build_is_named():
    def build(folder):
        raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))

    found = error_of(cache.cached, "k", ["key"], build)

    assert "quota exceeded" in found.message
    assert "pypto-pro cache clear" in found.help
    assert found.span.file.endswith("support.py")  # the caller


def test_a_child_forked_while_an_entry_is_held_does_not_keep_it():
    with cache.held("k", ["key"], writes("")) as folder:
        # Like a forked worker, it has all our open files.
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=open_files_in(folder))
    removed, left = cache.clear()
    child.communicate()

    assert (len(removed), left) == (1, [])


def open_files_in(folder):
    found = [int(link.name) for link in Path("/proc/self/fd").iterdir() if link.resolve().parent == folder]
    assert found
    return found


def test_the_least_recently_used_go_when_the_limit_is_passed(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_CACHE_LIMIT", "450K")
    folders = [large(key) for key in "abcd"]
    for age, folder in enumerate(folders):
        os.utime(folder / "pypto-record", (age, age))
    assert all(folder.exists() for folder in folders)

    large("a")
    folders.append(large("e"))

    assert [folder.exists() for folder in folders] == [True, False, False, True, True]


def test_entries_deleted_by_hand_no_longer_count(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_CACHE_LIMIT", "250K")
    kept = large("a")
    shutil.rmtree(large("b"))

    large("c")

    assert kept.exists()


def test_an_entry_in_use_outlives_the_limit_and_clear(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_CACHE_LIMIT", "1")
    with cache.held("k", ["key"], writes("whole")) as folder:
        large("a")
        cache.clear()
        assert (folder / "out").read_text() == "whole"

    large("b")

    assert not folder.exists()


def test_a_build_outlives_clear():
    folder = cache.cached("k", ["key"], lambda new: (writes("whole")(new), cache.clear()))

    assert (folder / "out").read_text() == "whole"


def test_users_builders_and_removers_never_see_half_an_entry(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_CACHE_LIMIT", "30K")

    def work(n):
        key = str(n * n % 7)
        if n % 10 == 0:
            cache.clear()
        with cache.held("k", [key], writes(key)) as folder:
            time.sleep(0.001)
            return (folder / "out").read_text() == key

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(400)))


@pytest.mark.parametrize(("given", "shown"), [("", "1 GiB"), ("0", "none"), ("1.5g", "1.5 GiB"), ("20 MiB", "20 MiB")])
def test_the_command_shows_the_folder_its_size_and_the_limit(monkeypatch, capsys, tmp_path, given, shown):
    monkeypatch.setenv("PYPTO_PRO_CACHE_LIMIT", given)
    large("a"), large("b")

    assert main(["cache"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        f"folder: {tmp_path / 'cache'}",
        "size:   200 KiB in 2 entries",
        f"limit:  {shown} (PYPTO_PRO_CACHE_LIMIT)",
    ]


def test_a_limit_that_is_no_size_is_refused(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_CACHE_LIMIT", "-1")

    assert error_of(large, "a").kind == "bad-environment"
    with pytest.raises(SystemExit, match="is '-1', which is not a size; give a size such as 500M"):
        main(["cache"])


def test_clear_removes_what_we_wrote_and_nothing_else(tmp_path, monkeypatch, capsys):
    root = tmp_path / "cache"
    monkeypatch.setenv("PYPTO_PRO_CACHE", str(tmp_path / "another"))
    elsewhere = large("a")
    monkeypatch.setenv("PYPTO_PRO_CACHE", str(root))
    for name in ["notes.txt", "k/notes.txt", f"k/{HASH}/kernel.so", f"k/{HASH}.lock", "k/copy/pypto-record"]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("theirs")
    (root / "link").symlink_to(elsewhere.parent)
    (root / "k" / elsewhere.name).symlink_to(elsewhere)
    before = tree(tmp_path)
    (large("b") / "link").symlink_to(elsewhere)
    kill_a_build()

    assert main(["cache", "clear"]) == 0
    assert tree(tmp_path) == before
    assert capsys.readouterr().out == f"removed 100 KiB in 1 entry from {root}\n"


def test_clear_makes_no_folder(tmp_path):
    assert main(["cache", "clear"]) == 0
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("opened", ["", "k", "k/*"])
def test_nothing_is_loaded_from_a_folder_that_others_can_write_to(opened):
    cache.cached("k", ["key"], writes("code"))
    cache.root().chmod(0o755)
    [folder] = cache.root().glob(opened) if opened else [cache.root()]
    folder.chmod(0o1777)

    found = error_of(cache.cached, "k", ["key"], writes("code"))

    assert found.kind == "cache"
    assert f"{folder}, which can be written by other users" in found.message


def test_a_folder_of_another_user_is_refused(monkeypatch):
    cache.root().mkdir(mode=0o755)
    if os.geteuid() == 0:
        os.chown(cache.root(), 12345, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 12345)

    assert "belongs to another user" in error_of(cache.cached, "k", ["key"], writes("code")).message


@pytest.mark.parametrize(("members", "is_private"), [([], True), (["colleague"], False)])
def test_a_group_may_write_only_if_it_is_the_users_own(monkeypatch, members, is_private):
    cache.root().mkdir()
    cache.root().chmod(0o775)
    monkeypatch.setattr("pwd.getpwuid", lambda uid: SimpleNamespace(pw_name="me"))
    monkeypatch.setattr("grp.getgrgid", lambda gid: SimpleNamespace(gr_name="me", gr_mem=members))

    with contextlib.nullcontext() if is_private else pytest.raises(RuntimeFailure, match="other users"):
        assert (cache.cached("k", ["key"], writes("code")) / "out").read_text() == "code"


def test_an_entry_is_private_whatever_the_umask():
    cache.root().mkdir(mode=0o755)
    before = os.umask(0)
    try:
        folder = cache.cached("k", ["key"], writes("code"))
    finally:
        os.umask(before)

    assert not [path for path in (folder.parent, folder, *folder.iterdir()) if path.stat().st_mode & 0o022]
