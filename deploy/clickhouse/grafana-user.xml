<!-- Grafana's user: it can select from the documented views and their tables, and do nothing else. -->
<clickhouse>
    <profiles>
        <grafana>
            <readonly>1</readonly>
            <max_memory_usage_for_user>800000000</max_memory_usage_for_user>
            <!-- For speed: a row's versions share a partition, and compiling takes longer than it saves. -->
            <do_not_merge_across_partitions_select_final>1</do_not_merge_across_partitions_select_final>
            <compile_expressions>0</compile_expressions>
            <compile_aggregate_expressions>0</compile_aggregate_expressions>
            <compile_sort_description>0</compile_sort_description>
            <constraints>
                <!-- The plugin sets this with each query. -->
                <max_execution_time><changeable_in_readonly/></max_execution_time>
            </constraints>
        </grafana>
    </profiles>
    <users>
        <grafana>
            <password from_env="GRAFANA_DB_PASSWORD"/>
            <profile>grafana</profile>
            <networks><ip>::/0</ip></networks>
            <grants>
                <query>GRANT SELECT ON agentvitals.agent_counts</query>
                <query>GRANT SELECT ON agentvitals.agent_lifetimes</query>
                <query>GRANT SELECT ON agentvitals.agent_numbers</query>
                <query>GRANT SELECT ON agentvitals.agent_states</query>
                <query>GRANT SELECT ON agentvitals.alert_history</query>
                <query>GRANT SELECT ON agentvitals.change_log</query>
                <query>GRANT SELECT ON agentvitals.classified_requests</query>
                <query>GRANT SELECT ON agentvitals.counts_series</query>
                <query>GRANT SELECT ON agentvitals.dry_run_series</query>
                <query>GRANT SELECT ON agentvitals.last_evaluation</query>
                <query>GRANT SELECT ON agentvitals.operation_counts</query>
                <query>GRANT SELECT ON agentvitals.request_log</query>
                <query>GRANT SELECT ON agentvitals.service_numbers</query>
                <query>GRANT SELECT ON agentvitals.silences</query>
                <query>GRANT SELECT ON agentvitals.unstored_counts</query>
                <query>GRANT SELECT ON agentvitals.alerts</query>
                <query>GRANT SELECT ON agentvitals.changes</query>
                <query>GRANT SELECT ON agentvitals.counts_10m</query>
                <query>GRANT SELECT ON agentvitals.counts_1h</query>
                <query>GRANT SELECT ON agentvitals.counts_1m</query>
                <query>GRANT SELECT ON agentvitals.evaluations</query>
                <query>GRANT SELECT ON agentvitals.lifetimes</query>
                <query>GRANT SELECT ON agentvitals.requests</query>
                <query>GRANT SELECT ON agentvitals.standings</query>
                <query>GRANT SELECT ON agentvitals.unstored_lines</query>
            </grants>
        </grafana>
    </users>
</clickhouse>
