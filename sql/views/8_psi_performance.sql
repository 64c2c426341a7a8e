-- Each cohort as last counted. `period` is the cohort's, and `judged_in` that of the run which counted it.
CREATE VIEW psi_performance AS
SELECT c.model, c.period, p.segment, c.outcome, p.status, p.alarms, p."rows", p.bads, p.coverage, p.excluded_share,
       p.auc, p.gini, p.gini_margin, p.ks, p.ks_margin, p.gini_development, p.gini_expected, p.gini_expected_margin,
       p.gini_p_value, p.ecb_p_value, p.gini_status, p.expected_bads, p.expected_bads_margin, p.calibration_p_value,
       p.jeffreys_p_value, p.calibration_status, p.pooled_from, p.pooled_gini, p.pooled_ratio, c.judged_in, c.kind,
       c.error, c.recorded_at
FROM monitor_cohorts c
JOIN monitor_performance p ON p.cohort_id = c.id
WHERE NOT EXISTS (
    SELECT 1 FROM monitor_cohorts later
    WHERE later.model = c.model AND later.period = c.period AND later.outcome = c.outcome
      -- A backfill in reverse stores an estimate after the count that supersedes it.
      AND CASE WHEN (later.kind = 'estimate') = (c.kind = 'estimate') THEN later.id > c.id ELSE c.kind = 'estimate' END
)
