# The wording of reports and mail. Names in braces are filled in.
html_language: en
month_names: January February March April May June July August September October November December
month: "{name} {year}"
month_short: "{short} {year}"
quarter: "Q{number} {year}"
quarter_short: "Q{number} {year}"
week: "Week {number}, {year}"
week_short: "W{number} {year}"
units_month: month|months|Month|this month
units_quarter: quarter|quarters|Quarter|this quarter
units_week: week|weeks|Week|this week
month_range: "{first} to {last}"
day: "{day} {name}"
both: "{some} and {last}"
list_separator: ", "
clause_separator: "; "
sentence_separator: " "
sentence: "{text}."
labelled: "{label}: {text}"

stable: Stable
inconclusive: Inconclusive
watch: Watch
warning: Warning
critical: Critical
no_data: No data
failed: Failed
not_run: Not run
pending: Too early
not_monitored: Not monitored
pooled: pooled
context: Context
retired: Retired
removed: Removed
provisional: Provisional
provisional_month: "{month} (provisional)"
cell_stable: stable
cell_inconclusive: unsure
cell_watch: watch
cell_warning: warning
cell_critical: critical
cell_no_data: no data
cell_failed: failed
cell_not_run: not run
cell_absent: ·
cell_context: context
cell_retired: retired
word_stable: stable
word_inconclusive: inconclusive
word_watch: at watch
word_warning: at warning
word_critical: critical
word_no_data: without data
word_failed: not measured
word_context: context only
word_retired: retired
word_removed: removed

action: Suggested action
action_inconclusive: Consider fewer bins, pooling, or a larger development sample.
action_watch: Look into the customer mix and the economy.
action_warning: Prepare to recalibrate or partly retrain.
action_critical: Review for redevelopment, or intervene now.
action_no_data: "Find out why the data is absent, then run the {unit} again."
action_failed: "Mend the cause of the failure, then run the {unit} again."
action_feed: "Check the feed with those who own the data, and run the {unit} again once it is mended."
action_load: "Check the feed: find out whether the {unit} was loaded whole and once, and run it again if not."
action_codes: Check the feed for new codes. If they are real, confirm how the model scores them.
action_labels: "Check the feed of labels, and run the {unit} again once they have come."
action_mix: Confirm that the change in the mix of business is intended.
action_calibration: Recalibrate the model, and review the cut-off and pricing that rest on it.
action_then: "If the data is sound and the shift remains: {action}"
action_while_it_holds: Its performance is stable so far, so an exception with an end date is an option.
action_accepted: None while the accepted exception holds.

alarm_missing_rate: missing rate
alarm_unseen: unseen values
alarm_psi_present: PSI among values present
alarm_pass_rate: pass rate
alarm_undated: rows without a period
alarm_volume: volume
alarm_volume_trend: volume trend
alarm_tail: extreme values
alarm_vanished: vanished value
alarm_repeat: repeated data
alarm_doubled: rows loaded twice
alarm_duplicates: duplicate keys
alarm_cut_short: load cut short
alarm_gini: Gini fell
alarm_mix: Gini fell with the mix
alarm_too_many: more bads than expected
alarm_too_few: far fewer bads than expected
alarm_band: bads in one band
alarm_coverage: labels missing
alarm_recounted: recounted
alarm_new_segment: new segment
alarm_inconclusive_3_months: three months inconclusive
alarm_repeat_failed: a repeat run failed
alarm_skipped: "earlier {units} not run"

bin_missing: Missing
bin_unseen: Unseen
bin_rare: Rare categories
bin_special: "Special {code}"
range_open_open: all values
range_open_under: "under {high}"
range_open_to: "up to {high}"
range_from_open: "{low} or more"
range_over_open: "over {low}"
range_from_under: "{low} to under {high}"
range_from_to: "{low} to {high}"
range_over_under: "over {low} and under {high}"
range_over_to: "over {low} up to {high}"
segment_name: "{column} = {value}"
in_segment: "{variable} ({segment})"
whole_model: whole model
points: "{count} points"
named_values: " ({values})"

