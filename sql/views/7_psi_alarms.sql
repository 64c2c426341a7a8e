-- The alarms that belong to no variable, such as volume, and each outcome's status under its name.
CREATE VIEW psi_alarms AS
SELECT model, period, segment, variable, psi, level, status, alarms, pooled_months, p_value, "rows", missing_rate,
       baseline_version, revision, provisional
FROM psi_alarm_revisions
WHERE is_latest
