-- Baselines, thresholds, restatements and retirements, with who approved them and why.
SELECT model, kind, subject, first_period, approved_by, reason, CAST(recorded_at AS TEXT) AS recorded_at
FROM psi_approvals approvals
ORDER BY model, approvals.recorded_at
