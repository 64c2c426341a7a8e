import pytest

from psi_monitor.errors import add_context, format_suggestion
from psi_monitor.reporting.text.errors import translate_error_message

# Causes as older releases stored them, without a code. Do not reword them.
CHINESE_BY_UNCODED_CAUSE = {
    "the warehouse said: no such table: gone": "数据仓库返回：“no such table: gone”",
    "a query ran past query_timeout, 30 seconds.": "查询超过了 30 秒的时限（query_timeout）。",
    'a.csv has no column "incme". Did you mean "income"?': "a.csv 中没有“incme”列。是否应为“income”？",
    "id has more than 500 distinct values, the limit. If it is an identifier, leave it out.": (
        "id 的取值超过 500 个的上限。如果它是标识符，请不要监控。"
    ),
    "no file matches data/*.csv.": "找不到文件 data/*.csv。",
    "a.csv is not all in one encoding. Set encoding.": "a.csv 混用了多种编码。请设置 encoding。",
    "a.csv, line 7: a quoted field is not closed.": "a.csv 第 7 行的引号没有闭合。",
    "where: give one condition, not several statements.": "where 只能是一个条件，不能是多条语句。",
    "the source has no rows for this month.": "数据源中没有本期的记录。",
    "the readiness query says that the data is not complete.": "就绪查询表明数据尚不完整。",
    "its task ended without a result.": "任务结束时没有产生结果。",
    "unexpected KeyError while counting.": "统计时出现意外错误（KeyError）。",
    "income: it is not in the baseline. Run `psi-monitor freeze`.": (
        "income：尚未冻结到基准中。请运行 psi-monitor freeze。"
    ),
    "its rows are no longer in the source.": "数据源中已没有该批次的记录。",
    "A sentence that no pattern matches.": "“A sentence that no pattern matches.”",
}


@pytest.mark.parametrize(("cause", "expected_text"), CHINESE_BY_UNCODED_CAUSE.items())
def test_uncoded_cause_is_translated_by_its_text(cause, expected_text):
    assert translate_error_message(cause, "zh") == expected_text
    assert translate_error_message(cause, "en") == cause


def test_coded_cause_is_translated_by_its_code():
    cause = add_context("loans", format_suggestion("incme", ["income"]))
    assert translate_error_message(cause, "zh") == "loans：是否应为“income”？"
