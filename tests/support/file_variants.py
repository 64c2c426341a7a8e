"""One table in the forms in which users save it."""

import numpy as np
import pandas as pd

from tests.support.project import make_model_settings, make_scores

FRAME = pd.concat([make_scores("2025-01", 300), make_scores("2025-02", 200, shift=0.5)], ignore_index=True)
FRAME = FRAME.assign(
    month=pd.to_datetime(FRAME.month) + pd.offsets.MonthEnd(),
    income=(FRAME.income + 0.5).mask(FRAME.index % 9 == 0),
    channel=FRAME.channel.map({"branch": "营业网点", "broker": "经纪人", "web": "网上申请"}),
    branch=np.resize(["001", "01", "1"], len(FRAME)),
)
CSV_TEXT = FRAME.to_csv(index=False)


def run_on_file(project, content, file_name="data.csv", *, exit_code=0, source_settings=None, **model_settings):
    """Freeze a model on `file_name`, run February, and return the bins. Write `content` first, unless it is None.

    If `exit_code` is not 0, expect `freeze` to fail with it, and return its standard error.
    """
    if content is not None:
        (project.directory / file_name).write_bytes(content.encode() if isinstance(content, str) else content)
    source_settings = {"file": file_name} | (source_settings or {})
    model_settings = {"variables": ["income", "channel", "branch"]} | model_settings
    project.configure(make_model_settings(source=source_settings, **model_settings))
    freeze_result = project("freeze", code=exit_code)
    if exit_code:
        return freeze_result.err
    project("run", "--period", "2025-02")
    return project.query("SELECT variable, label, expected_count, actual_count FROM psi_bins ORDER BY 1, bin_number")


def format_dates(template):
    """Return the CSV text with each date formatted by the `str.format` `template`."""
    return FRAME.assign(month=[template.format(day) for day in FRAME.month]).to_csv(index=False)


def format_columns(**templates):
    """Return the CSV text with each named column formatted by its `str.format` template."""
    columns = {name: FRAME[name].map(template.format, na_action="ignore") for name, template in templates.items()}
    return FRAME.assign(**columns).to_csv(index=False)


CSV_VARIANTS = {
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "Hive's separator and nulls": FRAME.to_csv(index=False, sep="\x01", na_rep="\\N"),
    "SAS's missing dot": FRAME.to_csv(index=False, na_rep="."),
    "an index column": FRAME.to_csv(),
    "Excel's sep line": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "BOM": CSV_TEXT.encode("utf-8-sig"),
    "UTF-16": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "GBK": CSV_TEXT.encode("gbk"),
    "CRLF": CSV_TEXT.replace("\n", "\r\n"),
    "CR": CSV_TEXT.replace("\n", "\r"),
    "title rows": "Scoring snapshot\nExported,2025-03-01\n\n" + CSV_TEXT,
    "a row of units": CSV_TEXT.replace("\n", "\n-,(points),€,,\n", 1),
    "blank rows": CSV_TEXT.replace("\n", "\n\n,,,,\n", 5) + "\n\n",
    "a totals row": CSV_TEXT + "Total,300000,11000000,,\n",
    "headers in another case": " Month ,SCORE,Income , Channel,BRANCH\n" + CSV_TEXT.partition("\n")[2],
    "percent and thousands": format_columns(score="{}%", income="{:,}"),
    "2025/1/31": format_dates("{0.year}/{0.month}/{0.day}"),
    "2025-01": format_dates("{:%Y-%m}"),
    "202501": format_dates("{:%Y%m}"),
    "Jan-25": format_dates("{:%b-%y}"),
    "31JAN2025": format_dates("{:%d%b%Y}").replace("Jan", "JAN"),
    "31JAN2025:00:00:00": format_dates("{:%d%b%Y:%H:%M:%S}"),
    "2025年1月": format_dates("{0.year}年{0.month}月"),
    "31.01.2025": format_dates("{:%d.%m.%Y}"),
    "01/31/2025": format_dates("{:%m/%d/%Y}"),
    "Excel's day numbers": FRAME.assign(month=(FRAME.month - pd.Timestamp("1899-12-30")).dt.days).to_csv(index=False),
}
