"""Formats the root cause analysis that the `explain` command prints."""

from dataclasses import dataclass
from datetime import date, timedelta

from psi_monitor.domain.bins import Bins, IntArray
from psi_monitor.domain.periods import Period, try_parse_period
from psi_monitor.evaluation.root_cause import BinShift, GroupContribution
from psi_monitor.reporting.text.catalog import MessageCatalog, format_percent, truncate_text

_MAX_LISTED_GROUPS = 5
_MAX_GROUP_NAME_LENGTH = 40
# A change in a column's mix is reported if it explains at least this share of the shift.
_MIN_MIX_EFFECT = 0.6


@dataclass(frozen=True)
class RootCauseAnalysis:
    """The analysis of one variable's shift in one period.

    `expected_counts` and `actual_counts` are the bin counts of all rows. `group_contributions` and `date_range`
    locate `primary_shift`; `offsetting_decrease` is reported without further analysis.
    """

    variable: str
    period: Period
    bins: Bins
    primary_shift: BinShift
    offsetting_decrease: BinShift | None
    expected_counts: IntArray
    actual_counts: IntArray
    has_shifted: bool
    group_contributions: list[GroupContribution]
    date_range: tuple[date, date] | None
    reference: str


def format_root_cause(catalog: MessageCatalog, analysis: RootCauseAnalysis) -> str:
    reference_period = try_parse_period(analysis.reference)
    reference_name = catalog.format_period(reference_period) if reference_period else catalog("against_development")
    if not analysis.has_shifted:
        return catalog("cause_unmoved", name=analysis.variable, against=reference_name)

    shifts = [shift for shift in (analysis.offsetting_decrease, analysis.primary_shift) if shift]
    sentences = [_describe_bin_shift(catalog, analysis, shift, reference_name) for shift in shifts]
    shift_name = catalog(
        "the_rise" if analysis.primary_shift.is_increase else "the_fall",
        bins=catalog.format_bins(analysis.bins, analysis.primary_shift.bin_indices),
    )
    date_range = _format_date_range(catalog, analysis)
    contributions = analysis.group_contributions
    if contributions and contributions[0].is_root_cause:
        sentences += _describe_concentrated_shift(catalog, contributions[0], shift_name, date_range)
    else:
        sentences += _describe_diffuse_shift(catalog, contributions, shift_name, date_range)
    if analysis.reference == "frozen counts":
        sentences.append(catalog("cause_frozen_counts"))
    return catalog("sentence_separator").join(sentences)


def _describe_bin_shift(
    catalog: MessageCatalog, analysis: RootCauseAnalysis, shift: BinShift, reference_name: str
) -> str:
    expected_share = shift.compute_bin_share(shift.count_shifted_and_total(analysis.expected_counts))
    actual_share = shift.compute_bin_share(shift.count_shifted_and_total(analysis.actual_counts))
    return catalog(
        "cause_rise" if shift.is_increase else "cause_fall",
        name=analysis.variable,
        bins=catalog.format_bins(analysis.bins, shift.bin_indices),
        against=reference_name,
        then=format_percent(expected_share),
        now=format_percent(actual_share),
    )


def _describe_concentrated_shift(
    catalog: MessageCatalog, contribution: GroupContribution, shift_name: str, date_range: str
) -> list[str]:
    """Describe a shift whose root cause is the groups of `contribution`."""
    location = catalog(
        "cause_group",
        share=format_percent(min(contribution.shift_share, 1), digits=0),
        move=shift_name,
        group=_format_groups(catalog, contribution),
        days=date_range,
    )
    rates = catalog(
        "cause_new_rates" if contribution.expected_share is None else "cause_rates",
        rows=format_percent(contribution.row_share),
        then=format_percent(contribution.expected_share),
        now=format_percent(contribution.actual_share),
        elsewhere=format_percent(contribution.other_groups_share),
    )
    return [location, rates]


def _describe_diffuse_shift(
    catalog: MessageCatalog, contributions: list[GroupContribution], shift_name: str, date_range: str
) -> list[str]:
    """Describe a shift for which none of `contributions` is the root cause."""
    if contributions:
        sentences = [catalog.format_plural("cause_none", len(contributions))]
    else:
        sentences = [catalog("cause_no_columns")]
    if date_range:
        sentences.append(catalog("cause_days", move=shift_name, days=date_range))
    largest_mix_change = max(contributions, key=lambda contribution: contribution.mix_effect, default=None)
    if largest_mix_change and largest_mix_change.mix_effect >= _MIN_MIX_EFFECT:
        share = format_percent(min(largest_mix_change.mix_effect, 1), digits=0)
        sentences.append(catalog("cause_mix", share=share, column=largest_mix_change.column))
    return sentences


def _format_groups(catalog: MessageCatalog, contribution: GroupContribution) -> str:
    names = [
        truncate_text(group, _MAX_GROUP_NAME_LENGTH) or catalog("bin_missing")
        for group in contribution.groups[:_MAX_LISTED_GROUPS]
    ]
    omitted_count = len(contribution.groups) - len(names)
    if omitted_count:
        names.append(catalog.format_plural("more_values", omitted_count))
    return catalog("segment_name", column=contribution.column, value=catalog.format_conjunction(names))


def _format_date_range(catalog: MessageCatalog, analysis: RootCauseAnalysis) -> str:
    if not analysis.date_range:
        return ""
    first_day, last_day = analysis.date_range
    if last_day + timedelta(days=1) == analysis.period.exclusive_end:
        key = "days_from"
    elif first_day == last_day:
        key = "days_on"
    elif first_day == analysis.period.first_day:
        key = "days_until"
    else:
        key = "days_between"
    return catalog(key, first=catalog.format_day(first_day), last=catalog.format_day(last_day))
