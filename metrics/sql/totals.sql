-- The counts over a range, added up by the columns that are given.
SELECT {{.}}, {{sums}} AS counts
FROM {{template "range_rows"}}
WHERE {{filter}}
GROUP BY {{.}}
