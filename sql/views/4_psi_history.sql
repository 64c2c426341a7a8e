-- The latest revision of each model, period, segment and variable.
CREATE VIEW psi_history AS
SELECT model, period, segment, variable, psi, level, status, alarms, pooled_months, p_value, "rows", missing_rate,
       baseline_version, revision, provisional
FROM psi_results
WHERE is_latest
