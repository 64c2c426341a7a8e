-- Each bin's development and actual row counts, and its contribution to the PSI.
SELECT model, period, segment, variable, bin_number, label, expected_count, actual_count, expected_share, actual_share,
       contribution
FROM psi_bins
ORDER BY model, period, segment NULLS FIRST, variable, bin_number
