package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/dashboards"
	"github.com/agentvitals/agentvitals/dashboards/dashboardtest"
	"github.com/agentvitals/agentvitals/internal/store"
)

const panel = "panel: "

// readPaths are the pages and API reads but for reports and exports. AGENT stands for the busiest, ALERT for a loop's.
const readPaths = `/ /agent?AGENT /requests /requests?AGENT /requests?only=retries&AGENT /alerts /alert?ALERT
	/operations /holds /reports /runbook /metrics
	/v1/agents /v1/agents?AGENT /v1/requests /v1/requests?only=retries&AGENT /v1/requests?status=404&AGENT
	/v1/retries?AGENT /v1/unresolved /v1/unresolved?AGENT /v1/conduct?AGENT /v1/operations /v1/alerts
	/v1/holds /v1/silences /v1/phases /v1/changes /v1/deliveries /v1/reports /v1/health`

// timeReads times what people ask about the last day, one at a time.
func timeReads(ctx context.Context, r *rig, s *server, db *store.DB, rounds int) (timings, error) {
	everyone := dashboardtest.Selection{From: time.Now().Add(-24 * time.Hour), To: time.Now()}
	busiest, alert := everyone, ""
	if err := db.QueryRow(ctx, `
		SELECT service, agent_id, assumeNotNull((SELECT max(id) FROM alerts WHERE rule = 'runaway_loop'))
		FROM counts_1h GROUP BY service, agent_id ORDER BY sum(requests) DESC LIMIT 1`).
		Scan(&busiest.Service, &busiest.AgentID, &alert); err != nil {
		return nil, err
	}
	target := r.engine.Target(database)
	target.Options.Auth.Username, target.Options.Auth.Password = dashboards.User, readerPassword
	grafana, err := clickhouse.Open(&target.Options)
	if err != nil {
		return nil, err
	}
	defer grafana.Close()

	reads := map[string]func() error{}
	fill := strings.NewReplacer("ALERT", "id="+alert,
		"AGENT", url.Values{"service": {busiest.Service}, "agent_id": {busiest.AgentID}}.Encode())
	for path := range strings.FieldsSeq(readPaths) {
		reads["GET "+path] = func() error {
			_, err := s.must(ctx, http.MethodGet, fill.Replace(path), "", nil)
			return err
		}
	}
	for scope, selection := range map[string]dashboardtest.Selection{"all agents": everyone, "one agent": busiest} {
		queries, err := dashboardtest.Queries(selection)
		if err != nil {
			return nil, err
		}
		for _, q := range queries {
			reads[panel+q.Name()+", "+scope] = func() error { return grafana.Exec(ctx, q.SQL) }
		}
	}
	took := timings{}
	for range max(1, rounds) {
		for name, read := range reads {
			started := time.Now()
			if err := read(); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			took.add(name, time.Since(started))
		}
	}
	return took, nil
}
