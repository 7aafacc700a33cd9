"""Compiled and rendered templates are kept between processes, and never outlive what they were made from."""

import functools

import jinja2
import jinja2.meta
import pytest

from backend_cce import rendering
from pypto_pro.runtime import cache


def forget():
    for remembering in (rendering._text, rendering._compiled, rendering._environment):
        remembering.cache_clear()


@pytest.fixture
def render_afresh(tmp_path, monkeypatch):
    """Renders a template of this text as a launch in a new process would."""
    monkeypatch.setattr(rendering, "TEMPLATES", tmp_path)
    monkeypatch.setenv("PYPTO_PRO_CACHE", str(tmp_path / "cache"))

    def render(text, texts=None, **values):
        (tmp_path / "t.j2").write_text(text)
        forget()
        with rendering.keeper.set(functools.partial(cache.kept_bytes, "templates")):
            return rendering.fill_in("t.j2", texts or {}, **values)

    yield render
    forget()


def test_a_template_is_rendered_again_when_it_or_a_value_changes(render_afresh):
    assert render_afresh("{{ n + 1 }}", n=2) == "3"
    assert render_afresh("{{ n + 2 }}", n=2) == "4"
    assert render_afresh("{{ n + 2 }}", n=3) == "5"
    assert render_afresh("{{ n + 2 }}", n=3.0) == "5.0"


def test_the_same_values_need_no_rendering(render_afresh, monkeypatch):
    render_afresh("{{ n + 1 }}", n=2)
    monkeypatch.delattr(jinja2.Template, "render")

    assert render_afresh("{{ n + 1 }}", n=2) == "3"


def test_other_values_need_no_compiling(render_afresh, monkeypatch):
    render_afresh("{{ n + 1 }}", n=2)
    monkeypatch.delattr(jinja2.Environment, "compile")

    assert render_afresh("{{ n + 1 }}", n=5) == "6"


def test_what_is_damaged_is_made_again(render_afresh, tmp_path):
    render_afresh("{{ n + 1 }}", n=2)
    compiled, rendered = (tmp_path / "cache").glob("templates/*/data")
    compiled.write_text("7")
    rendered.write_text("7")

    assert render_afresh("{{ n + 1 }}", n=2) == "3"


def test_a_template_is_rendered_where_nothing_can_be_kept(render_afresh, tmp_path):
    (tmp_path / "cache").write_text("not a folder")

    assert render_afresh("{{ n + 1 }}", n=2) == "3"


@pytest.mark.parametrize("template", ["kernel.cpp.j2", "cpu_launcher.cpp.j2", "npu_launcher.cpp.j2"])
def test_a_template_that_is_kept_by_its_text_includes_no_other(template):
    tree = jinja2.Environment().parse((rendering.TEMPLATES / template).read_text())

    assert not list(jinja2.meta.find_referenced_templates(tree))


def test_one_rendering_serves_for_any_texts(render_afresh, tmp_path):
    template = "{% for _ in range(n) %}{{ a }}-{{ b }};{% endfor %}"

    assert render_afresh(template, {"a": "x", "b": "{{ a }}"}, n=2) == "x-{{ a }};x-{{ a }};"
    assert render_afresh(template, {"a": "", "b": "a"}, n=2) == "-a;-a;"
    assert len(list((tmp_path / "cache").glob("templates/*/data"))) == 2  # compiled, and rendered
