-- The messages queued in a range, newest first.
SELECT * EXCEPT (body, notifications)
FROM outbox FINAL
WHERE created_at >= fromUnixTimestamp64Micro({from:Int64}) AND created_at < fromUnixTimestamp64Micro({to:Int64})
  AND status IN {statuses:Array(String)}
  AND ({receiver:String} = '' OR receiver = {receiver:String})
  AND ({service:String} = '' OR has(services, {service:String}))
  AND ({alert:String} = '' OR has(alert_ids, {alert:String}))
  AND ({before:UInt64} = 0 OR position < {before:UInt64})
ORDER BY position DESC
LIMIT {limit:UInt32}
