package metrics

import "github.com/agentvitals/agentvitals/internal/store"

// Views returns the views of the counts and the requests, each after those that it reads.
// They are for Grafana and other users of the database: nothing in this package needs them.
func Views() []store.View {
	var views []store.View
	for _, name := range []string{
		"agent_counts", "service_numbers", "agent_numbers", "counts_series", "dry_run_series",
		"operation_counts", "classified_requests", "request_log",
	} {
		views = append(views, store.View{Name: name, Select: query(name, nil)})
	}
	return views
}
