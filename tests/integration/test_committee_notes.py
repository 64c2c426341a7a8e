"""The size limit of a committee report's notes also applies after Markdown expansion."""

import tracemalloc

import pytest

from psi_monitor.errors import ConfigError
from psi_monitor.reporting.notes import render_notes
from tests.support.project import make_scores

REPEATED_LINK = f"[a]: https://example.com/{'x' * 20_000}\n\n" + "[a] " * 5000
REPEATED_TITLE = f"[a]: b '{'&' * 300}'\n\n" + "[a] " * 3000
PADDED_TABLES = ("|a" * 250 + "|\n" + "|-" * 250 + "|\n" + "|\n" * 250 + "\n") * 26


@pytest.mark.parametrize("notes", [REPEATED_LINK, REPEATED_TITLE], ids=["link", "title"])
def test_notes_that_expand_past_limit_are_rejected(project, notes):
    project.start()
    project.run(make_scores("2025-02"))
    path = project.directory / "notes.md"
    path.write_text(notes)
    stderr = project("report", "--from", "2025-02", "--notes", path, code=2).err
    assert "notes.md renders to more than 1,000,000 bytes" in stderr
    assert list(project.directory.rglob("pack-*")) == []


@pytest.mark.parametrize(
    ("notes", "max_megabytes"), [(REPEATED_LINK, 50), (PADDED_TABLES, 200)], ids=["link", "tables"]
)
@pytest.mark.slow
def test_notes_are_rejected_before_full_expansion(tmp_path, notes, max_megabytes):
    path = tmp_path / "notes.md"
    path.write_text(notes)
    tracemalloc.start()
    try:
        with pytest.raises(ConfigError, match="renders to more than"):
            render_notes(path)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < max_megabytes * 1e6


def test_long_ordinary_notes_are_rendered(tmp_path):
    path = tmp_path / "notes.md"
    section = (
        "## Loans\n\nThe score is *stable*. See [the policy][p].\n\n| Month | PSI |\n|---|--:|\n| May | 0.02 |\n\n"
    )
    path.write_text("[p]: https://example.com/policy\n\n" + section * 1900)
    assert render_notes(path).count('<a href="https://example.com/policy">') == 1900
