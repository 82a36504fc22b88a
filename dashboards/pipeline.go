package dashboards

import (
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

// pipeline reads only Prometheus, so that it outlives an outage of ClickHouse.
func pipeline() layout {
	const job = `{job="$job"}`
	rate := func(counter string) string { return "rate(agentvitals_" + counter + job + "[$__rate_interval])" }
	gauge := func(name string) string { return "agentvitals_" + name + job }
	now := func(title, description, expression string, show look) panel {
		return panel{title: title, description: description, width: 4, query: promQLNow(expression), show: show}
	}
	chart := func(title, description, unit, expression, legend string) panel {
		return panel{
			title: title, description: description, width: 8, query: promQL(expression, legend), show: lines(unit),
		}
	}
	upOrDown := words(word{"1", "up", "green"}, word{"0", "DOWN", "red"})
	redFrom := func(unit string, limit float64) look {
		return stat().Unit(unit).Decimals(0).Thresholds(neutral().Steps(stepAt(limit, "red")))
	}
	sinceEvaluation := "time() - max(" + gauge("last_evaluation_timestamp_seconds") + ")"
	return layout{
		uid: pipelineUID, title: "Pipeline", description: "The health of agentvitals itself, from ingest to delivery.",
		since: "now-6h", page: page("Open agentvitals", "/"),
		variables: []variable{
			dashboard.NewDatasourceVariableBuilder("prometheus").Label("Prometheus").Type(prometheusType).
				Current(option(prometheusName, prometheusUID)),
			dashboard.NewQueryVariableBuilder("job").Label("Job").Datasource(prometheusRef()).
				Refresh(dashboard.VariableRefreshOnTimeRangeChanged).
				Query(dashboard.StringOrMap{String: new("label_values(agentvitals_build_info, job)")}),
		},
		rows: []row{
			rowOf(4,
				now("agentvitals", "Whether Prometheus reached every instance at its last scrape.",
					"min(up"+job+")", stat().Mappings(upOrDown)),
				now("ClickHouse", "Whether every instance reached every node of ClickHouse.",
					"min("+gauge("clickhouse_up")+")", stat().Mappings(upOrDown)),
				now("Counts behind by", "How long the oldest stored request has waited to be counted.",
					"max("+gauge("refresh_lag_seconds")+")", redFrom("s", 300)),
				now("Last evaluation",
					"How long ago the rules were last evaluated. Until the next time, no alert fires or resolves.",
					sinceEvaluation, redFrom("s", 300)),
				now("Oldest undelivered",
					"How long the oldest notification has waited. With no receivers there is no data.",
					"max("+gauge("delivery_oldest_age_seconds")+")", redFrom("s", 600)),
				now("Disk used", "Of the disk that has the least room, over all nodes of ClickHouse.",
					"max(100 - 100 * "+gauge("disk_free_bytes")+" / "+gauge("disk_size_bytes")+")", redFrom("percent",
						90))),
			rowOf(8,
				chart("Ingest rate",
					"Log entries a second. Skipped ones have no agent id; rejected ones could not be read.", "cps",
					"sum by (outcome) ("+rate("ingest_records_total")+")", "{{outcome}}"),
				chart("Rejected entries",
					"The share of log entries that could not be read. The reply to the post says why.", "percentunit",
					`sum(rate(agentvitals_ingest_records_total{job="$job",outcome="rejected"}[$__rate_interval])) / (sum(`+rate("ingest_records_total")+") > 0)", "rejected"),
				chart("Refused posts", "Posts a second that were refused whole, by error code.", "reqps",
					"sum by (error_code) ("+rate("ingest_refusals_total")+")", "{{error_code}}")),
			rowOf(8,
				chart("Insert time", "The time within which 99% of inserts were on ClickHouse's disk.", "s",
					"histogram_quantile(0.99, sum by (le, instance) ("+rate("insert_duration_seconds_bucket")+"))",
					"{{instance}}"),
				chart("Spool", "Acknowledged requests that wait on an instance's disk while ClickHouse is away.",
					"bytes",
					gauge("spool_bytes"), "{{instance}}"),
				chart("Refresh lag", "How long the oldest stored request has waited to be counted.", "s",
					"max("+gauge("refresh_lag_seconds")+")", "lag")),
			rowOf(8,
				chart("Time since the last evaluation",
					"It stays under the sum of alerts.interval and the scrape interval while all is well.", "s",
					sinceEvaluation, "age"),
				chart("Evaluation time", "How long the last evaluation took.", "s",
					gauge("last_evaluation_duration_seconds"), "{{instance}}"),
				chart("Open alerts", "Open alerts about agents and services, silenced or not.", "short",
					"sum by (severity) ("+gauge("open_alerts")+")", "{{severity}}")),
			rowOf(8,
				chart("Delivery backlog", "Messages that wait for each receiver.", "short",
					"sum by (receiver) ("+gauge("delivery_backlog")+")", "{{receiver}}"),
				chart("Delivery attempts", "Attempts a second, by receiver and outcome.", "reqps",
					"sum by (receiver, outcome) ("+rate("delivery_attempts_total")+")", "{{receiver}}: {{outcome}}"),
				chart("Free disk", "On the disk that has the least room, over all nodes of ClickHouse.", "bytes",
					"min("+gauge("disk_free_bytes")+")", "free")),
		},
	}
}
