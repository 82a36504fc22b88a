package dashboards

import "github.com/agentvitals/agentvitals/metrics"

func security() layout {
	its := thisRow()
	sums := []column{
		counted(metrics.TokensMisused).from(1, "red"), counted(metrics.TokensUnverified).from(1, "orange"),
		counted(metrics.DestructiveWrites), counted(metrics.WritesWithoutKey),
	}
	return layout{
		uid: securityUID, title: "Security",
		description: "Token misuse, destructive and unattributed writes, new agents, and who silenced what.",
		since:       "now-24h", page: page("Open agentvitals", "/"), variables: filters(true), takesAll: true,
		rows: []row{
			rowOf(4, panel{
				title: "In this range", width: 16, query: rows(sql("security_totals", names(sums))), show: stats(),
				columns: sums,
				description: "Sums over the services whose logs can show each number. The last panel lists those " +
					"that cannot.",
			}, freshness()),
			rowOf(8, topAgents("Token misuse", 24, 4,
				"Misused: the API accepted a token that was another agent's, or spent. Unverified: it accepted one "+
					"that the log shows issued to nobody. The last two are attempts that it refused.",
				its.count(metrics.TokensMisused).from(1, "red").coloured(), its.count(metrics.TokensUnverified),
				its.count(metrics.FailedForeign), its.count(metrics.FailedReused))),
			rowOf(9, panel{
				title: "Destructive writes applied", width: 12, query: series(sql("service_counts",
					metrics.DestructiveApplied)), show: stackedBars().DisplayName(serviceLabel),
				description: "Real writes that deleted or destroyed something, or may have, in each step.",
			}, topAgents("Destructive writes by agent", 12, 1,
				"Beside them, how many were applied, and how many it tried as dry runs.",
				its.count(metrics.DestructiveWrites), its.count(metrics.DestructiveApplied),
				its.count(metrics.DestructiveDryRuns))),
			rowOf(9, panel{
				title: "Writes with no agent id", width: 12, query: series(sql("anonymous_writes", nil)),
				show: stackedBars().DisplayName(serviceLabel),
				description: "Writes in each hour that came without X-Agent-ID, which are counted but not stored. " +
					"They are people's, or those of agents that nobody is watching.",
				empty: "The logs held no line without an agent id",
			}, topAgents("Writes with no idempotency key", 12, 1, "A retry of such a write can apply it twice.",
				its.count(metrics.WritesWithoutKey), its.count(metrics.Writes), its.count(metrics.UnsafeRetries))),
			rowOf(8, panel{
				title: "New agents", width: 24, query: rows(sql("new_agents", nil)), show: table(),
				description: "The agents whose first request ever is in the range. An id is only a claim: their " +
					"requests show the principal.",
				empty: "No agent was first seen in this range",
				columns: append(agentColumns(),
					moment("first_request", "First request"), moment("first_write", "First write"),
					moment("last_request", "Last request")),
			}),
			rowOf(8, panel{
				title: "Silences", width: 12, query: rows(sql("silences", nil)), show: table(),
				description: "The silences that were in force at some time in the range. They name patterns, so the " +
					"filters do not apply.",
				empty: "No silence was in force in this range",
				columns: []column{
					text("services", "Service"), text("agents", "Agent"), text("rules", "Rule"),
					moment("created_at", "From"), moment("ends_at", "Until"), text("created_by", "By"),
					text("comment", "Comment"),
				},
			}, panel{
				title: "Changes", width: 12, query: rows(sql("changes", nil)), show: table(),
				description: "Who silenced, pinned or acknowledged what in the range. The filters do not apply.",
				empty:       "Nothing was changed in this range",
				columns: []column{
					moment("at", "Time"), text("author", "By"), text("action", "Action"), text("service", "Service"),
					text("agent_id", "Agent"), text("subject", "Rule or phase"), text("comment", "Comment"),
				},
			}),
			rowOf(6, gaps()),
		},
	}
}

// topAgents lists the agents that have any of the first `ranking` counts, in the order of those.
func topAgents(title string, width uint32, ranking int, description string, counts ...column) panel {
	return panel{
		title: title, width: width, show: table(), columns: append(agentColumns(), counts...),
		description: "The top 100 agents. " + description,
		query:       rows(sql("top_agents", struct{ Counts, By []string }{names(counts), names(counts[:ranking])})),
		empty:       "None in this range, in the logs that can show it",
	}
}
