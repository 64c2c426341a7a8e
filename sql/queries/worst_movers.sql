-- The 20 largest increases in PSI between each model's latest period and the previous stored period.
SELECT model, segment, variable, period, previous_psi, psi, psi - previous_psi AS change, status
FROM (
    SELECT model, segment, variable, period, psi, status,
           lag(psi) OVER (PARTITION BY model, segment, variable, baseline_version ORDER BY period) AS previous_psi,
           max(period) OVER (PARTITION BY model) AS latest_period
    FROM psi_history
) moves
WHERE period = latest_period AND psi > previous_psi
ORDER BY change DESC, model, segment NULLS FIRST, variable
LIMIT 20
