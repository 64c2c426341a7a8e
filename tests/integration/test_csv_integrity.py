"""Reading a CSV returns every row, or raises an error with a line number."""

import csv
import gzip
import io
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from psi_monitor.config.schema import FileOptions
from psi_monitor.errors import DataError
from psi_monitor.sources.files.quoting import QuoteValidator
from psi_monitor.sources.files.source import FileSource
from tests.support.project import make_model_settings, make_scores, run_cli

FRAME = make_scores("2025-01", 5000)
LINES = FRAME.to_csv(index=False).splitlines()
ORACLE_ERROR = 'ORA-01555: snapshot too old: rollback segment number 9 with name "_SYSSMU9$" too small'


def replace_field(lines, line_number, column_index, value):
    fields = lines[line_number - 1].split(",")
    fields[column_index] = value
    return [*lines[: line_number - 1], ",".join(fields), *lines[line_number:]]


def write_lines(directory, lines, line_end="\n", encoding="utf-8"):
    path = directory / "data.csv"
    path.write_bytes((line_end.join(lines) + line_end).encode(encoding))
    return path


def read_column(path, column="score"):
    source = FileSource(path.parent, path.name, FileOptions())
    return source.fetch_rows([column], None).columns[column].to_pylist()


@pytest.mark.parametrize("line_number", [1, 2, 3001, 5001])
@pytest.mark.parametrize("column_index", [0, 3])
def test_unclosed_quote_is_rejected_with_line_number(tmp_path, line_number, column_index):
    path = write_lines(tmp_path, replace_field(LINES, line_number, column_index, '"Jane'))
    with pytest.raises(DataError, match=f"line {line_number}: a quoted field is not closed") as error_info:
        read_column(path)
    assert "Jane" not in str(error_info.value)


@pytest.mark.parametrize(
    ("line_end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-8"), ("\r\n", "utf-16")]
)
@pytest.mark.parametrize("line_number", [60_000, 199_990])
def test_unclosed_quote_is_detected_in_any_block(tmp_path, line_end, encoding, line_number):
    lines = replace_field(LINES + LINES[1:] * 39, line_number, 3, '"web')
    with pytest.raises(DataError, match=f"line {line_number}: a quoted field is not closed"):
        read_column(write_lines(tmp_path, lines, line_end, encoding))


@pytest.mark.parametrize("suffix", ["csv.gz", "zip"])
def test_unclosed_quote_is_detected_in_compressed_file(tmp_path, suffix):
    content = "\n".join(replace_field(LINES + LINES[1:] * 11, 59_000, 3, '"web')).encode()
    path = tmp_path / f"data.{suffix}"
    if suffix == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("data.csv", content)
    else:
        path.write_bytes(gzip.compress(content, 1))
    with pytest.raises(DataError, match="line 59000: a quoted field is not closed"):
        read_column(path)


@pytest.mark.parametrize("closing_value", ['"web', 'web"'])
@pytest.mark.parametrize("last_line", [3002, 3300])
@pytest.mark.parametrize("column_index", [2, 3])
def test_two_stray_quotes_do_not_merge_rows(tmp_path, closing_value, last_line, column_index):
    lines = replace_field(LINES, 3001, column_index, '"web')
    lines = replace_field(lines, last_line, column_index, closing_value)
    with pytest.raises(DataError, match=f"line 3001: a quoted field runs to line {last_line}"):
        read_column(write_lines(tmp_path, lines))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_valid_multiline_values_are_read_across_blocks(tmp_path, quoting):
    notes = [
        "paid\nrent, car, food, tax, fees",
        'a 5" disk',
        '"Hi",\r\n\r\nshe said',
        "owes\n1,000,000\nin all\n",
        "ok",
    ]
    frame = make_scores("2025-01", 100_000).assign(note=notes * 20_000)
    frame.to_csv(tmp_path / "data.csv", index=False, quoting=quoting)
    assert read_column(tmp_path / "data.csv", "note") == list(frame.note)


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(['"', '""', ',"', '",', ",", "\n", "\r\n", "a", "b" * 61]), max_size=25),
    st.integers(1, 200),
)
def test_validator_agrees_with_csv_module_for_any_block_size(fragments, block_size):
    text = "".join(fragments)
    # The sentinel is parsed as a separate record only if every quoted field is closed.
    records = list(csv.reader(io.StringIO(text + "\nsentinel", newline="")))
    validator = QuoteValidator("data.csv", ",", field_count=0)
    error_message = ""
    try:
        for start in range(0, len(text), block_size):
            validator.feed(text[start : start + block_size].encode())
        validator.feed(b"", is_last=True)
    except DataError as error:
        error_message = str(error)
    if records[-1] != ["sentinel"]:
        assert error_message
    elif any("\n" in field for record in records for field in record):
        assert "not closed" not in error_message
    else:
        assert not error_message


def test_quote_inside_unquoted_field_is_literal(tmp_path):
    path = write_lines(tmp_path, replace_field(LINES, 3001, 3, '5" disk'))
    values = read_column(path, "channel")
    assert len(values) == 5000
    assert values[2999] == '5" disk'


@pytest.mark.parametrize(
    "message", [ORACLE_ERROR, "ERROR:  canceling statement due to statement timeout", "Connection reset by peer"]
)
def test_error_message_after_rows_fails_the_run(project, message):
    project.start(make_model_settings())
    lines = make_scores("2025-02", 3000).to_csv(index=False).splitlines()
    write_lines(project.directory / "data", [*lines, "", message])
    result = project("run", "--period", "2025-02", code=1)
    assert "data.csv, line 3003: 1 fields, where the header has 4" in result.err
    assert message not in result.err


def test_field_count_error_reports_physical_line_number(tmp_path):
    lines = ["Snapshot", "", *replace_field(LINES, 5, 3, '"two\nlines"')[:10], "", "2025-01,600", *LINES[10:]]
    path = write_lines(tmp_path, lines)
    assert "line 15: 2 fields" in run_cli("compare", path, path, code=1).err


@pytest.mark.parametrize(
    "message",
    [
        "5000 rows selected.",
        "5000 rows selected",
        "(5000 rows)",
        "(5,000 rows affected)",
        "(5000 row(s) affected)",
        "  5000 record(s) selected.",
        "5000 rows in set (0.01 sec)",
        "(5000 rows affected)\n\nCompletion time: 2026-03-01T06:00:00",
    ],
)
def test_row_count_message_of_completed_export_is_skipped(tmp_path, message):
    assert len(read_column(write_lines(tmp_path, [*LINES, "", message]))) == 5000
