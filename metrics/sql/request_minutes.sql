-- The newest minutes that hold a request of one count. Each holds at least one, so `limit` of them are enough.
WITH matching AS
(
    SELECT service, agent_id, start, {{.Only}} AS matching
    FROM counts_1m FINAL
    WHERE start >= {from:DateTime('UTC')} AND start < {to:DateTime('UTC')} AND matching > 0 AND {{filter}}
)
{{- if .PerAgent}}
SELECT service, agent_id, start, matching
FROM matching
GLOBAL INNER JOIN asked USING (service, agent_id)
WHERE (service, agent_id) GLOBAL IN (SELECT service, agent_id FROM asked) AND start >= since AND start < until
ORDER BY start DESC
LIMIT {limit:UInt32} BY service, agent_id
{{- else}}
-- The cursor's own minute comes on top, since its requests may all be on earlier pages.
SELECT * FROM
(
    SELECT * FROM matching WHERE start >= toStartOfMinute({before_time:DateTime64(6, 'UTC')})
    UNION ALL
    SELECT * FROM matching WHERE start < toStartOfMinute({before_time:DateTime64(6, 'UTC')})
    ORDER BY start DESC LIMIT {limit:UInt32} WITH TIES
)
ORDER BY start DESC
{{- end}}
