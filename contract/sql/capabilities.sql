-- When each agent first read the API's capabilities, from `since` on. The route may follow a prefix such as /v1.
SELECT agent_id, min(time) AS first_read
FROM requests
PREWHERE endsWith(route, {route:String}) OR named_operation = {route:String}
WHERE time >= {since:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND service = {service:String}
  AND ({agent_id:String} = '' OR agent_id = {agent_id:String}) AND succeeded
GROUP BY agent_id
