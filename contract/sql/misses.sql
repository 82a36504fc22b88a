-- The latest requests of some agents that were not found: of one operation, or of any.
SELECT method, route, path, named_operation, stated_target
FROM requests
PREWHERE refusal = 'not_found'
WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND service = {service:String}
  AND agent_id IN {agents:Array(String)} AND ({operation:String} = '' OR operation = {operation:String})
ORDER BY time DESC, identity
LIMIT {limit:UInt32}
