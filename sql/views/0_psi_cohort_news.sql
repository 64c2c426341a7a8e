-- The counts of cohorts that bear on a period's status: the cohort that fell due, and recounts that changed a status.
CREATE VIEW psi_cohort_news AS
SELECT c.id, c.model, c.judged_in, c.period, c.outcome, c.is_due, c.status, c.severity
FROM monitor_cohorts c
WHERE (c.is_due OR c.status <> coalesce(c.previous_status, '')) AND NOT EXISTS (
    SELECT 1 FROM monitor_cohorts later
    WHERE later.model = c.model AND later.period = c.period AND later.outcome = c.outcome
      AND later.judged_in = c.judged_in AND later.id > c.id
)
