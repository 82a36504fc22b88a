SELECT
    countIf(status = 'critical') AS critical,
    countIf(status = 'warning') AS warning,
    countIf(status = 'notice') AS notice,
    countIf(status = 'too_little_data') AS too_little_data,
    countIf(status = 'healthy') AS healthy
FROM agent_numbers({{template "range"}})
WHERE {{template "agents"}} AND status != 'not_evaluated'
HAVING count() > 0
