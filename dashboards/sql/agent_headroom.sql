SELECT min(toUInt32OrNull(ratelimit_remaining)) AS headroom
FROM request_log({{template "range"}})
WHERE {{template "agent"}}
