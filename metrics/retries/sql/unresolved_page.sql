{{template "unresolved.sql" .}}
SELECT service, agent_id, micros, identity, call, step, resource, trace
FROM unresolved
WHERE (micros, identity) < ({before_micros:Int64}, {before_identity:UInt64})
ORDER BY micros DESC, identity DESC
LIMIT {limit:UInt32}
