-- Each bin of the latest revision. A variable's contributions add up to its PSI.
CREATE VIEW psi_bins AS
SELECT model, period, segment, variable, bin_number, label, expected_count, actual_count,
       CAST(expected_count AS REAL) / expected_rows AS expected_share,
       CAST(actual_count AS REAL) / actual_rows AS actual_share, contribution, baseline_version, revision, provisional
FROM (
    SELECT r.model, r.period, nullif(e.segment, '') AS segment, t.variable, e.bin_number, e.label, e.expected_count,
           e.expected_rows, json_extract(p.value, '$[1]') AS actual_rows,
           json_extract(t.counts, printf('$[%d][%d]', p.key, e.bin_number - 1)) AS actual_count,
           json_extract(t.contributions, printf('$[%d][%d]', p.key, e.bin_number - 1)) AS contribution,
           r.baseline_version, r.revision, r.provisional
    FROM psi_revisions r
    CROSS JOIN monitor_runs m ON m.id = r.run_id
    CROSS JOIN monitor_tallies t ON t.run_id = m.id AND t.role = 'bins'
    CROSS JOIN json_each(m.populations) p
    CROSS JOIN monitor_baseline_bins e
        ON e.baseline_id = m.baseline_id AND e.variable = t.variable
        AND e.segment = coalesce(json_extract(p.value, '$[0]'), '')
    WHERE r.is_latest
)
WHERE contribution IS NOT NULL
