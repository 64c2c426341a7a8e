"""`init` excludes outcomes and keys, and keeps inputs with similar names."""

import numpy as np
import pytest
import yaml

from tests.support.project import Project, make_scores

OUTCOME_COLUMNS = [
    "bad_ind",
    "has_default_within_12_months",
    "good_bad_flag",
    "default.payment.next.month",
    "IsBad",
    "bad12",
    "loan_default",
    "TARGET_12M",
    "charged_off",
    "SeriousDlqin2yrs",
    "fpd30",
    "ever90_mob12",
    "loan_status",
    "y",
    "是否违约",
]
FLAG_INPUTS = [
    "prior_defaults",
    "paid",
    "num_bad_accounts",
    "defaults_12m",
    "default_last_12_months",
    "has_mortgage",
    "cb_person_default_on_file",
    "marital_status",
    "status",
    "loannumber",
    "is_valid",
    "target_market",
    "m12",
    "good_payer",
    "delinq_2yrs",
    "dlq_12m",
    "fluid",
    "hybrid",
    "gridid",
]
KEY_COLUMNS = ["systemloanid", "customerid", "ACCOUNTNO", "acct_num", "applicationnumber", "partnerid"]
AMOUNT_INPUTS = ["totalpaid", "amount_paid", "num_payments", "maxbid"]


@pytest.fixture(scope="module")
def config_text(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("init"))
    generator = np.random.default_rng(0)
    flags = {name: generator.integers(0, 2, 2000) for name in (*OUTCOME_COLUMNS, *FLAG_INPUTS)}
    unique_numbers = {name: generator.choice(10**8, 2000, replace=False) for name in (*KEY_COLUMNS, *AMOUNT_INPUTS)}
    project.load(make_scores("2025-01", **flags, **unique_numbers))
    project("init", project.directory / "data" / "2025-01.csv")
    return project.config.read_text("utf-8")


def parse_model_settings(config_text):
    return yaml.load(config_text, yaml.BaseLoader)["models"][0]


@pytest.mark.parametrize("name", OUTCOME_COLUMNS)
def test_outcome_is_excluded(config_text, name):
    assert f"# {name} is left out: it looks like the outcome" in config_text


@pytest.mark.parametrize("name", KEY_COLUMNS)
def test_key_is_excluded(config_text, name):
    assert f"# {name} is left out: it looks like an identifier" in config_text


@pytest.mark.parametrize("name", [*FLAG_INPUTS, *AMOUNT_INPUTS])
def test_input_is_monitored(config_text, name):
    assert name in parse_model_settings(config_text)["variables"]


def test_first_key_and_outcome_are_suggested(config_text):
    assert parse_model_settings(config_text)["key"] == "systemloanid"
    assert "# outcomes: [{column: bad_ind," in config_text
