package dashboards

// User is the name of Grafana's database user.
const User = "grafana"

// Grants returns the statements, without their TO clause, that let Grafana's user read
// the documented views. The list is closed, so that it never takes in the hash key.
func Grants(database string) []string {
	var grants []string
	for _, name := range []string{
		"agent_counts", "agent_lifetimes", "agent_numbers", "agent_states", "alert_history", "change_log",
		"classified_requests",
		"counts_series", "dry_run_series", "last_evaluation", "operation_counts", "request_log", "service_numbers",
		"silences", "unstored_counts",
		// A view reads its tables with the rights of whoever asks.
		"alerts", "changes", "counts_10m", "counts_1h", "counts_1m", "evaluations", "lifetimes", "requests",
		"standings", "unstored_lines",
	} {
		grants = append(grants, "GRANT SELECT ON "+database+"."+name)
	}
	return grants
}
