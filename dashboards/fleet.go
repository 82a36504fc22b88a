package dashboards

import (
	"slices"
	"strings"

	"github.com/agentvitals/agentvitals/metrics"
)

func fleet() layout {
	return layout{
		uid: fleetUID, title: "Fleet", description: "Which agents are heading for an incident, worst first.",
		since: "now-24h", page: page("Open agentvitals", "/"), variables: filters(true), takesAll: true,
		rows: []row{
			rowOf(4, panel{
				title: "Agents", width: 16, query: rows(sql("statuses", nil)), show: stats(),
				description: "The agents that made a request in the range, by their status at the last evaluation.",
				columns: []column{
					count("critical", "Critical").from(1, "red"), count("warning", "Warning").from(1, "orange"),
					count("notice", "Notice").from(1, "blue"), count("too_little_data", "Too little data"),
					count("healthy", "Healthy").from(1, "green"),
				},
			}, freshness()),
			rowOf(8, openAlerts()),
			rowOf(14, panel{
				title: "Agents, worst first", width: 24, query: rows(sql("agents", nil)), show: table(),
				description: "The first 1,000 agents that made a request in the range. Status, flags, phase and " +
					"band are as of the last evaluation; the numbers cover the range, and each leads to its " +
					"requests. If the service's own 5xx or 429 share is high, retries may not be the agent's fault.",
				empty: "No agent made a request in this range",
				columns: slices.Concat(agentColumns(), []column{
					status("status", "Status").coloured(), text("flags", "Flags").wide(200),
					text("current_phase", "Phase"), text("band", "Band"),
				}, threeNumbers(thisRow()), []column{
					thisRow().count(metrics.Requests), thisRow().count(metrics.Writes),
					share("service_server_error_share", "Service's 5xx"),
					share("service_rate_limited_share", "Service's 429"),
				}),
			}),
			rowOf(8, panel{
				title: "Requests", width: 8, query: series(sql("service_counts", metrics.Requests)),
				show:        stackedBars().DisplayName(serviceLabel),
				description: "The chosen agents' requests in each step, by service.",
			}, panel{
				title: "Answered with 5xx", width: 8, query: series(sql("service_shares", metrics.ServerErrors)),
				show:        lines("percentunit").DisplayName(serviceLabel),
				description: "The share of all agents' requests that each service answered with a server error.",
			}, panel{
				title: "Answered with 429", width: 8, query: series(sql("service_shares", metrics.RateLimited)),
				show:        lines("percentunit").DisplayName(serviceLabel),
				description: "The share of all agents' requests that each service refused for its rate limit.",
			}),
			fleetContract(),
			troubledOperations(),
			rowOf(6, gaps()),
		},
	}
}

// serviceLabel names a series for its service.
const serviceLabel = "${__field.labels.service}"

func agentColumns() []column {
	return []column{
		key("agent_id", "Agent").wide(180).to(thisRow().dashboard(), thisRow().page()),
		key("service", "Service").wide(120),
	}
}

// A namedShare is a ratio among the columns of agent_numbers.
type namedShare struct {
	Name, title string
	metrics.Ratio
}

func shares() []namedShare {
	return []namedShare{
		{"dry_run_share", "Dry-run share", metrics.BasisWrites.DryRunShare()},
		{"token_consumption", "Token consumption", metrics.TokenConsumption},
		{"retry_share", "Retry share", metrics.RetryShare},
		{"confirmation_failure_share", "Failed confirmations", metrics.ConfirmationFailureShare},
	}
}

func threeNumbers(of subject) (columns []column) {
	for _, s := range shares() {
		columns = append(columns, share(s.Name, s.title).to(of.requests(s.Part)))
	}
	return columns
}

func freshness() panel {
	return panel{
		title: "Freshness", width: 8, query: rows(sql("freshness", nil)), show: stats(),
		description: "How long ago the service's newest counted request was made, and the rules were last " +
			"evaluated, to within a minute. If either is old, so is all that this dashboard shows: see the Pipeline " +
			"dashboard.",
		columns: []column{
			plain("newest_request", "Newest request").with("unit", "s").with("decimals", 0).from(30*60, "orange"),
			plain("last_evaluation", "Last evaluation").with("unit", "s").with("decimals", 0).from(5*60, "red"),
		},
	}
}

func openAlerts() panel {
	return panel{
		title: "Open alerts", width: 24, query: rows(sql("open_alerts", nil)), show: table(),
		description: "The alerts that are open now, whatever the range, each at its worst. One with no agent is " +
			"about a principal or the whole service. Evidence leads to the requests behind it.",
		empty: "No open alerts as of the last evaluation",
		columns: slices.Concat([]column{status("severity", "Severity").coloured(), text("rule", "Rule").wide(170)},
			agentColumns(), []column{
				key("principal", "Principal"), text("summary", "Summary").wide(500),
				key("only", "Evidence").wide(170).to(thisRow().evidence()),
				moment("fired_at", "Since"), text("silence", "Silence"), text("suggested_fix", "What to do").wide(300),
				key("evidence_from", "Evidence from"), key("evidence_to", "Evidence to"),
			}),
	}
}

func gaps() panel {
	type advice struct {
		Field      metrics.Fields
		Log, Hides string
	}
	var all []advice
	for _, field := range metrics.AllFields.Each() {
		log, hides := field.Advice()
		all = append(all, advice{field, strings.ReplaceAll(log, "'", "''"), strings.ReplaceAll(hides, "'", "''")})
	}
	return panel{
		title: "Not visible", width: 24, query: rows(sql("gaps", all)), show: table(),
		description: "The fields that a service's log had never held by the range's end. The numbers that need them " +
			"are unknown, and no rule fires on them.",
		empty: "No service with requests in this range lacks a field",
		columns: []column{
			text("service", "Service"), text("field", "Field"), text("hides", "Unknown without it"),
			text("what_to_log", "What to log"),
		},
	}
}
