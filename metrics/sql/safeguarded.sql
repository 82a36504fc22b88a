-- The operations that have been previewed or confirmed, from the start of the hour of `from` up to `to`.
SELECT DISTINCT service, toString(name) AS operation
FROM counts_1h FINAL
ARRAY JOIN
    operations.name AS name,
    operations.destructive_dry_runs AS previews,
    operations.tokens_issued AS issues,
    operations.confirmations AS presentations
WHERE start >= toStartOfHour({from:DateTime('UTC')}) AND start < {to:DateTime('UTC')} AND {{filter}}
  AND previews + issues + presentations > 0
