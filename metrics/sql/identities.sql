-- The identities of the requests that were judged to be in one count.
SELECT identity
FROM counts_1m FINAL
{{template "each_judged"}}
WHERE start >= {from:DateTime('UTC')} AND start < {to:DateTime('UTC')} AND {{filter}}
  AND {{.}} > 0 AND bitAnd(mask, {{.Bit}}) != 0
