-- What each receiver has been told of some alerts, and of all the alerts of some incidents.
-- fileTable.history is the same for messages that are not in ClickHouse.
WITH
    status IN ('pending', 'delivered', 'noted') AND id NOT IN {withdrawn:Array(String)} AS arrives,
    arrives OR maybe_received AS may_arrive
SELECT
    receiver, type, destination, incident, alert_id,
    max(each_sequence) AS queued,
    maxIf(each_sequence, arrives) AS certain,
    maxIf(each_sequence, may_arrive) AS sequence,
    argMaxIf(each_kind, each_sequence, may_arrive) AS kind,
    argMaxIf(each_severity, each_sequence, may_arrive) AS severity
FROM outbox FINAL
ARRAY JOIN alert_ids AS alert_id, sequences AS each_sequence, kinds AS each_kind, severities AS each_severity
WHERE created_at >= fromUnixTimestamp64Micro({since:Int64})
  AND (alert_id IN {alerts:Array(String)} OR incident IN {incidents:Array(String)})
GROUP BY receiver, type, destination, incident, alert_id
