import copy
import pickle

import pytest

from psi_monitor.domain.periods import FREQUENCIES, MAX_PERIOD, MIN_PERIOD, Period, parse_period
from psi_monitor.errors import ConfigError


@pytest.mark.parametrize(("text", "name"), [("2026-03", "month"), ("2026-Q1", "quarter"), ("2020-W53", "week")])
def test_period_keeps_its_frequency_when_copied_or_pickled(text, name):
    period = Period(text)
    for restored in (period, copy.deepcopy(period), pickle.loads(pickle.dumps(period))):
        assert restored == text
        assert restored.frequency is FREQUENCIES[name]


@pytest.mark.parametrize("sentinel", [MIN_PERIOD, MAX_PERIOD])
def test_sentinel_is_valid_stored_text_but_not_user_input(sentinel):
    assert Period(str(sentinel)) is sentinel
    assert pickle.loads(pickle.dumps(sentinel)) is sentinel
    with pytest.raises(ConfigError):
        parse_period(str(sentinel))


def test_constructor_rejects_invalid_text():
    with pytest.raises(ConfigError, match='"2026-13" is not a month'):
        Period("2026-13")


@pytest.mark.parametrize(
    ("name", "expected"), [("month", "0 6 3 * *"), ("quarter", "0 6 3 1,4,7,10 *"), ("week", "0 6 * * 0")]
)
def test_cron_expression_fires_once_in_each_period(name, expected):
    assert FREQUENCIES[name].format_cron_expression(hour=6, day=3, weekday=7) == expected


def test_frequency_mismatch_is_translated_with_its_frequency_names():
    with pytest.raises(ConfigError) as error:
        FREQUENCIES["week"].validate_period(Period("2025-03"), "loans")
    assert error.value.message.format_in("zh").startswith("模型“loans”按周监控，而 2025-03 的单位是月。")
