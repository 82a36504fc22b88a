-- The requests that `wanted` lists, newest first.
{{template "select_classified"}}
FROM requests FINAL
GLOBAL LEFT JOIN
(
    SELECT identity, groupBitOr(mask) AS judged
    FROM counts_1m FINAL
    {{template "each_judged"}}
    WHERE {{template "wanted_minutes"}}
      AND identity GLOBAL IN (SELECT identity FROM wanted)
    GROUP BY identity
) AS judgements USING (identity)
WHERE {{template "wanted_requests"}}
  AND identity GLOBAL IN (SELECT identity FROM wanted)
ORDER BY time DESC, identity DESC
