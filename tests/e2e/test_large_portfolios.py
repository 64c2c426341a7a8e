"""Size limits of the PDF committee report and the email for portfolios of 20 and 200 models."""

import re

import numpy as np
from pypdf import PdfReader

from psi_monitor.domain.periods import MONTHLY_FREQUENCY
from tests.support.mailbox import get_html_body
from tests.support.project import make_labelled_scores, make_model_settings, make_scores


def test_pdf_for_20_models_and_12_periods_has_at_most_30_numbered_pages(project):
    def make_frame(period):
        is_quarter_end = int(period[5:]) % 3 == 0
        frame = make_labelled_scores(period, 1500, shift=0.7 if is_quarter_end else 0.0)
        return frame.assign(**{f"v{number}": frame.score + np.arange(1500) % 7 for number in range(8)})

    settings = {
        "variables": [f"v{number}" for number in range(8)],
        "outcomes": [{"column": "bad", "window": 1, "lag": 0}],
    }
    models = [make_model_settings(f"scorecard_{number}", owner="Retail risk", **settings) for number in range(20)]
    project.start(*models, development=make_frame("2025-01"))
    project.load(*map(make_frame, MONTHLY_FREQUENCY.parse_period_range("2025-02", "2026-01")))
    project("run", "--from", "2025-02", "--to", "2026-01")
    pdf_path = project("report", "--from", "2025-02", "--format", "pdf").out.strip()
    pages = PdfReader(pdf_path).pages
    assert len(pages) <= 30
    first_page_text = pages[0].extract_text().replace("_ ", "_")
    assert "scorecard_19" in first_page_text
    assert f"1 / {len(pages)}" in first_page_text


def test_email_for_200_models_is_under_80_kb(project, mailbox):
    names = [f"a_model_with_quite_a_long_name_{number}" for number in range(200)]
    project.start(
        *map(make_model_settings, names), development=make_scores("2025-01", 500), email=mailbox.build_settings()
    )
    project.load(make_scores("2025-02", 500))
    project("run", "--period", "2025-02", "--model", names[0])
    project.run(make_scores("2025-03", 500, shift=1, income=None, channel="new"))
    (mail,) = mailbox.messages
    html = get_html_body(mail)
    assert len(html.encode()) < 80_000
    assert re.search(r"findings for \d+ more models that need attention are in the attached report", html)
    image_ids = {part["Content-ID"].strip("<>") for part in mail.walk() if part.get_content_type() == "image/png"}
    assert image_ids
    assert set(re.findall(r'src="cid:(\w+)"', html)) == image_ids
    attached_report = next(mail.iter_attachments()).get_content()
    assert all(name in attached_report for name in names)
