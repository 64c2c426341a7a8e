from pathlib import Path

import pytest

from psi_monitor.sources.files.index import FileIndex, FileIndexEntry


@pytest.mark.parametrize("content", ["[]", '{"a.csv": [[1]]}', '{"a.csv": 1}', '{"a.csv": [[1], null, "x"]}'])
def test_cache_with_wrong_structure_is_ignored(tmp_path, monkeypatch, content):
    monkeypatch.setenv("PSI_MONITOR_CACHE", str(tmp_path))
    FileIndex("key").replace_entries({Path("a.csv"): FileIndexEntry([1], [2], 0)})
    (cache_path,) = tmp_path.glob("*.json")
    cache_path.write_text(content)
    assert FileIndex("key").get_entry(Path("a.csv"), [1]) is None