lead_stable: No shift in the population reached a threshold.
question_data: Is the data sound?
question_population: Has the population moved?
question_performance: Does the model still work?
answer_sound: No check of the data raised an alarm.
answer_unknown: Not known, since not all of it could be measured.
answer_no_outcomes: "Not known: this model has no outcomes to judge it by."
lead_inconclusive: There are too few rows to tell a shift from chance.
lead_not_run: "This {unit} has not been run for this model."
lead_retired: The model is retired, and only its last cohorts are still judged.
scores_fell: "Scores fell {points}"
scores_rose: "Scores rose {points}"
in_all: "{text}, over all segments"
mean_fell: "The mean score fell from {then} to {now}"
mean_rose: "The mean score rose from {then} to {now}"
and_pass_rate: " and the pass rate from {then} to {now}"
and_pass_rate_fell: " and the pass rate fell from {then} to {now}"
and_pass_rate_rose: " and the pass rate rose from {then} to {now}"
says_pass_rate: "The pass rate moved from {then} to {now}."
segment_pass_rate_fell: "The pass rate of {segment} fell from {then} to {now}."
segment_pass_rate_rose: "The pass rate of {segment} rose from {then} to {now}."
driver_points: "{name} accounts for {points}{where}."
driver_points_against: "{name} moved the score {points} the other way{where}."
driver_points_up: "{name} moved the score most, up {points}{where}."
driver_points_down: "{name} moved the score most, down {points}{where}."
driver_unexplained: "The monitored variables leave {points} unexplained."
driver_contribution: "The mean contribution of {name} moved most, by {shift}{where}."
where_segment: ", mostly in {segment}"
where_mix: ", mostly because the mix of {column} changed"
where_within: ", across segments"
says_psi: "{name} has a PSI of {psi}{where}: {moves}."
says_unmoved: "{name} has a PSI of {psi}."
bin_rose: "“{bin}” rose from {then} to {now}"
bin_fell: "“{bin}” fell from {then} to {now}"
says_missing: "{name} is missing in {now} of rows, against {then} in development{where}."
says_unseen: "{name} has values not seen in development{values} in {now} of rows."
says_present: "Among the values present, {name} has a PSI of {psi}."
says_pooled: "Over the last {count} {units} pooled, {name} has a PSI of {psi}."
says_new_segment: "{segment} is a new segment, with {rows} rows."
says_undated: "More rows of the source have lost their period, now {rows}. Any that belong to this {unit} were not measured."
says_volume: "The {unit} has {rows} rows, against a usual {usual}."
says_volume_trend: "The {unit} has {rows} rows, against a median of {usual} over the last {count} {units}."
says_tail_above: "{now} of the non-zero values of {name} lie far above development's, beyond {edge}, against {then} then. Look at the feed for a new code or unit."
says_tail_below: "{now} of the non-zero values of {name} lie far below development's, under {edge}, against {then} then. Look at the feed for a new code or unit."
says_tail_zero: "{name} is exactly 0 in {now} of its values, against {then} in development. Look at the feed for blanks filled with 0."
says_vanished: "{name} has no rows in {bin}, which held {then} in development."
says_vanished_segment: "{segment} has no rows, though it held {then} in development."
says_repeat: "Every count equals those of {month}, so that {unit}'s data may have been loaded again."
says_doubled: "Every count is a multiple of {factor}, so each row may have been loaded that many times."
says_duplicates: "{now} of the rows repeat another's {key} or lack one, against {then} in development."
says_cut_short: "The {unit}'s last {days} days have no rows, so the load may have stopped early."
says_undecided: For three months running there have been too few rows to tell a shift from chance.
says_no_data: "Not measured: the source has no rows for this {unit}."
says_not_ready: "Not measured: the {unit}'s data was not ready."
says_failed: "Not measured: the run failed."
says_variable_failed: "{name} could not be measured."
running_1: "New this {unit}."
alerting_since: "Alerting since {month}."
since_month: "since {month}"
pooled_over: "{psi}, pooled over {months}"
figure_missing: "missing {then} → {now}"
figure_pass_rate: "pass rate {then} → {now}"
for_analysts: "To find the cause, an analyst runs:"
times_expected: "bads {ratio} × expected"
since_new: new
cause: Cause
against_development: development
cause_unmoved: "{name} has moved no more than chance would explain since {against}, so nothing stands out."
cause_rise: "{name}: {bins} rose from {then} of rows in {against} to {now}."
cause_fall: "{name}: {bins} fell from {then} of rows in {against} to {now}."
the_rise: "the rise in {bins}"
the_fall: "the fall in {bins}"
cause_group: "{share} of {move} is in {group}{days}."
cause_rates: "That is {rows} of the rows. There it went from {then} to {now}, and elsewhere it is {elsewhere}."
cause_new_rates: "That is {rows} of the rows. There it is {now}, and elsewhere {elsewhere}."
cause_none: "Nothing stands out: no group of the {count} columns tried holds much more than its part."
cause_none_one: "Nothing stands out: no group of the column tried holds much more than its part."
cause_no_columns: "Nothing stands out: the source has no other column that splits the rows into groups."
cause_days: "By day it is confined: {move} came in all groups{days}."
cause_mix: "{share} of the move goes with a change in the mix of {column}, which may be its cause or its effect."
cause_frozen_counts: No earlier rows are left in the source, so each group is set against all of development. A group that always differed may be blamed.
days_from: ", from {first}"
days_until: ", until {last}"
days_between: ", from {first} to {last}"
days_on: ", on {first}"
more_values: "{count} more"
more_values_one: 1 more

