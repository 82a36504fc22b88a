package dashboards

import (
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"

	"github.com/agentvitals/agentvitals/metrics"
)

func agent() layout {
	its := thisAgent()
	return layout{
		uid: agentUID, title: "Agent",
		description: "One agent's dry runs, tokens and retries, and the requests behind them.",
		since:       "now-24h", page: its.page(), variables: append(filters(false), only()),
		annotations: []annotation{
			dashboard.NewAnnotationQueryBuilder().Name("Alerts").Enable(true).IconColor("red").
				Datasource(clickHouseRef()).Target(rows(sql("agent_annotations", nil)).target),
		},
		rows: []row{
			rowOf(4, panel{
				title: "Now", width: 16, query: rows(sql("agent_standing", nil)), show: stats(),
				description: "How the last evaluation judged the agent. The band is the healthy dry-run share of " +
					"its phase.",
				columns: []column{
					status("status", "Status"), text("flags", "Flags"), text("current_phase", "Phase"),
					text("band", "Band"),
				},
			}, freshness()),
			rowOf(5, openAlerts()),
			rowOf(4, panel{
				title: "In this range", width: 16, query: rows(sql("agent_numbers", nil)), show: stats(),
				columns: threeNumbers(its),
				description: "Dry runs over writes (or what dry_run_basis chooses), tokens consumed over tokens " +
					"issued, retries over requests, and failed confirmations over all. A dash is a share of nothing.",
			}, totals("Traffic",
				8, "Writes include dry runs. Destructive writes count if they were real and were not refused.",
				its.count(metrics.Requests), its.count(metrics.Writes), its.count(metrics.DestructiveApplied))),
			rowOf(9, dryRuns()),
			rowOf(4,
				totals("Tokens, from issued to consumed", 10,
					"Step 1 issues a token and step 2 presents it. Misused ones succeeded though foreign or spent.",
					its.count(metrics.TokensIssued), its.count(metrics.Confirmations),
					its.count(metrics.TokensConsumed), its.count(metrics.TokensMisused).from(1, "red")),
				totals("Why confirmations failed", 14,
					"Each failed confirmation has one reason. Interrupted ones met a 429, a 5xx or no answer.",
					failureReasons(its.count)...)),
			rowOf(8,
				overTime("Tokens", bars(), "Tokens consumed, in front of those issued.",
					charted(metrics.TokensIssued).in("light-blue"), charted(metrics.TokensConsumed).in("dark-blue")),
				overTime("Failed confirmations", stackedBars(), "Failed confirmations in each step, by reason.",
					failureReasons(charted)...)),
			rowOf(4, totals("Retry safety", 24, "Unsafe retries may have applied a write twice, futile ones follow "+
				"a failure for good, and early ones ignore Retry-After. Duplicate writes succeeded twice.",
				its.count(metrics.Retries), its.count(metrics.UnsafeRetries).
					from(1, "orange"), its.count(metrics.FutileRetries),
				its.count(metrics.EarlyRetries), its.count(metrics.DuplicateWrites))),
			rowOf(8,
				overTime("Retries by kind", stackedBars(), "Protected retries repeat an idempotency key or were "+
					"replayed. Declared ones carry the client's count. Inferred ones repeat a call that had just "+
					"failed.",
					charted(metrics.ProtectedRetries).in("blue"), charted(metrics.DeclaredRetries).in("purple"),
					charted(metrics.InferredRetries).in("orange")),
				overTime("Requests and errors", bars(), "Errors, in front of all requests. 4xx includes 429.",
					charted(metrics.Requests).in("light-blue"), charted(metrics.ClientErrors).in("yellow"),
					charted(metrics.RateLimited).in("orange"), charted(metrics.ServerErrors).in("red"))),
			agentContract(),
			rowOf(9, panel{
				title: "Top operations", width: 12, query: rows(sql("agent_operations", nil)), show: table(),
				description: "The 20 operations that it asked for most. Requests are kept for less long than " +
					"counts, 37 days by default.",
				columns: []column{
					text("operation", "Operation").wide(300), count("requests", "Requests"),
					count("writes", "Writes"), count("failed", "Failed"), millis("p95_ms", "95% within"),
				},
			}, panel{
				title: "Top errors", width: 12, query: rows(sql("agent_errors", nil)), show: table(),
				description: "The 20 most frequent ways in which its requests failed. Status 0 is no response.",
				empty:       "No failed request is stored for this range",
				columns: []column{
					text("http_status", "Status"), text("error_code", "Error code").wide(180),
					text("error_category", "Category"),
					count("requests", "Requests"), moment("last_seen", "Last seen"),
				},
			}),
			rowOf(12, panel{
				title: "Recent requests", width: 24, query: rows(sql("agent_requests", nil)), show: table(),
				description: `The newest 100 in the range, of those in the count that "Requests counted as" chooses.`,
				empty:       "No such request is stored for this range",
				columns: []column{
					moment("time", "Time"), text("operation", "Operation").wide(220),
					text("target", "Target").wide(260),
					text("http_status", "Status"),
					text("error_code", "Error code"), text("classes", "Counted as").wide(360),
					millis("took_ms", "Took"),
					text("principal", "Principal"), text("request_id", "Request id"), text("trace_id", "Trace id"),
				},
			}),
			rowOf(5, gaps()),
		},
	}
}

func dryRuns() panel {
	edge := func(name, title string) column {
		return plain(name, title).in("blue").with("custom.lineStyle",
			map[string]any{"fill": "dash", "dash": []int{10, 10}}).with("custom.showPoints", "never")
	}
	const bottom = "Band, bottom"
	return panel{
		title: "Dry-run share against its band", width: 24, query: series(sql("agent_dry_runs", nil)),
		show: lines("percentunit").Max(1),
		description: "The line is the share over the 24 hours up to each step; the dots are each step's own, and " +
			"scatter where writes are few. The band is that of the agent's present phase: an earlier one had another.",
		columns: []column{
			plain("in_step", "In the step").in("gray").with("custom.drawStyle", "points"),
			plain("over_day", "Over 24 hours").in("purple").with("custom.lineWidth", 3),
			edge("band_top", "Band, top").with("custom.fillBelowTo", bottom).with("custom.fillOpacity", 12),
			edge("band_bottom", bottom),
		},
	}
}

func failureReasons(as func(metrics.Count) column) (columns []column) {
	for _, reason := range metrics.FailureReasons() {
		columns = append(columns, as(reason))
	}
	return columns
}

// totals shows some of the agent's counts over the range.
func totals(title string, width uint32, description string, counts ...column) panel {
	return panel{
		title: title, width: width, description: description, query: rows(sql("agent_counts", names(counts))),
		show: stats(), columns: counts,
	}
}

// overTime charts some of the agent's counts. Those that are not visible are left blank.
func overTime(title string, show *timeseries.PanelBuilder, description string, counts ...column) panel {
	return panel{
		title: title, width: 12, description: description, show: show, columns: counts,
		query: series(sql("agent_series", names(counts))), empty: "No requests, or not visible in this service's log",
	}
}
