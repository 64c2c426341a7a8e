"""The rare values of an open-ended column are stored only as salted hashes."""

import email
import email.policy
import json
import pickle
import zipfile

import duckdb
import numpy as np
import pytest

from psi_monitor import Baseline, psi, serialization
from psi_monitor.counting.arrays import to_arrow
from psi_monitor.counting.batches import RowBatch
from psi_monitor.counting.numpy_counter import count_batches, count_columns
from tests.support.engines import ONLY_MARCH, count_by_period
from tests.support.project import make_model_settings, make_scores, run_cli

SURNAME = "Quillfeather"


def make_frame(period, name_count=36, rows_per_name=1, shift=0.0):
    """Return one period's rows with a sparse `guarantor` column, and a `postcode` column of 160 values."""
    frame = make_scores(period, 3000, shift)
    names = [f"{SURNAME} {period} {index}" for index in range(name_count)] * rows_per_name
    guarantors = names + [None] * (len(frame) - len(names))
    rare_postcodes = [f"{SURNAME} Road {index % 150}" for index in range(600)]
    common_postcodes = [f"P{index % 10}" for index in range(2400)]
    return frame.assign(guarantor=guarantors, postcode=rare_postcodes + common_postcodes)


def read_searchable_bytes(path):
    if path.suffix == ".xlsx":
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    if path.suffix == ".eml":
        message = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
        return b"".join(part.get_payload(decode=True) or b"" for part in message.walk())
    return path.read_bytes()


@pytest.mark.parametrize("rows_per_name", [1, 3], ids=["applications", "panel"])
@pytest.mark.parametrize("source_type", ["file", "duckdb"])
@pytest.mark.slow
def test_rare_values_appear_in_no_output(project, mailbox, tmp_path, source_type, rows_per_name):
    project.load(make_frame("2025-01", 36, rows_per_name), make_frame("2025-02", 900, shift=1))
    file_pattern = project.directory / "data" / "*.csv"
    source_arguments = [file_pattern]
    if source_type == "duckdb":
        with duckdb.connect(tmp_path / "warehouse.db") as connection:
            connection.execute(f"CREATE TABLE loans AS FROM '{file_pattern}'")
        source_arguments = ["loans", "--warehouse", f"duckdb:///{tmp_path / 'warehouse.db'}"]
    outputs = [project("init", *source_arguments, "--from", "2025-01", "--to", "2025-01")]
    with project.config.open("a") as stream:
        stream.write(f"email: {json.dumps(mailbox.build_settings(to=['risk@example.com']))}\n")
    for command in (
        "freeze",
        "check",
        "run --period 2025-02 --show-sql",
        "history --query bins",
        "explain --variable guarantor --period 2025-02",
        "explain --variable score --by guarantor --by postcode --period 2025-02",
        "audit --period 2025-02",
        "report --from 2025-02",
    ):
        outputs.append(project(*command.split()))
    outputs.append(run_cli("compare", *sorted(file_pattern.parent.iterdir())))

    assert project.get_results("2025-02")["guarantor"]["status"] == "critical"
    assert [output for output in outputs if SURNAME in output.out + output.err] == []
    paths = [path for path in project.directory.rglob("*") if path.is_file() and path.parent.name != "data"]
    assert {".db", ".eml", ".html", ".json", ".sql", ".xlsx", ".yaml"} <= {path.suffix for path in paths}
    assert [path.name for path in paths if SURNAME.encode() in read_searchable_bytes(path)] == []


def test_pickled_baseline_has_no_rare_values():
    frame = make_frame("2025-01")
    baseline = Baseline.fit(frame, ["guarantor", "postcode"])
    expected = baseline.compare(frame)
    content = pickle.dumps(baseline)
    assert SURNAME.encode() not in content
    assert pickle.loads(content).compare(frame).equals(expected)


