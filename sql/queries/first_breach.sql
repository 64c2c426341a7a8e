-- The first period in which each variable's status was watch or above. `variable` is NULL for model-wide alarms.
SELECT model, segment, variable, period, psi, status, alarms
FROM (
    SELECT model, segment, variable, period, psi, status, alarms,
           row_number() OVER (PARTITION BY model, segment, variable ORDER BY period) AS breach_number
    FROM (SELECT * FROM psi_history UNION ALL SELECT * FROM psi_alarms) findings
    WHERE status IN ('watch', 'warning', 'critical')
) breaches
WHERE breach_number = 1
ORDER BY period, model, segment NULLS FIRST, variable NULLS FIRST
