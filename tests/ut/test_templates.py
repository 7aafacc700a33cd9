"""Compiled templates are kept between processes, and never outlive their text."""

import sys

import pytest

from backend_cce import files


@pytest.fixture
def render_afresh(tmp_path, monkeypatch):
    """Renders a template of this text as a new process would, with its bytecode under `tmp_path`."""
    monkeypatch.setattr(files, "TEMPLATES", tmp_path)
    monkeypatch.setattr(files, "cache_from_source", lambda path: str(tmp_path / "kept" / "files.pyc"))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)

    def render(text):
        (tmp_path / "t.j2").write_text(text)
        files._environment.cache_clear()
        return files.render("t.j2", n=2)

    yield render
    files._environment.cache_clear()


def test_a_template_is_compiled_again_only_when_it_is_edited(render_afresh, tmp_path):
    (tmp_path / "kept").mkdir()
    assert render_afresh("{{ n + 1 }}") == "3"
    (kept,) = (tmp_path / "kept").iterdir()
    first = kept.stat().st_ino

    assert render_afresh("{{ n + 1 }}") == "3"
    assert kept.stat().st_ino == first
    assert render_afresh("{{ n + 2 }}") == "4"


def test_a_template_is_rendered_where_nothing_can_be_kept(render_afresh, tmp_path):
    (tmp_path / "kept").write_text("not a folder")

    assert render_afresh("{{ n + 1 }}") == "3"
