-- The most frequent ways in which each agent's requests failed.
SELECT agent_id, error_category, error_code, status, count() AS requests, max(time) AS last_seen
FROM requests FINAL
PREWHERE outcome != 'succeeded'
WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND service = {service:String}
  AND ({agent_id:String} = '' OR agent_id = {agent_id:String})
GROUP BY agent_id, error_category, error_code, status
ORDER BY requests DESC, error_category, error_code, status
LIMIT {limit:UInt32} BY agent_id
SETTINGS max_bytes_before_external_group_by = 200000000 -- codes can be endless
