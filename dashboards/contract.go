package dashboards

import "github.com/agentvitals/agentvitals/metrics"

// breaches are the counts behind the rules about the API's contract.
func breaches(of subject) []column {
	return []column{
		of.count(metrics.TokensMisdirected), of.count(metrics.DuplicateCreations), of.count(metrics.StaleWrites),
		of.count(metrics.RepeatedRefusals), of.count(metrics.LimitedAgain), of.count(metrics.UnknownIDs),
		of.count(metrics.Refusals),
	}
}

func fleetContract() row {
	all := breaches(thisRow())
	return rowOf(9, topAgents("Breaking the API's contract", 24, len(all),
		"Every agent has a few of these. The rules say which have too many.", all...))
}

func agentContract() row {
	return rowOf(4,
		totals("The API's contract", 20, "Every agent has a few of these. Its page in agentvitals has the shapes of "+
			"its unknown ids, and whether it read the API's capabilities.", breaches(thisAgent())...),
		panel{
			title: "Rate-limit headroom", width: 4, query: rows(sql("agent_headroom", nil)), show: stats(),
			description: "The least quota that a response said was left. A dash means that none in the log said.",
			columns:     []column{count("headroom", "Lowest")},
		})
}

// A gapColumn is a count by operation that says something only if the service's log can hold one of some fields.
type gapColumn struct {
	metrics.Count
	Fields []string
}

func troubledOperations() row {
	counts := []gapColumn{
		{metrics.UnknownIDs, nil}, {metrics.Refusals, nil}, {metrics.StaleWrites, nil},
		{metrics.AcceptedWithoutKey, []string{"idempotency_key"}},
		{metrics.ErrorsWithoutCode, []string{"error_code", "error_category"}},
		{metrics.LimitsWithoutWait, []string{"retry_after"}},
		{metrics.ResponsesWithoutQuota, []string{"ratelimit_remaining"}},
		{metrics.DestructiveApplied, nil}, {metrics.DestructiveDryRuns, nil},
		{metrics.Confirmations, []string{"confirmation_token"}},
	}
	const service = "?service=${__data.fields.service:percentencode}"
	columns := []column{
		key("operation", "Operation").wide(260).to(page("What to change in the API", "/operations"+service+pageRange)),
		key("service", "Service").wide(120), count("agents", "Agents"),
	}
	for _, c := range counts {
		columns = append(columns, counted(c.Count).to(page("The requests behind this number",
			"/requests"+service+"&operation=${__data.fields.operation:percentencode}&only="+c.String()+pageRange)))
	}
	return rowOf(9, panel{
		title: "Operations that cause trouble", width: 24, query: rows(sql("troubled_operations", counts)),
		show: table(),
		description: "The 100 operations with most unknown ids, refusals and stale writes. " +
			"An operation leads to the ranking in agentvitals, with the remedies.",
		empty: "No agent made a request in this range", columns: columns,
	})
}