def test_repeated_freeze_leaves_baseline_unchanged(project):
    frame = make_frame("2025-01")
    project.start(make_model_settings(variables=["guarantor", "postcode"]), development=frame)
    new_version_flags = "--from", "2025-03", "--approved-by", "Ann", "--reason", "Refit", "--format", "json"
    assert project("freeze", "--format", "json").rows[0]["action"] == "unchanged"
    assert project("freeze", *new_version_flags).rows[0]["version"] == 2
    project.load(frame.iloc[::-1])
    assert project("freeze", *new_version_flags).rows[0]["action"] == "unchanged"


def test_same_value_has_different_hashes_in_different_baselines():
    def fit_rare_keys(name_count):
        baseline = Baseline.fit(make_frame("2025-01", name_count), "guarantor").frozen_baseline
        return set(baseline.variables["guarantor"].bins.rare_keys)

    first_keys = fit_rare_keys(36)
    second_keys = fit_rare_keys(37)
    assert len(first_keys) == 36
    assert len(second_keys) == 37
    assert first_keys.isdisjoint(second_keys)


def test_engine_distinguishes_hashed_values_from_unseen_values(engine):
    development = ["common"] * 100 + ["Zoë", "Zoë", "O'Neil", "1"]
    content = serialization.serialize_baseline(Baseline.fit({"x": development}, "x").frozen_baseline)
    specs = serialization.deserialize_baseline(content).build_histogram_specs(["x"])
    values = ["common", "Zoe\u0308", " O'Neil ", "1.0", "zoë", "new", None]
    table = engine.create_table({"month": ("text", "2026-03"), "x": ("text", *values)})
    sql_counts = count_by_period(engine.create_source(table), specs, [], ONLY_MARCH)["2026-03"].counts
    numpy_counts = count_columns({"x": to_arrow(values)}, len(values), specs)
    for counts in (sql_counts, numpy_counts):
        assert counts.get_bin_counts("x") == [1, 5, 1, 0]
        assert counts.get_bin_counts("x", role="unseen") == [5, 2]


def test_rare_and_unseen_counts_accumulate_across_batches():
    baseline = Baseline.fit({"x": ["common"] * 100 + ["a", "b"]}, "x")
    batches = [RowBatch({"x": to_arrow(values)}, 3) for values in (["a", "new", None], ["new", "common", "a"]) * 5]
    counts = count_batches(iter(batches), baseline.frozen_baseline.build_histogram_specs(["x"]))
    assert counts.get_bin_counts("x") == [5, 20, 5, 0]
    assert counts.get_bin_counts("x", role="unseen") == [20, 10]


def test_expected_unseen_share_counts_values_that_occur_once():
    baseline = Baseline.fit(make_frame("2025-01"), "guarantor").frozen_baseline
    assert baseline.counts.get_bin_counts("guarantor", role="unseen") == [2964, 36]


def test_new_guarantors_at_development_rate_are_stable():
    result = psi(make_frame("2025-01", 90).guarantor, make_frame("2025-02", 90).guarantor)
    assert (result.psi, result.status, result.alarms) == (0, "stable", ())


def test_baseline_with_unhashed_rare_values_keeps_its_content_and_counts():
    document = json.loads(serialization.serialize_baseline(Baseline.fit({"x": ["a"] * 50}, "x").frozen_baseline))
    document["variables"]["x"]["bins"] |= {"rare": ["b"], "open_ended": True}
    content = json.dumps(document, separators=(",", ":"))
    baseline = serialization.deserialize_baseline(content)
    assert serialization.serialize_baseline(baseline) == content
    counts = count_columns({"x": to_arrow(["a", "b", "b", "c"])}, 4, baseline.build_histogram_specs(["x"]))
    assert counts.get_bin_counts("x", role="unseen") == [3, 1]


def test_small_sample_of_grades_keeps_one_bin_per_grade():
    grades = np.repeat([f"G{index}" for index in range(30)], 6)
    assert len(Baseline.fit({"grade": grades}, "grade").table) == 32
