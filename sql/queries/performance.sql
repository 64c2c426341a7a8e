-- The performance metrics of each cohort. A cohort with the status pending has only estimates.
SELECT model, period, segment, outcome, status, "rows", bads, coverage, auc, gini, ks, gini_development, gini_expected,
       gini_status, expected_bads, calibration_status
FROM psi_performance
ORDER BY model, outcome, segment NULLS FIRST, period
