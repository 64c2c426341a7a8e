-- Each bin of the latest revision. A variable's contributions add up to its PSI.
CREATE VIEW psi_bins AS
SELECT r.model, r.period, nullif(e.segment, '') AS segment, t.variable, e.bin_number, e.label, e.expected_count,
       b.actual::bigint AS actual_count, e.expected_count::float8 / e.expected_rows AS expected_share,
       b.actual::float8 / (p.population ->> 1)::bigint AS actual_share, b.contribution::float8 AS contribution,
       r.baseline_version, r.revision, r.provisional
FROM psi_revisions r
JOIN monitor_runs m ON m.id = r.run_id
JOIN monitor_tallies t ON t.run_id = m.id AND t.role = 'bins'
CROSS JOIN ROWS FROM (
    json_array_elements(m.populations::json), json_array_elements(t.counts::json),
    json_array_elements(t.contributions::json)
) p (population, counts, contributions)
CROSS JOIN ROWS FROM (json_array_elements_text(p.counts), json_array_elements_text(p.contributions))
    WITH ORDINALITY b (actual, contribution, bin_number)
JOIN monitor_baseline_bins e
    ON e.baseline_id = m.baseline_id AND e.variable = t.variable AND e.segment = coalesce(p.population ->> 0, '')
    AND e.bin_number = b.bin_number
WHERE r.is_latest AND b.contribution IS NOT NULL
