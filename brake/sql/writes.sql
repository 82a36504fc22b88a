-- The real writes of the agents and principals in `marked`, in time order, as a verdict would have seen them.
SELECT
    time,
    service,
    agent_id,
    principal,
    if(is_destructive, operation, '') AS destructive_operation,
    is_destructive,
    cityHash64(resource, operation) AS target_hash,
    query,
    idempotency_key,
    is_confirmation,
    toBool(retry_count > 0) AS declared_retry
FROM requests FINAL
WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')}
  AND is_real_write AND logs_dry_run
  AND ((service, agent_id) GLOBAL IN marked OR (service, principal) GLOBAL IN marked)
ORDER BY moment, identity
