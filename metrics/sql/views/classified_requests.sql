-- The requests from `from` up to, but not including, `to`, each with the names of the counts that it is in.
{{template "select_classified"}}
FROM requests FINAL
GLOBAL LEFT JOIN
(
    SELECT service, agent_id, identity, groupBitOr(mask) AS judged
    FROM counts_1m FINAL
    {{template "each_judged"}}
    WHERE start >= toStartOfMinute({from:DateTime64(6, 'UTC')}) AND start < {to:DateTime64(6, 'UTC')}
    GROUP BY service, agent_id, identity
) AS judgements USING (service, agent_id, identity)
WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')}
