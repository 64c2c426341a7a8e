-- Each response to an alert, and where it stands today. An open action comes before its exception.
CREATE VIEW psi_actions AS
SELECT model, period, variable, segment, owner, note, due, accepted_until AS accept_until, approved_by,
       CASE WHEN due IS NOT NULL AND NOT is_closed THEN CASE WHEN due < CURRENT_DATE THEN 'overdue' ELSE 'open' END
            WHEN lapsed THEN 'lapsed'
            WHEN accepted_until < latest_period THEN 'expired'
            WHEN accepted_until IS NOT NULL THEN 'in_force'
            WHEN is_closed THEN 'closed'
            ELSE 'noted' END AS state,
       recorded_at
FROM (
    SELECT a.*, (SELECT max(r.period) FROM monitor_runs r WHERE r.model = a.model AND r.measured) AS latest_period,
           EXISTS (
               SELECT 1 FROM monitor_acknowledgements later
               WHERE later.model = a.model AND later.closes AND later.id >= a.id AND later.period >= a.period
                 AND coalesce(later.variable, '') = coalesce(a.variable, '')
                 AND coalesce(later.segment, '') = coalesce(a.segment, '')
           ) AS is_closed
    FROM monitor_acknowledgements a
) responses
