-- The last that each receiver was told of some alerts, and of all the alerts of some incidents.
-- These columns are the same in every version of a message, so FINAL is not needed.
SELECT
    receiver, type, destination, incident, alert_id,
    max(each_sequence) AS sequence,
    argMax(each_kind, each_sequence) AS kind,
    argMax(each_severity, each_sequence) AS severity
FROM outbox
ARRAY JOIN alert_ids AS alert_id, sequences AS each_sequence, kinds AS each_kind, severities AS each_severity
WHERE created_at >= fromUnixTimestamp({since:UInt32})
  AND (alert_id IN {alerts:Array(String)} OR incident IN {incidents:Array(String)})
GROUP BY receiver, type, destination, incident, alert_id
ORDER BY sequence
