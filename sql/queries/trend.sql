-- Each variable's PSI by period. `change` is NULL in a baseline version's first period: versions are not comparable.
SELECT model, segment, variable, period, psi,
       psi - lag(psi) OVER (PARTITION BY model, segment, variable, baseline_version ORDER BY period) AS change,
       status, baseline_version, provisional
FROM psi_history
ORDER BY model, segment NULLS FIRST, variable, period