title: Model stability report
all_months: All periods
single_file: This report as one file
portfolio: Portfolio
latest: Latest
period: Period
models_heading: Models
data: Data
population: Population
data_and_population: Data and population
alerts: Alerts
alert: Alert
figure: Figure
since_heading: Since
alerting_since_heading: Alerting since
why_and_what: Why, and what to do
notes: Notes
tier: "Tier {tier}"
overdue_flag: "{count} actions overdue"
overdue_flag_one: 1 action overdue
count_overdue: "{count} overdue"
highest_in: "the highest in {segment}"
share_then: Share in development
share_now: Share now
pass_rate_unit: Pass rate
heat_key: A dot marks a period in which it was not monitored, and a bar at the left a new baseline.
rate_chart_key: The dashed line is development's pass rate.
outcome: Outcome
by_cohort: "{name}, by cohort"
finding: Finding
gini_development: Gini in development
gini_expected: Gini for this mix
bads_expected: Bads expected
models: "{count} models"
models_one: 1 model
needs_attention: Needs attention
no_alerts: Without alerts
by_month: "{Unit} by {unit}"
model: Model
owner: Owner
replaces: Replaces
variable: Variable
segment: Segment
segments: Segments
variables: Variables
status: Status
level: Level
psi: PSI
alarms: Alarms
rows: Rows
row_count: "{count} rows"
row_count_one: 1 row
highest_psi: Highest PSI
against_last_month: "v. last {unit}"
against_first: v. first baseline
missing_rate: Missing
p_value: p-value
noise_floor: Noise floor
ranked_by_psi: Ranked by status and PSI. The order alone does not say which variable moved the score.
more_findings: "{count} more findings are in the detailed report."
more_findings_one: 1 more finding is in the detailed report.
cleared: "Cleared since last {unit}"
provisional_note: "Provisional: the {unit} is still open, so these figures are not final."
in_sample_note: "In-sample: {this} is part of the development sample, so it says little of stability."
changed_setting: "The setting {subject} changed from {before} to {after}. Before that, it was {status}."
changed_dropped: "{subject} is no longer monitored. It was last {status}."
changed_removed: "It is no longer monitored, and no retirement is recorded. In {last} it was {status}."
changed_retired: "Retired from {first}. In {last} it was {status}."
unset: none
because: "Reason: {reason}."
because_approved: "Approved by {approver}: {reason}."
skipped: "Never run, and so not known to be stable: {months}."
restated: "Restated: revision {revision}. It was first reported as {status}."
incident: "A later attempt to measure this {unit} failed, so the earlier figures stand"
undated: "{count} rows of the source have no readable period, and are in no {unit}."
undated_one: "1 row of the source has no readable period, and is in no {unit}."
notice_settings_differ: "The configuration of {subject} no longer matches the frozen baseline, which was used."
notice_population_differs: "The {subject} setting has changed since the baseline was frozen."
notice_contribution: "A contribution column was left out: {subject}"
notice_retired: "No longer monitored: {subject}."
notice_key: "Duplicates could not be counted: {subject}"
notice_development_immature: "{subject} was frozen before its development rows had matured, so its development bad rate is too low. Freeze a new baseline version."
notice_label_rules_outdated: "{subject} was frozen with label rules that miscount its default dates or repeated keys, and is still counted by them. Freeze a new baseline version."
notice_guards_lacking: "These data checks are not frozen in this baseline, so they did not run: {subject}."
rests_on_smoothing: This level rests on how an empty bin is smoothed.
response: "{month}, {subject}. {owner}: {note}"
due: "Due {date}"
overdue: "Overdue since {date}"
closed: Closed
excepted: accepted exception
exception_in_force: "Exception approved by {approver}, through {month}"
exception_expired: "The exception approved by {approver} expired after {month}"
exception_lapsed: "The exception approved by {approver} has lapsed, because the alert worsened or changed"
what_moved: What moved the score
mean_score: Mean score
pass_rate: "Pass rate at {cutoff}"
development: Development
this_month: "This {unit}"
change_heading: Change
shift_points: Score shift, in points
shift_contribution: Shift in mean contribution
unexplained: Unexplained
other_variables: Other variables
worst_variable: Worst variable
bin: Bin
contribution: Adds to PSI
in_detail: Each variable
more_in_site: "The model's own page charts all {count} variables."
chart_key: Shading marks the watch, warning and critical bands. The dashed line is the noise floor, and a vertical line a new baseline. A dot's colour is the status, which alarms can raise.
unseen_values: Commonest unseen values
performance: Performance
cohort: Cohort
gini: Gini
auc: AUC
ks: KS
bads: Bads
expected: Expected
actual: Actual
coverage: Labelled
band: Score band
jeffreys: Jeffreys p
iv: IV
iv_development: IV in development
net_iv: Net of noise
changed_most: Changed most
finding_weaker: weaker
finding_reversed: reversed
pooled_since: "pooled since {month}"
gini_chart_key: "Each bar is a 95% interval. The solid line is development's Gini, and the dashed one what that {unit}'s mix of scores would give."
bad_rate_by_band: "Bad rate by score band, {month}"
cohort_tests: "{month}: the p-value of a fall in Gini is {ours}, or {ecb} by the ECB's test; Jeffreys' of too many bads is {jeffreys}. {excluded} of the rows are excluded, against {then} in development, and {unscored} have no score."
gini_withheld: "The Gini of {cohort} is not reported, because too many of its scores lie beyond the range of development. Freeze a new baseline version to measure it."
rows_in_default: "In {cohort}, {rows} rows were already in default, and are excluded."
estimate_rate: "Estimate for {month}, whose outcomes are not yet known: a bad rate of {rate} ± {margin}."
estimate_gini: "The Gini would be {now} ± {margin}, against {then} in development."
estimate_limit: This holds only if each score still means what it did.
lead_holds: "The model holds: the Gini of {cohort} is {now}, against {then} in development."
lead_moved_and_holds: "The population has moved, but the model holds so far: the Gini of {cohort} is {now}, against {then} in development."
lead_held_before: "It is too early to know whether the model holds on the moved population. Before the move, the Gini of {cohort} was {now}, against {then} in development."
lead_too_early: It is too early to know whether the model holds, since no cohort has matured.
lead_too_few_bads: The latest matured cohort can't show whether the model holds. With its number of bads, a critical change is not ruled out.
says_gini: "The model has weakened: on {name}, the Gini of {cohort} is {now}, against {then} in development."
says_mix: "On {name}, the Gini of {cohort} fell from {then} to {now}, but its mix of scores alone would give {expected}. That does not prove the model intact."
says_too_many: "Risk is understated: on {name}, {now} of {cohort} went bad, against {expected} expected."
says_too_few: "On {name}, only {now} of {cohort} went bad, against {expected} expected. The model is too cautious, or labels are lost."
says_band: "On {name}, {now} of {cohort} went bad in the band {band}, against {expected} expected."
says_cohorts_pooled: "Over {cohort} pooled, the Gini is {now}, and bads are {ratio} times those expected."
says_weaker: "{name} changed most: its IV fell from {then} to {now}."
says_reversed: "{name} changed most: some of its bins now point the other way."
says_outcome_no_data: "{name} was not judged: only {coverage} of {cohort} has a label."
says_outcome_failed: "{name} could not be measured for {cohort}."
recounted: "{outcome} for {month} was counted again: it was {before}, and is now {now}."
unknown_labels: "These labels of {outcome} are not listed, so their rows are pending: {labels}."

