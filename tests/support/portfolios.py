"""Generates a portfolio with default dates."""

from tests.support.project import make_labelled_scores

DEFAULT_DATE_OUTCOME = {"name": "bad", "default_date": "defaulted_on", "window": 1, "lag": 0}


def make_portfolio(period, *, has_old_defaults=True):
    """Return a month whose worst scores include accounts that defaulted in 2023."""
    frame = make_labelled_scores(period)
    is_in_default = (frame.score < 560) & (frame.index % 5 < 3) & has_old_defaults
    defaults = frame.bad.map({0: None, 1: f"{period}-20"}).mask(is_in_default, "2023-06-30")
    return frame.assign(defaulted_on=defaults, is_in_default=is_in_default)
