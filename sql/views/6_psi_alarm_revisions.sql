-- A model's own alarms and its outcomes' statuses, in the columns of psi_history, so that they can be read as one.
CREATE VIEW psi_alarm_revisions AS
SELECT model, period, CAST(NULL AS TEXT) AS segment, CAST(NULL AS TEXT) AS variable,
       CAST(NULL AS DOUBLE PRECISION) AS psi, CAST(NULL AS TEXT) AS level, alarm_status AS status, alarms,
       CAST(NULL AS INTEGER) AS pooled_months, CAST(NULL AS DOUBLE PRECISION) AS p_value, "rows",
       CAST(NULL AS DOUBLE PRECISION) AS missing_rate, baseline_version, revision, provisional, is_latest, is_reported
FROM psi_revisions
WHERE alarm_status IS NOT NULL
UNION ALL
SELECT r.model, r.period, p.segment, c.outcome, NULL, NULL, p.status, p.alarms, NULL, NULL, p."rows", NULL,
       r.baseline_version, r.revision, r.provisional, r.is_latest, r.is_reported
FROM psi_revisions r
JOIN psi_cohort_news c ON c.model = r.model AND c.judged_in = r.period AND c.status <> 'pending'
JOIN monitor_performance p ON p.cohort_id = c.id
WHERE (p.segment IS NULL AND c.is_due) OR p.status IN ('watch', 'warning', 'critical')
