-- Writes a row of zeros for each minute of the agents in `marked` that has counts, but no requests any more.
INSERT INTO counts_1m (service, agent_id, start, version, edition)
SELECT service, agent_id, start, {version:DateTime64(6, 'UTC')}, {{edition}}
FROM counts_1m FINAL
WHERE start >= {from:DateTime('UTC')} AND start < {to:DateTime('UTC')} AND (service, agent_id) IN marked
  AND requests > 0 AND NOT {{template "lacks_its_past"}}
  AND (service, agent_id, start) NOT IN
(
    SELECT service, agent_id, toStartOfMinute(time)
    FROM requests
    WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND (service, agent_id) IN marked
)
