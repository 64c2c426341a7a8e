"""Property tests on seeded random portfolios and histories. PSI_TEST_SEEDS sets the number of seeds."""

import itertools
import math
import os
import random
import re
from contextlib import contextmanager
from html import unescape

import numpy as np
import pytest
import sqlalchemy as sa

from psi_monitor.domain.periods import MONTHLY_FREQUENCY, Period
from tests.support.mailbox import get_html_body, get_text_body
from tests.support.project import make_model_settings, make_scores

FAST_SEED_COUNT = 1
SEEDS = [
    pytest.param(seed, marks=pytest.mark.slow if seed >= FAST_SEED_COUNT else ())
    for seed in range(int(os.environ.get("PSI_TEST_SEEDS", "6")))
]
PERIODS = MONTHLY_FREQUENCY.parse_period_range("2025-02", "2025-06")
KILLED_EXIT_CODE = 137
# Maps a name to a function that changes a period's rows. The names are sampled in sorted order.
MUTATIONS = {
    "no change": lambda frame: frame,
    "small drift": lambda frame: frame.assign(score=frame.score - 20),
    "large drift": lambda frame: frame.assign(score=frame.score + 70, income=frame.income * 2, effect=frame.effect + 1),
    "segment drift": lambda frame: frame.assign(score=frame.score - 90 * (frame.channel == "web")),
    "nulls": lambda frame: frame.assign(income=frame.income.mask(frame.index % 3 == 0)),
    "no scores": lambda frame: frame.assign(score=np.nan),
    "special codes": lambda frame: frame.assign(score=frame.score.mask(frame.index % 2 == 0, -1)),
    "infinities": lambda frame: frame.assign(score=frame.score.mask(frame.index % 2 == 0, np.inf), effect=np.inf),
    "sparse drift": lambda frame: frame.assign(sparse=frame["sparse"] + 1),
    "new channel": lambda frame: frame.assign(channel=frame.channel.mask(frame.index % 4 == 0, "app")),
    "missing channel": lambda frame: frame.assign(channel="web"),
    "missing column": lambda frame: frame.drop(columns="income"),
    "missing score": lambda frame: frame.drop(columns="score"),
    "invalid dates": lambda frame: frame.assign(month=frame.month.mask(frame.index % 3 == 1, "soon")),
    "few rows": lambda frame: frame[: len(frame) // 5],
    "one row": lambda frame: frame[:1],
    "no rows": lambda frame: frame[:0],
}


def make_frame(period, row_count):
    frame = make_scores(period, row_count)
    sparse_values = np.random.default_rng(int(period[-2:])).normal(size=row_count)
    return frame.assign(effect=frame.income / 1e4, sparse=np.where(frame.index % 12 == 0, sparse_values, np.nan))


def make_mutated_frame(rng, period, row_count):
    frame = make_frame(period, row_count)
    column_count = len(frame.columns)
    mutation_count = rng.choice([0, 1, 1, 2])
    for mutation_name in rng.sample(sorted(MUTATIONS), mutation_count):
        if len(frame.columns) < column_count:
            # The next mutation may need the column that the previous one dropped.
            frame = make_frame(period, row_count)
        frame = MUTATIONS[mutation_name](frame)
    return frame


def make_random_model(rng, name):
    cutoff_options = rng.choice([{}, {"cutoff": 580, "pass": rng.choice(["above", "below"])}])
    score = {"column": "score", "special": [-1]} | cutoff_options
    income = rng.choice([{}, {"edges": [15_000, 30_000], "points": [10, 20, 45]}, {"contribution": "effect"}])
    return make_model_settings(
        name,
        score=rng.choice([None, score, score, {"column": "channel"}]) if name != "plain" else None,
        variables={"income": income, "sparse": {}},
        segments=rng.choice([[], ["channel"]]),
        population=rng.choice(["same_accounts", "new_each_month"]),
        log_base=rng.choice(["e", "10"]),
    )


def strip_markup(html):
    return unescape(re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", html))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_portfolio_renders_every_page_and_email(project, mailbox, set_clock, seed):
    rng = random.Random(seed)
    model_names = ["plain", "second", "third"]
    row_count = [60, 150, 3000, 3000][seed % 4]
    email_settings = mailbox.build_settings(all_clear=True, operators=["ops@example.com"])
    models = [make_random_model(rng, name) for name in model_names]
    language = rng.choice(["en", "zh"])
    project.start(*models, development=make_frame("2025-01", 6000), email=email_settings, language=language)
    last_complete_period = rng.choice(PERIODS[-2:])
    set_clock(f"{last_complete_period.shift(1)}-15")
    # One period is run twice, and others are skipped at random.
    periods = sorted([*PERIODS, rng.choice(PERIODS)])
    if rng.random() < 0.3:
        periods = periods[1:]
    outputs = []
    for period in periods:
        if rng.random() < 0.1:
            continue
        frame = make_mutated_frame(rng, period, row_count)
        frame.to_csv(project.directory / "data" / f"{period}.csv", index=False)
        outputs.append(project("run", "--period", period, code=None).err)
        waiver_options = ("--owner", "A", "--note", "B", "--accept-until", rng.choice(PERIODS), "--approved-by", "C")
        project("ack", "--model", rng.choice(model_names), "--period", period, *waiver_options, code=None)
        for page in (project.directory / "reports" / period).rglob("*.html"):
            outputs.append(strip_markup(page.read_text("utf-8")))
        assert "<pre" not in project.read_page(f"{period}/index.html")
    assert project.query("SELECT DISTINCT form FROM monitor_outbox") == [("full",)]
    for mail in mailbox.messages:
        outputs += [mail["Subject"], get_text_body(mail), strip_markup(get_html_body(mail))]
    for text in outputs:
        assert not re.search(r"failed: \w+(Error|Iteration)", text)
        # "inf" is allowed only in the label of an open-ended bin.
        assert not re.findall(r".{0,40}(?:\bNone\b(?! while)|\bnan\b|(?<!\(-)\binf\b(?!\))).{0,20}", text, re.ASCII)


@contextmanager
def simulate_kill(fatal_step):
    """Raise SystemExit at SQL statement or commit number `fatal_step`, and at every later one."""
    step_numbers = itertools.count(1)

    def count_step(*_):
        if next(step_numbers) >= fatal_step:
            raise SystemExit(KILLED_EXIT_CODE)

    for event in ("before_cursor_execute", "commit"):
        sa.event.listen(sa.Engine, event, count_step)
    try:
        yield
    finally:
        for event in ("before_cursor_execute", "commit"):
            sa.event.remove(sa.Engine, event, count_step)


def parse_alert_status(mail, model_name):
    if mail is None:
        return None
    match = re.search(rf"^{model_name}: (Watch|Warning|Critical|No data)", get_text_body(mail), re.MULTILINE)
    return match[1].lower().replace(" ", "_") if match else None


def get_revisions(project):
    return set(project.query("SELECT model, period, revision FROM psi_runs"))


def reject_random_recipient(rng, mailbox, addresses):
    reply = rng.choice([None, None, "451 Later", "554 Never", "552 Too large"])
    rejected_address = rng.choice(addresses)
    mailbox.get_rejection = lambda mail: reply if mail["To"] == rejected_address else None


def run_random_command(rng, project, mailbox, model_names, addresses):
    """Run a command with random data, rejections and kills. Return the (model, period) pairs that must be notified."""
    period = rng.choice(PERIODS[:3])
    is_sending_run = rng.random() < 0.6
    previous_revisions = get_revisions(project)
    for name in rng.sample(model_names, rng.randint(0, 2)):
        project.load(make_scores(period, shift=rng.choice([0, 0.38, 1])), directory=name)
    reject_random_recipient(rng, mailbox, addresses)
    selected_models = rng.choice([model_names, model_names[:1], model_names[1:]])
    command = ["run", "--period", period, "--send" if is_sending_run else "--no-send"]
    command += [f"--model={name}" for name in selected_models]
    if rng.random() < 0.8:
        command += ["--reason=Corrected", "--approved-by=CRO"]
    if rng.random() < 0.15:
        command = ["send"]
        is_sending_run = False
    fatal_step = rng.randint(1, 130) if rng.random() < 0.4 else math.inf
    with simulate_kill(fatal_step):
        exit_code = project(*command, code=None).code
    if not is_sending_run:
        return set()
    notified_models = {name for name, _, _ in get_revisions(project) - previous_revisions}
    if exit_code != KILLED_EXIT_CODE:
        notified_models.update(selected_models)
    return {(name, period) for name in notified_models}


@pytest.mark.parametrize("seed", SEEDS)
def test_latest_email_of_each_recipient_matches_history_after_final_send(project, mailbox, seed):
    rng = random.Random(seed)
    model_names = ["loans", "cards"]
    statuses_by_address = {"a@example.com": ("watch", "critical", "no_data"), "b@example.com": ("critical", "no_data")}
    recipients = [{"address": address, "level": statuses[0]} for address, statuses in statuses_by_address.items()]
    models = [make_model_settings(name, source={"file": f"{name}/*.csv"}, variables=[]) for name in model_names]
    for name in model_names:
        project.load(make_scores("2025-01", 3000), directory=name)
    project.start(*models, email=mailbox.build_settings(to=recipients, all_clear=bool(seed % 2)), parallel=1)
    expected_notifications = set()
    for _ in range(16):
        expected_notifications |= run_random_command(rng, project, mailbox, model_names, list(statuses_by_address))

    mailbox.get_rejection = lambda mail: None
    project("send")
    assert {row["mail_owed"] for row in project("status", "--format=json", code=None).rows} == {0}
    stored_statuses = {
        (name, period): status for name, period, status in project.query("SELECT model, period, status FROM psi_runs")
    }
    latest_mails = {}
    for mail in mailbox.messages:
        month_name = re.search(r"(\w+) 2025", mail["Subject"])[1]
        latest_mails[mail["To"], month_name] = mail
    assert expected_notifications
    for (name, period), address in itertools.product(sorted(expected_notifications), statuses_by_address):
        month_name = f"{Period(period).first_day:%B}"
        notified_status = parse_alert_status(latest_mails.get((address, month_name)), name)
        stored_status = stored_statuses[name, period]
        subscribed_statuses = statuses_by_address[address]
        if notified_status in subscribed_statuses or stored_status in subscribed_statuses:
            assert notified_status == stored_status, (address, name, period)
