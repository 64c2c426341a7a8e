-- The mean score, pass rate and expected bad rate of each period.
SELECT model, segment, period, mean_score, pass_rate, expected_bad_rate
FROM psi_scores
ORDER BY model, segment NULLS FIRST, period
