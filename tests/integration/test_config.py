import pytest

from psi_monitor.config import load_config
from tests.support.project import make_model_settings, make_scores

MODEL_PREFIX = "models:\n  - {name: m, source: {file: a.csv}, period_column: p, "


def build_nested_aliases(depth, width):
    """Build YAML whose aliases expand to `width ** depth` values."""
    lines = ["a0: &a0 x\n"]
    for level in range(1, depth + 1):
        aliases = f"*a{level - 1}," * width
        lines.append(f"a{level}: &a{level} [{aliases}]\n")
    return "".join(lines)


@pytest.mark.parametrize(
    ("config_text", "expected_error"),
    [
        (
            MODEL_PREFIX + "variables: {dti: {edges: [10, 35, 20]}}}",
            "models[0].variables.dti.edges must be strictly increasing, but 20 follows 35.",
        ),
        (MODEL_PREFIX + "segmnets: [a]}", 'models[0] has an unknown key "segmnets". Did you mean "segments"?'),
        (MODEL_PREFIX + "score: {column: s, cutoff: 5}}", "needs cutoff and pass"),
        (MODEL_PREFIX + "thresholds: [{from: 2025-01, preset: launch}]}", "thresholds[0].approved_by is required"),
        (MODEL_PREFIX + "variables: [a, a]}", '"a" more than once'),
        (MODEL_PREFIX + "name: again}", 'duplicate key "name"'),
        (MODEL_PREFIX + "development: {from: 2025-13, to: 2025-14}}", "should be a month"),
        (MODEL_PREFIX + "}\ntimezone: Mars", "should be a zone"),
        (MODEL_PREFIX + "}\nreports: ${NOT_SET_ANYWHERE}", "NOT_SET_ANYWHERE"),
        (
            MODEL_PREFIX + "}\nemail: {host: h, sender: a@b, to: c@d, security: none, password: x}",
            "Use starttls or tls",
        ),
        (MODEL_PREFIX + '}\nemail: {host: h, sender: a@b, to: "c@d\\nBcc: e@f"}', "one plain mail address"),
        (MODEL_PREFIX.replace("file", "table") + "}", "needs a warehouse URL"),
        ("models:\n\t- a", "line 2: not valid YAML"),
        ("", "must be a YAML mapping"),
        pytest.param(MODEL_PREFIX + "variables: {a: {bins: 101}}}", "100", id="bins"),
        pytest.param(MODEL_PREFIX + "segments: [a, b, c, d, e, f]}", "at most 5", id="segments"),
        pytest.param(
            MODEL_PREFIX + f"variables: {[f'v{index}' for index in range(2001)]}}}", "at most 2000", id="variables"
        ),
        pytest.param("a: " + "[" * 30 + "]" * 30, "exceeds the nesting limit", id="nesting"),
        pytest.param("#" * 2_000_001, "2,000,000 bytes", id="size"),
        pytest.param("a: &a [*a]", "aliases expand", id="recursive_alias"),
        pytest.param(build_nested_aliases(depth=12, width=9), "aliases expand", id="aliases"),
    ],
)
def test_invalid_config_error_identifies_the_problem(project, config_text, expected_error):
    project.config.write_text(config_text)
    assert expected_error in project("check", code=2).err


def test_missing_config_file_error_suggests_init(project):
    assert "psi-monitor init" in project("run", code=2).err


def test_yaml_scalars_in_categories_remain_strings(project):
    project.config.write_text(MODEL_PREFIX + "variables: {country: {groups: [[NO, 010], [on, 1:30]]}}}")
    assert load_config(project.config).models[0].variables["country"].groups == (("NO", "010"), ("on", "1:30"))


def test_variable_name_may_equal_a_secret_key(project):
    project.config.write_text(MODEL_PREFIX + "where: history:kind = 1, variables: {url, history, a:b}}")
    assert list(load_config(project.config).models[0].variables) == ["url", "history", "a:b"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_config_with_bom_and_crlf_is_loaded(project, encoding):
    project.config.write_text(MODEL_PREFIX + "variables: [年龄]}\n", encoding, newline="\r\n")
    assert list(load_config(project.config).models[0].variables) == ["年龄"]


def test_paths_are_relative_to_config_directory_and_expand_environment_variables(project, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DATA_DIRECTORY", "data")
    project.start(make_model_settings(source={"file": "${DATA_DIRECTORY}/*.csv"}), history="sqlite:///state/psi.db")
    project.run(make_scores("2025-02"))
    assert (project.directory / "state" / "psi.db").is_file()
    assert [path.name for path in tmp_path.iterdir()] == ["project"]
