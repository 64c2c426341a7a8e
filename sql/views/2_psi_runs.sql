-- One row for each model and month: its row count, its own alarms, its three statuses and the worst of them.
CREATE VIEW psi_runs AS
SELECT r.model, r.period, r."rows", r.alarms,
       CASE WHEN c.severity > CASE r.status
                WHEN 'stable' THEN 0 WHEN 'inconclusive' THEN 1 WHEN 'watch' THEN 2 WHEN 'warning' THEN 3
                WHEN 'critical' THEN 4 WHEN 'no_data' THEN 5 WHEN 'retired' THEN -1 ELSE 6 END
            THEN c.status ELSE r.status END AS status,
       r.undated_rows, r.baseline_version, r.revision, r.recorded_at, r.provisional,
       r.data_status, r.population_status, c.status AS performance_status, r.in_sample
FROM psi_revisions r
LEFT JOIN monitor_cohorts c ON c.id = (
    SELECT news.id FROM psi_cohort_news news
    WHERE news.model = r.model AND news.judged_in = r.period
    ORDER BY news.severity DESC, news.id
    LIMIT 1
)
WHERE r.is_latest