method: How to read this
method_questions: Each model answers three questions. Data is whether the rows arrived whole and unbroken. Population is whether they still resemble the development sample. Performance is whether the score still ranks and predicts. A model's status is the worst of the three, and rises from stable through watch and warning to critical.
in_force: What was in force
rule: Rule
value: Value
basis: Basis
basis_default: the default
basis_configured: set in the configuration, with no approval recorded
basis_unapproved: no approval recorded
development_window: Development window
own_sample: a sample or bins given apart
empty_bins: Empty bins
pooling: Pooling of small periods
alarm_named: "Alarm: {name}"
switched_on: "on"
switched_off: "off"
limit_factor: "{limit} times the usual, up or down"
limit_points: "a {limit}-point change in its percentage"
limit_share: "{limit}% of rows"
method_psi: >-
  The Population Stability Index (PSI) compares each period's share of rows in each bin with the development sample's, over
  bins that were frozen from that sample: the sum of (actual − expected) × log(actual ÷ expected).
method_status: >-
  The level follows from the thresholds alone. The status is what is acted on: a breach stands only if a G-test rules out
  chance, within an error budget of 1% a month for each model, and alarms on the soundness of the data and on the
  pass rate can raise it. Inconclusive (unsure) means too few rows to tell.
method_limit: PSI shows whether the population has moved. It says nothing of whether a model ranks or predicts well.
method_outcomes: Performance is judged on the month whose outcomes have had time to show. The Gini says how well the score ranks, and is set against development's. Bads are set against the PD, or against development's bad rates. An alert needs both size and significance.
limits_gini: Fall in Gini
limits_calibration: Actual over expected bads
thresholds: Thresholds
threshold_values: "watch {watch}, warning {warning}, critical {critical}"
log_e: natural logarithms
log_10: logarithms to base 10
log_2: logarithms to base 2
smoothing_epsilon: "an empty bin's share is taken as {epsilon}"
smoothing_half_count: an empty bin is given half a row
smoothing_merge: an empty bin is joined to its neighbour
baseline: "Baseline {version}"
baseline_facts: "{rows} development rows, frozen on {date}, content hash {hash}"
from_month: "From {month}"
approval: "approved by {approver}: {reason}"
made_by: "Made by psi-monitor {version}."
pack_title: Model monitoring pack
pack_as_of: "Each model's statuses are those of its last period in the range, with all restatements up to {date}."
pack_none: There were none.
for_decision: For decision
pack_unanswered: "These alerts have neither an open action nor an exception in force: {names}."
pack_overdue: "These models have an action that is overdue: {names}."
judged_in: Judged in
in_a_segment: in a segment
cohorts_key: A cohort is one period's rows. It is judged once its outcomes have matured, and its status counts in that later period. Inconclusive means that the figures can't tell a fall from chance.
episodes_key: A segment is listed only where it was worse than the whole population.
thresholds_moved: "PSI thresholds changed from {then} to {now}"
iv_key: The information value (IV) says how well a variable alone tells goods from bads.
contribution_key: Contributions are on their own scale, often log-odds, so they need not add up to the score's change.
tally: "{count} {status}"
as_of: "as of {month}"
not_run_flag: "{count} periods not run"
not_run_flag_one: 1 period not run
periods_alerting: Periods alerting
open_actions: Open actions
of_total: "{count} of {total}"
commentary: Commentary
trends: Trends
performance_by_cohort: Performance by cohort
raised_and_cleared: Alerts raised and cleared
at_worst: At worst
raised: Raised
cleared_heading: Ended
still_standing: still standing
not_shown_stable: not shown to be stable
more_episodes: "{count} lesser or earlier alerts are on the model's pages."
more_episodes_one: 1 lesser or earlier alert is on the model's pages.
exceptions: Exceptions
approved_by: Approved by
reason: Reason
state_in_force: In force
state_expired: Expired
state_lapsed: Lapsed
actions: Actions
note: Note
noted: Noted
restatements: Restatements
as_reported: First reported
as_restated: Restated
no_reason: none given
date: Date
inventory_changes: Changes to the inventory
first_monitored: First monitored.
first_monitored_for: "First monitored, in place of {name}."
sign_off: Sign-off
name: Name
signature: Signature
prepared_by: Prepared by
reviewed_by: Reviewed by

