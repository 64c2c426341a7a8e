-- Every figure of every revision, with the thresholds that judged it.
CREATE VIEW psi_results AS
SELECT r.model, r.period, s.segment, s.variable, s.psi, s.level, s.status, s.alarms, s.pooled_months, s.p_value,
       s."rows", s.missing_rate, r.baseline_version, r.revision, r.is_latest, r.is_reported,
       s.kl_actual, s.kl_expected, s.psi_present, s.psi_previous, s.psi_first, s.pooled_psi, s.pooled_p_value,
       s.test, s.alpha, s.noise_floor, s.watch, s.warning, s.critical, s.smoothing, s.epsilon, s.rests_on_smoothing,
       s.error, r.provisional
FROM psi_revisions r
JOIN monitor_results s ON s.run_id = r.run_id
