<clickhouse>
    <logger>
        <level>warning</level>
        <console>true</console>
        <log remove="remove"/>
        <errorlog remove="remove"/>
    </logger>

    <!-- The system logs would outgrow the data, and query_log would keep the text of every query. -->
    <aggregated_zookeeper_log remove="remove"/>
    <asynchronous_insert_log remove="remove"/>
    <asynchronous_metric_log remove="remove"/>
    <azure_queue_log remove="remove"/>
    <background_schedule_pool_log remove="remove"/>
    <backup_log remove="remove"/>
    <blob_storage_log remove="remove"/>
    <crash_log remove="remove"/>
    <delta_lake_metadata_log remove="remove"/>
    <error_log remove="remove"/>
    <histogram_metric_log remove="remove"/>
    <iceberg_metadata_log remove="remove"/>
    <instrumentation_trace_log remove="remove"/>
    <metric_log remove="remove"/>
    <opentelemetry_span_log remove="remove"/>
    <part_log remove="remove"/>
    <predicate_statistics_log remove="remove"/>
    <processors_profile_log remove="remove"/>
    <query_log remove="remove"/>
    <query_metric_log remove="remove"/>
    <query_thread_log remove="remove"/>
    <query_views_log remove="remove"/>
    <s3queue_log remove="remove"/>
    <session_log remove="remove"/>
    <text_log remove="remove"/>
    <trace_log remove="remove"/>
    <transposed_metric_log remove="remove"/>
    <zookeeper_connection_log remove="remove"/>
    <zookeeper_log remove="remove"/>

    <merge_tree>
        <!-- Inserts stop while there is still room to merge and to change the schema. -->
        <min_free_disk_bytes_to_perform_insert>67108864</min_free_disk_bytes_to_perform_insert>
        <!-- Every insert is synced, so parts that were merged away need not linger. -->
        <old_parts_lifetime>30</old_parts_lifetime>
        <!-- Or writing a wide part would set aside 2 MiB for each of its hundred columns. -->
        <min_columns_to_activate_adaptive_write_buffer>20</min_columns_to_activate_adaptive_write_buffer>
    </merge_tree>
</clickhouse>
