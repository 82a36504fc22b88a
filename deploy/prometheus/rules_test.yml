# promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a healthy pair of instances raises nothing, nor does a short lapse
    interval: 1m
    input_series:
      - {series: 'up{job="agentvitals", instance="a"}', values: 1x27 0 0 1}
      - {series: 'up{job="node", instance="c"}', values: 0x30}
      - {series: 'agentvitals_build_info{job="agentvitals", instance="a"}', values: 1x30}
      - {series: 'agentvitals_build_info{job="agentvitals", instance="b"}', values: 1x30}
      - {series: 'agentvitals_last_evaluation_timestamp_seconds{job="agentvitals", instance="a"}', values: 0+60x30}
      - {series: 'agentvitals_clickhouse_up{job="agentvitals", instance="a"}', values: 1x27 0 0 1}
      - {series: 'agentvitals_problems{job="agentvitals", instance="a", cause="disk_low", severity="warning"}', values: 0x28 1 0}
      - {series: 'agentvitals_evaluating{job="agentvitals", instance="a"}', values: 1x28 1 0}
      - {series: 'agentvitals_evaluating{job="agentvitals", instance="b"}', values: 0x28 1 1}
      - {series: 'agentvitals_refresh_lag_seconds{job="agentvitals", instance="a"}', values: 2x30}
      - {series: 'agentvitals_ingest_records_total{job="agentvitals", instance="a", outcome="accepted"}', values: 0+1000x30}
      - {series: 'agentvitals_ingest_records_total{job="agentvitals", instance="a", outcome="rejected"}', values: 0+5x30}
      - {series: 'agentvitals_ingest_refusals_total{job="agentvitals", instance="a", error_code="overloaded"}', values: 0x25 3x4}
      - {series: 'agentvitals_spool_bytes{job="agentvitals", instance="a"}', values: 100x30}
      - {series: 'agentvitals_spool_limit_bytes{job="agentvitals", instance="a"}', values: 1000x30}
      - {series: 'agentvitals_delivery_oldest_age_seconds{job="agentvitals", instance="a", receiver="chat"}', values: 40x30}
      - {series: 'agentvitals_delivery_messages_total{job="agentvitals", instance="a", receiver="chat", outcome="delivered"}', values: 0+1x30}
      - {series: 'agentvitals_delivery_messages_total{job="agentvitals", instance="a", receiver="chat", outcome="failed"}', values: 2x30}
      - {series: 'agentvitals_disk_free_bytes{job="agentvitals", instance="a"}', values: 20x30}
      - {series: 'agentvitals_disk_size_bytes{job="agentvitals", instance="a"}', values: 100x30}
      - {series: 'agentvitals_engine_restarts_total{job="agentvitals", instance="a"}', values: 1x30}
      - {series: 'agentvitals_config_last_reload_successful{job="agentvitals", instance="a"}', values: 1x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 30m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="agentvitals", instance="b"}', values: 0x30}
      - {series: 'agentvitals_clickhouse_up{job="agentvitals", instance="a"}', values: 0x30}
      - {series: 'agentvitals_evaluating{job="agentvitals", instance="a"}', values: 1x30}
      - {series: 'agentvitals_evaluating{job="agentvitals", instance="c"}', values: 1x30}
      - {series: 'agentvitals_refresh_lag_seconds{job="agentvitals", instance="a"}', values: 0+60x30}
      - {series: 'agentvitals_ingest_records_total{job="agentvitals", instance="a", outcome="accepted"}', values: 0+95x30}
      - {series: 'agentvitals_ingest_records_total{job="agentvitals", instance="a", outcome="rejected"}', values: 0+5x30}
      - {series: 'agentvitals_ingest_records_total{job="agentvitals", instance="a", outcome="skipped"}', values: 0+9000x30}
      - {series: 'agentvitals_ingest_refusals_total{job="agentvitals", instance="a", error_code="overloaded"}', values: 0+1x30}
      - {series: 'agentvitals_spool_bytes{job="agentvitals", instance="a"}', values: 600x30}
      - {series: 'agentvitals_spool_limit_bytes{job="agentvitals", instance="a"}', values: 1000x30}
      - {series: 'agentvitals_delivery_oldest_age_seconds{job="agentvitals", instance="a", receiver="chat"}', values: 0+60x30}
      - {series: 'agentvitals_delivery_messages_total{job="agentvitals", instance="a", receiver="chat", outcome="failed"}', values: 0x20 1x9}
      - {series: 'agentvitals_disk_free_bytes{job="agentvitals", instance="a"}', values: 5x30}
      - {series: 'agentvitals_disk_size_bytes{job="agentvitals", instance="a"}', values: 100x30}
      - {series: 'agentvitals_engine_restarts_total{job="agentvitals", instance="a"}', values: 0x20 1x9}
      - {series: 'agentvitals_config_last_reload_successful{job="agentvitals", instance="a"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="AgentvitalsDown", severity="critical"}', value: 1}
          - {labels: '{alertname="AgentvitalsClickHouseDown", severity="critical"}', value: 1}
          - {labels: '{alertname="AgentvitalsEvaluatedTwice", severity="warning"}', value: 1}
          - {labels: '{alertname="AgentvitalsCountsBehind", severity="warning"}', value: 1}
          - {labels: '{alertname="AgentvitalsRejectingRecords", severity="warning"}', value: 1}
          - {labels: '{alertname="AgentvitalsRefusingPosts", severity="warning"}', value: 1}
          - {labels: '{alertname="AgentvitalsSpoolFilling", severity="critical"}', value: 1}
          - {labels: '{alertname="AgentvitalsDeliveryStuck", severity="critical"}', value: 1}
          - {labels: '{alertname="AgentvitalsDeliveryFailed", severity="critical"}', value: 1}
          - {labels: '{alertname="AgentvitalsDiskLow", severity="warning"}', value: 1}
          - {labels: '{alertname="AgentvitalsEngineRestarted", severity="warning"}', value: 1}
          - {labels: '{alertname="AgentvitalsReloadFailed", severity="warning"}', value: 1}
    alert_rule_test:
      - alertname: AgentvitalsRejectingRecords
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: agentvitals, severity: warning}
            exp_annotations:
              summary: 5% of log entries are rejected.
              description: The numbers lack those requests. Run `agentvitals check` on the log to see the lines and the cause.

  - name: evaluation that has stopped or never began, and a job that is gone
    interval: 1m
    input_series:
      - {series: 'agentvitals_build_info{job="stopped", instance="a"}', values: 1x30}
      - {series: 'agentvitals_last_evaluation_timestamp_seconds{job="stopped", instance="a"}', values: 0+60x10 600x19}
      - {series: 'agentvitals_build_info{job="never", instance="b"}', values: 1x30}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AgentvitalsNotEvaluating"})
        eval_time: 15m
        exp_samples:
          - {labels: '{job="never"}', value: 1}
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="AgentvitalsNotEvaluating", job="never"}', value: 1}
          - {labels: '{alertname="AgentvitalsNotEvaluating", job="stopped"}', value: 1}
          - {labels: '{alertname="AgentvitalsAbsent"}', value: 1}

  - name: a problem alerts at its own severity
    interval: 1m
    input_series:
      - {series: 'agentvitals_problems{job="agentvitals", instance="a", cause="disk_low", severity="critical"}', values: 1x3}
      - {series: 'agentvitals_problems{job="agentvitals", instance="a", cause="disk_low", severity="warning"}', values: 0x3}
    promql_expr_test:
      - expr: 'count by (alertname, cause, severity) (ALERTS{alertstate="firing"})'
        eval_time: 2m
        exp_samples: [{labels: '{alertname="AgentvitalsDegraded", cause="disk_low", severity="critical"}', value: 1}]
