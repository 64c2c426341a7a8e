-- The score's mean and pass rate, and the bad rate that the model's first outcome expects of those scores.
CREATE VIEW psi_scores AS
SELECT r.model, r.period, nullif(s.segment, '') AS segment, s.mean_score, s.pass_rate,
       p.expected_bads / nullif(p."rows", 0) AS expected_bad_rate, r.baseline_version, r.revision, r.provisional
FROM psi_revisions r
JOIN monitor_populations s ON s.run_id = r.run_id
LEFT JOIN monitor_performance p ON coalesce(p.segment, '') = s.segment AND p.cohort_id = (
    SELECT max(c.id) FROM monitor_cohorts c
    WHERE c.model = r.model AND c.period = r.period AND c.kind = 'estimate' AND c.outcome = (
        SELECT earliest.outcome FROM monitor_cohorts earliest
        WHERE earliest.model = r.model AND earliest.period = r.period AND earliest.kind = 'estimate'
        ORDER BY earliest.id
        LIMIT 1
    )
)
WHERE r.is_latest AND coalesce(s.mean_score, s.pass_rate, p.expected_bads) IS NOT NULL
