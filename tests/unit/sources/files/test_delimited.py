import logging
import re

import pytest

from psi_monitor.config.schema import FileOptions
from psi_monitor.errors import DataError
from psi_monitor.sources.files import delimited


def read_scores(directory, content):
    path = directory / "a.csv"
    path.write_bytes(content)
    table = delimited.DelimitedFile(path, FileOptions(), ["score", "note"])
    return [score for batch in table.iter_batches([0]) for score in batch[0].to_pylist()]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("block_bytes", [20, 23, 1000])
def test_rows_do_not_depend_on_block_size(tmp_path, monkeypatch, line_end, block_bytes):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", block_bytes)
    content = b'Title\nscore,note\n1,"a\nb"\n\n2,c\n3,"d\n\ne"\n4,f'.replace(b"\n", line_end)
    assert read_scores(tmp_path, content) == ["1", "2", "3", "4"]


def test_only_row_needs_no_line_end(tmp_path):
    assert read_scores(tmp_path, b"score,note\n1,a") == ["1"]


@pytest.mark.parametrize("final_line_end", [b"", b"\n", b"\r"])
def test_last_row_is_kept_if_its_total_label_is_a_category(tmp_path, final_line_end):
    assert read_scores(tmp_path, b"score,note\nTotal,a\nPartial,b\nTotal,c" + final_line_end) == [
        "Total",
        "Partial",
        "Total",
    ]


def test_totals_row_without_line_end_is_dropped(tmp_path):
    assert read_scores(tmp_path, b"score,note\n1,a\n2,b\nTotal,") == ["1", "2"]


def test_line_longer_than_several_blocks_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 20)
    with pytest.raises(DataError, match="corrupt"):
        read_scores(tmp_path, b"score,note\n1,a\n2," + b"b" * 100)


def test_read_is_logged_with_row_count_and_duration(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "psi_monitor.sources"):
        read_scores(tmp_path, b"score,note\n1,a\n2,b\n")
    (message,) = caplog.messages
    assert re.fullmatch(r"Read 2 rows from .*a\.csv in \d+\.\d+ s", message)
