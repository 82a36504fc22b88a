-- The log lines of each service and hour that were not stored.
SELECT
    service, toStartOfHour(lines.hour) AS hour,
    sum(skipped) AS skipped, sum(skipped_writes) AS skipped_writes, sum(rejected) AS rejected
FROM unstored_lines AS lines FINAL
GROUP BY service, hour
