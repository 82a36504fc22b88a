# Alerts about agentvitals itself: while one of the critical ones fires, an agent's incident could go unannounced.
# Each installation is one Prometheus job. The first two rules expect a job name that holds "agentvitals".
groups:
  - name: agentvitals
    rules:
      - alert: AgentvitalsDown
        expr: up{job=~".*agentvitals.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          description: It is down, or it refuses the scrape's token. Prometheus's Targets page says which.

      - alert: AgentvitalsAbsent
        expr: absent(up{job=~".*agentvitals.*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus knows no instance of agentvitals.
          description: Check service discovery, and that the job's name holds "agentvitals".

      # The same as the service's own monitor_degraded, by a route that does not pass through it, and for every instance.
      - alert: AgentvitalsDegraded
        expr: agentvitals_problems > 0
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} is failing to watch: {{ $labels.cause }}."
          description: Its /v1/health says what is incomplete, and what to do.

      - alert: AgentvitalsClickHouseDown
        expr: agentvitals_clickhouse_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach ClickHouse."
          description: Requests wait in its spool, and nothing is counted or judged. Its log has the cause.

      - alert: AgentvitalsNotEvaluating
        expr: |
          count by (job) (agentvitals_build_info)
            unless (time() - max by (job) (agentvitals_last_evaluation_timestamp_seconds) < 180)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No instance of {{ $labels.job }} is evaluating the rules.
          description: No alert fires or resolves. Some instance must run without --no-evaluate; their logs have the cause.

      - alert: AgentvitalsEvaluatedTwice
        expr: sum by (job) (agentvitals_evaluating) > 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Several instances of {{ $labels.job }} take themselves for the evaluator.
          description: One is cut off from ClickHouse and has not learnt that it was replaced, or they do not share a database.

      - alert: AgentvitalsCountsBehind
        expr: max by (job) (agentvitals_refresh_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Stored requests have waited {{ $value | humanizeDuration }} to be counted.
          description: Numbers and alerts may be late. This passes after a backfill; otherwise see the log, and ClickHouse's load.

      - alert: AgentvitalsRejectingRecords
        expr: |
          sum by (job) (rate(agentvitals_ingest_records_total{outcome="rejected"}[10m]))
            / sum by (job) (rate(agentvitals_ingest_records_total{outcome!="skipped"}[10m])) > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of log entries are rejected."
          description: The numbers lack those requests. Run `agentvitals check` on the log to see the lines and the cause.

      - alert: AgentvitalsRefusingPosts
        expr: sum by (job, error_code) (rate(agentvitals_ingest_refusals_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Posts keep being refused with {{ $labels.error_code }}.
          description: Their requests are missing until the sender delivers them again. The reply says what to change.

      - alert: AgentvitalsSpoolFilling
        expr: agentvitals_spool_bytes / agentvitals_spool_limit_bytes > 0.5
        labels: {severity: critical}
        annotations:
          summary: The spool of {{ $labels.instance }} is {{ $value | humanizePercentage }} full.
          description: When it is full, posts are refused. Bring ClickHouse back, or raise --spool-size.

      - alert: AgentvitalsDeliveryStuck
        expr: agentvitals_delivery_oldest_age_seconds > 600
        labels: {severity: critical}
        annotations:
          summary: A notification has waited {{ $value | humanizeDuration }} for {{ $labels.receiver }}.
          description: "`agentvitals alerts deliveries --status pending` shows what the receiver answers."

      - alert: AgentvitalsDeliveryFailed
        expr: increase(agentvitals_delivery_messages_total{outcome="failed"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: A notification to {{ $labels.receiver }} was given up.
          description: "`agentvitals alerts deliveries --status failed` shows which, and why."

      - alert: AgentvitalsDiskLow
        expr: min by (job) (agentvitals_disk_free_bytes / agentvitals_disk_size_bytes) < 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: ClickHouse's disk has {{ $value | humanizePercentage }} free.
          description: When it is full, nothing is stored. Add space, or shorten retention.

      - alert: AgentvitalsEngineRestarted
        expr: increase(agentvitals_engine_restarts_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The embedded ClickHouse of {{ $labels.instance }} died and was started again.
          description: The log has its last output. If the kernel killed it, lower --clickhouse-memory or add memory.

      - alert: AgentvitalsReloadFailed
        expr: agentvitals_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new configuration."
          description: The old one is in force, and a restart would fail. The log names the line.
