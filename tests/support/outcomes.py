"""Starts a project with an outcome, and reads its cohorts."""

from tests.support.project import make_labelled_scores, make_model_settings

BAD_OUTCOME = {"column": "bad", "window": 1, "lag": 0}
JANUARY = {"from": "2025-01", "to": "2025-01"}


def start_outcome_project(project, outcome=BAD_OUTCOME, development=None, email=None, global_settings=None, **settings):
    """Configure and freeze a model with one `outcome`.

    `development` is the development sample, and `global_settings` are top-level configuration keys.
    `settings` are the model's,
    except that `window` sets its `development` key.
    """
    if development is None:
        development = make_labelled_scores("2025-01")
    settings = {"development": settings.pop("window", JANUARY), "outcomes": [outcome]} | settings
    return project.start(
        make_model_settings(**settings), development=development, email=email, **(global_settings or {})
    )


def run_until_mature(project, february, *options, code=0):
    """Run `february`, and then March, in which the February cohort matures. Return the output of the March run."""
    project.run(february)
    return project.run(make_labelled_scores("2025-03"), *options, code=code)


def get_cohort_row(project, period="2025-02"):
    rows = project.query_history("--query", "performance")
    (overall_row,) = (row for row in rows if row["period"] == period and not row["segment"])
    return overall_row


def read_latest_model_page(project, name="loans"):
    return max((project.directory / "reports").glob(f"*/models/{name}.html")).read_text("utf-8")


def compute_reference_auc(frame):
    """Compute the AUC from ranks, as the normalized Mann-Whitney U statistic."""
    ranks = (-frame.score).rank()
    bad_count = frame.bad.sum()
    good_count = len(frame) - bad_count
    u_statistic = ranks[frame.bad == 1].sum() - bad_count * (bad_count + 1) / 2
    return u_statistic / bad_count / good_count
