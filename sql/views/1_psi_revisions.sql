-- Every revision of every model's month. The one "as reported" is the first that measured the closed month.
CREATE VIEW psi_revisions AS
SELECT r.id AS run_id, r.model, r.period, r.revision, r."rows", r.alarms, r.status, r.undated_rows,
       b.version AS baseline_version, r.recorded_at, r.provisional, r.alarm_status,
       r.data_status, r.population_status, r.in_sample, r.reason, r.approved_by,
       NOT EXISTS (
           SELECT 1 FROM monitor_runs later
           WHERE later.model = r.model AND later.period = r.period AND later.revision > r.revision
       ) AS is_latest,
       r.revision = (
           SELECT coalesce(min(CASE WHEN other.measured AND NOT other.provisional THEN other.revision END),
                           max(other.revision))
           FROM monitor_runs other
           WHERE other.model = r.model AND other.period = r.period
       ) AS is_reported
FROM monitor_runs r
LEFT JOIN monitor_baselines b ON b.id = r.baseline_id
