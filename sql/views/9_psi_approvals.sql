-- Each decision that changed what is monitored or how, with who approved it and why, where that was given.
CREATE VIEW psi_approvals AS
SELECT model, 'baseline' AS kind, nullif(first_period, '') AS first_period, approved_by, reason, recorded_at,
       'version ' || version AS subject
FROM monitor_baselines
WHERE amendment = 0 OR approved_by IS NOT NULL
UNION ALL
SELECT model, 'thresholds', first_period, approved_by, reason, recorded_at, nullif(variable, '')
FROM monitor_thresholds
WHERE first_period <> ''
UNION ALL
SELECT r.model, 'restatement', r.period, r.approved_by, r.reason, r.recorded_at, 'revision ' || r.revision
FROM monitor_runs r
WHERE EXISTS (
    SELECT 1 FROM monitor_runs earlier
    WHERE earlier.model = r.model AND earlier.period = r.period AND earlier.revision < r.revision
      AND earlier.measured AND NOT earlier.provisional
)
UNION ALL
SELECT model, 'retirement', "after", approved_by, reason, recorded_at, NULL
FROM monitor_changes
WHERE kind = 'retired'
