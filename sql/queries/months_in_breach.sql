-- The number of periods in which each variable's status was watch or above. `variable` is NULL for model-wide alarms.
SELECT model, segment, variable, count(*) AS months_in_breach, min(period) AS first_period, max(period) AS last_period,
       max(psi) AS worst_psi
FROM (SELECT * FROM psi_history UNION ALL SELECT * FROM psi_alarms) findings
WHERE status IN ('watch', 'warning', 'critical')
GROUP BY model, segment, variable
ORDER BY months_in_breach DESC, model, segment NULLS FIRST, variable NULLS FIRST
