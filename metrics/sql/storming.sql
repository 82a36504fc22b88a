-- The agents with more than `retries` retries in the last look-back.
SELECT service, agent_id
FROM counts_1h FINAL
WHERE start >= now() - intDiv({look_back:UInt64}, 1000) AND retries > 0
GROUP BY service, agent_id
HAVING sum(retries) > {retries:UInt64}
