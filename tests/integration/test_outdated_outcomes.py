"""A baseline keeps its frozen label rules. A new version is requested only if the current rules change the counts."""

import json
from dataclasses import replace

import pytest

from psi_monitor.baselines import development_outcomes
from tests.support.outcomes import BAD_OUTCOME, get_cohort_row, read_latest_model_page
from tests.support.portfolios import DEFAULT_DATE_OUTCOME, make_portfolio
from tests.support.project import extract_text, make_labelled_scores, make_model_settings

NEW_VERSION_NOTICE = "Freeze a new baseline version"


@pytest.fixture
def freeze_version_1(project, monkeypatch):
    """Return a function that freezes outcomes with the label rules of version 1, which have no key."""
    build_definition = development_outcomes.build_outcome_definition
    fit_outcome = development_outcomes._fit_configured_outcome

    def freeze_baseline(frame, **settings):
        with monkeypatch.context() as patch:
            patch.setattr(
                development_outcomes,
                "build_outcome_definition",
                lambda *arguments: replace(build_definition(*arguments), rules_version=1, tiebreak_columns=()),
            )
            patch.setattr(
                development_outcomes,
                "_fit_configured_outcome",
                lambda *arguments: replace(fit_outcome(*arguments), label_rules_version=1, key_column=None),
            )
            project.start(make_model_settings(**settings), development=frame)

    return freeze_baseline


def get_baseline_check(project):
    checks = project("check", "--format", "json").rows
    return json.dumps([check for check in checks if "loans: baseline" in check.values()])


def test_version_1_label_rules_apply_until_new_baseline_version(project, freeze_version_1):
    freeze_version_1(make_portfolio("2025-01"), outcomes=[DEFAULT_DATE_OUTCOME])
    project.load(*(make_portfolio(f"2025-0{month_number}") for month_number in (2, 3, 4, 5)))
    project("run", "--from", "2025-02", "--to", "2025-03")
    assert get_cohort_row(project)["rows"] == 8000
    assert NEW_VERSION_NOTICE in extract_text(read_latest_model_page(project))
    assert "freeze a new version" in get_baseline_check(project)

    project("freeze", "--from", "2025-04", "--approved-by", "CRO", "--reason", "Label rules")
    project("run", "--from", "2025-04", "--to", "2025-05")
    assert get_cohort_row(project, "2025-03")["rows"] == 8000
    assert get_cohort_row(project, "2025-04")["rows"] == (~make_portfolio("2025-04").is_in_default).sum()
    assert NEW_VERSION_NOTICE not in extract_text(read_latest_model_page(project))
    assert "new version" not in get_baseline_check(project)
    for period in ("2025-03", "2025-05"):
        project("audit", "--period", period, "--out", project.directory / period)


@pytest.mark.parametrize("has_old_defaults", [False, True])
def test_unaffected_development_is_outdated_only_by_an_affected_cohort(project, freeze_version_1, has_old_defaults):
    freeze_version_1(make_portfolio("2025-01", has_old_defaults=False), outcomes=[DEFAULT_DATE_OUTCOME], key="id")
    assert "new version" not in get_baseline_check(project)
    project.load(make_portfolio("2025-02", has_old_defaults=has_old_defaults))
    project.run(make_portfolio("2025-03", has_old_defaults=False))
    assert (NEW_VERSION_NOTICE in extract_text(read_latest_model_page(project))) == has_old_defaults


def test_duplicate_development_keys_require_new_version(project, freeze_version_1):
    frame = make_labelled_scores("2025-01")
    freeze_version_1(frame.assign(id=frame.index // 2), outcomes=[BAD_OUTCOME], key="id")
    assert "freeze a new version" in get_baseline_check(project)


@pytest.mark.parametrize(("frozen_on", "is_immature"), [("2025-02-20", True), ("2025-03-01", False)])
def test_immature_development_requires_new_version(project, freeze_version_1, frozen_on, is_immature):
    freeze_version_1(make_labelled_scores("2025-01"), outcomes=[BAD_OUTCOME])
    project.query(f"UPDATE monitor_baselines SET recorded_at = '{frozen_on} 12:00:00.000000'")
    assert ("before its development rows had matured" in get_baseline_check(project)) == is_immature
    project.run(make_labelled_scores("2025-02"))
    assert (NEW_VERSION_NOTICE in extract_text(read_latest_model_page(project))) == is_immature
