-- The first day on which each service's log could hold each field.
SELECT service, minMap(fields_held) AS held FROM lifetimes GROUP BY service
