-- Each acknowledgement of an alert, and its current state.
SELECT model, period, variable, segment, owner, note, CAST(due AS TEXT) AS due, accept_until, approved_by, state
FROM psi_actions
ORDER BY model, period, recorded_at