subject: "[PSI] {month}: {headline}"
subject_update: "[PSI] Update for {month}: {headline}"
headline: "{model} is {status}"
headline_detail: " ({variable} {psi})"
headline_more: ", and {count} more models need attention"
headline_more_one: ", and 1 more model needs attention"
headline_clear: No alerts for you
headline_repeat_failed: A repeat run failed
headline_skipped: "Earlier {units} were never run"
headline_changed: What is monitored has changed
headline_recounted: Late labels cleared an earlier alert
headline_accepted: No alerts but accepted exceptions
headline_clear_so_far: No alerts so far
month_closed: "The {unit} has closed, and these figures are final."
what_changed: What changed since the last mail
change: "{model}, {subject}: was {before}, now {now}."
no_alert: without an alert
more_changes: "{count} more changes are not listed."
more_changes_one: 1 more change is not listed.
other_models: Your other models
alerts_left: "The findings for {count} more models that need attention are in the attached report."
alerts_left_one: The findings for 1 more model that needs attention are in the attached report.
more_models: "{count} more models are in the report."
more_models_one: 1 more model is in the report.
overdue_actions: "{count} actions are overdue."
overdue_actions_one: 1 action is overdue.
mail_chart: "PSI of {name}. Shading: watch, warning, critical."
attached: "The attached {name} has the bins, trends, thresholds and approvals."
not_attached: The report is not attached. It is in the reports folder.
plain_note: The usual report could not be made or delivered, so here are the statuses alone.
subject_refused: "[PSI] {month}: the mail to {recipient} was refused"
mail_refused: "{recipient} has not been told of {month}. The mail stays owed, and each psi-monitor send tries it again. {cause}"
open_report: Open the report
see_report: "The details are in the {unit}'s report."
