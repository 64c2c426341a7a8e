from psi_monitor.domain.periods import Period
from psi_monitor.reporting.rendering import load_renderer


def test_builtin_templates_are_compiled_once_for_each_language():
    template = load_renderer("en", None).environment.get_template("navigation.html.j2")
    assert load_renderer("en", None).environment.get_template("navigation.html.j2") is template
    assert load_renderer("zh", None).catalog.language == "zh"


def test_edited_override_is_loaded_again(tmp_path):
    for text in ("before", "after"):
        (tmp_path / "navigation.html.j2").write_text(text)
        assert load_renderer("en", tmp_path).render_template("navigation.html.j2", period=Period("2025-01")) == text
