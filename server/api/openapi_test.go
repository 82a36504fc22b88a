package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/brake"
	"github.com/agentvitals/agentvitals/ingest"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics/retries"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
	"github.com/agentvitals/agentvitals/simulate"
)

func TestOpenAPI(t *testing.T) {
	now := time.Date(2026, 3, 8, 12, 0, 30, 0, time.UTC) // a Sunday, in week 10
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	s := servertest.Start(t, now, servertest.Config(fmt.Sprintf(`
receivers: [{name: pager, url: %q}]
alerts: {overrides: [{agent_id: faulty, min_writes: 10}], pins: [{agent_id: other, phase: steady}]}`, receiver.URL)))
	document, err := openapi3.NewLoader().LoadFromData([]byte(s.Do(http.MethodGet, "/openapi.json", "").Body))
	if err == nil {
		err = document.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	schemas := document.Components.Schemas

	t.Run("every field has a description", func(t *testing.T) {
		for name, schema := range schemas {
			for field, property := range schema.Value.Properties {
				if property.Value.Description == "" {
					t.Errorf("%s.%s has none", name, field)
				}
			}
		}
	})

	t.Run("the schemas have the fields of the types", func(t *testing.T) {
		for name, value := range map[string]any{
			"Error": apierror.Error{}, "IngestResult": ingest.Result{}, "RetryPattern": retries.Pattern{},
			"Report":     reports.Report{},
			"AgentsPage": api.AgentsPage{}, "RequestsPage": api.RequestsPage{}, "UnresolvedPage": api.UnresolvedPage{},
			"AlertsPage": api.AlertsPage{}, "DeliveriesPage": api.DeliveriesPage{}, "TestResults": api.TestResults{},
			"ReportsPage": api.ReportsPage{},
			"AdviceList":  api.AdviceList{}, "ConductList": api.ConductList{},
			"HoldList": api.HoldList{}, "HoldOrder": brake.Order{},
			"SilenceList": api.SilenceList{}, "SilenceRequest": api.SilenceRequest{},
			"PinList": api.PinList{}, "PhaseRequest": api.PhaseRequest{}, "ChangeList": api.ChangeList{},
			"Health": api.Health{},
		} {
			wantTypeDescribed(t, name, reflect.TypeOf(value), schemas[name].Value)
		}
		if diff := cmp.Diff(fmt.Sprint(reports.Formats()), fmt.Sprint(schemas["ReportFormat"].Value.Enum)); diff != "" {
			t.Errorf("the report's formats (-real +described):\n%s", diff)
		}
	})

	t.Run("every operation answers as described", func(t *testing.T) {
		needs.Long(t)
		for _, mediaType := range []string{
			"text/html", "text/markdown", "text/csv", "application/x-ndjson", "application/x-protobuf",
		} {
			openapi3filter.RegisterBodyDecoder(mediaType, openapi3filter.FileBodyDecoder)
		}
		c := &contract{t, s, document, map[*openapi3.Operation]bool{}}
		c.ingest(now)
		s.Evaluate(now)
		c.manage()
		c.read()
		for path, item := range document.Paths.Map() {
			for method, operation := range item.Operations() {
				if !c.called[operation] {
					t.Errorf("%s %s is described, but was not called", method, path)
				}
			}
		}
	})
}

func (c *contract) ingest(now time.Time) {
	habits := simulate.Careful(40)
	habits.Deletes, habits.Attempts, habits.ServerErrors = 0.4, 2, 0.2
	start := now.Add(-4 * time.Hour)
	fleet := simulate.Fleet{Seed: 1, Agents: []simulate.Agent{{Service: simulate.Projects(), ID: "faulty", Since: start,
		Habits: habits,
		Faults: []simulate.Fault{simulate.ConfirmsLate(0.4).Starting(start)}}}}
	for body := range fleet.Bodies(start, now, 10_000) {
		c.call(200, "POST /v1/requests", string(body), "Content-Type", "application/x-ndjson", "Idempotency-Key",
			"a-log", "X-First-Line", "1")
	}

	// A record with every field that the document offers, none of which may be unknown to the service.
	record := map[string]any{"method": "POST", "path": "/projects", "status": 200, "time": now.Unix(), "retry_after": 1,
		"effect": "write", "outcome": "failed"}
	for name, property := range c.document.Components.Schemas["Record"].Value.Properties {
		if example := map[string]any{"string": "x", "boolean": true, "object": struct{}{}}[strings.Join(
			property.Value.Type.Slice(), "")]; record[name] == nil {
			if record[name] = example; example == nil {
				record[name] = 1
			}
		}
	}
	body, _ := json.Marshal(record)
	if reply := c.call(200, "POST /v1/requests?service=api", string(body)); !strings.Contains(reply.Body,
		`"accepted":1`) || strings.Contains(reply.Body, "unknown") {
		c.t.Errorf("%s gets %s", body, reply.Body)
	}
	c.call(400, "POST /v1/requests", `{"agent_id":"bot"}`)
	c.call(415, "POST /v1/requests", "{}", "Content-Encoding", "br")
	c.call(200, "HEAD /v1/requests", "")
	c.call(200, "POST /v1/traces", `{"resourceSpans":[]}`)
	c.call(200, "POST /v1/logs",
		`{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":{"stringValue":"{\"agent_id\":\"bot\"}"}}]}]}]}`)
	c.call(400, "POST /v1/traces", "[")
}

func (c *contract) manage() {
	needs.Eventually(c.t, "a delivery", func() bool {
		return strings.Contains(c.call(200, "GET /v1/deliveries?status=delivered&receiver=pager", "").Body, "alert_ids")
	})
	c.call(200, "GET /v1/erasure?agent_id=faulty", "")
	c.call(202, "POST /v1/erasure", `{"principal":"nobody","remove_reports":true}`)
	c.call(400, "POST /v1/erasure", `{}`)
	c.call(200, "POST /v1/alerts/test", "")
	c.call(404, "POST /v1/alerts/test?receiver=nobody", "")
	var open api.AlertsPage
	c.service.Get("/v1/alerts", &open)
	c.call(200, "POST /v1/alerts/{id="+open.Alerts[0].ID+"}/acknowledge?comment=mine", "")
	c.call(404, "POST /v1/alerts/{id=none}/acknowledge", "")
	var silence alerts.Silence
	if err := json.Unmarshal([]byte(c.call(201, "POST /v1/silences", `{"agent_id":"faulty","until":"2h"}`).Body),
		&silence); err != nil {
		c.t.Fatal(err)
	}
	c.call(200, "GET /v1/silences", "")
	c.call(200, "DELETE /v1/silences/{id="+silence.ID+"}?comment=done", "")
	c.call(404, "DELETE /v1/silences/{id=none}", "")
	c.call(400, "POST /v1/silences", `{"untl":"2h"}`)
	var hold rules.Hold
	held := c.call(201, "POST /v1/holds", `{"service":"api","agent_id":"bot","until":"2h"}`)
	if err := json.Unmarshal([]byte(held.Body), &hold); err != nil {
		c.t.Fatal(err)
	}
	c.call(403, "POST /v1/verdict/{service=api}", `{"agent_id":"bot","operation":"purge"}`)
	c.call(200, "GET /v1/holds?agent_id=bot", "")
	c.call(200, "DELETE /v1/holds/{id="+hold.ID+"}?comment=done", "")
	c.call(404, "DELETE /v1/holds/{id=none}", "")
	c.call(200, "POST /v1/verdict/{service=api}", `{"agent_id":"bot","operation":"purge"}`)
	c.call(200, "PUT /v1/phases", `{"phase":"steady","existing":true}`)
	c.call(409, "GET /v1/backup", "") // the test's engine is not the service's own
}

func (c *contract) read() {
	for _, line := range []string{
		"GET /v1/agents?limit=1", "GET /v1/agents?from=7d&to=6d", "GET /v1/requests?only=retries&limit=5",
		"GET /v1/retries?agent_id=faulty",
		"GET /v1/operations?limit=3", "GET /v1/conduct?agent_id=faulty",
		"GET /v1/retries?agent_id=nobody", "GET /v1/unresolved", "GET /v1/alerts?from=1d", "GET /v1/phases",
		"GET /v1/changes",
		"GET /v1/reports/weekly?week=2026-W10&tz=Asia/Seoul", "GET /v1/reports/weekly?week=2026-W01",
		"GET /v1/requests/export?limit=3&status=2xx", "GET /v1/requests/export?format=json&only=retries&outcome=failed",
		"GET /v1/reports/weekly?from=2h&agents=fau*",
		"GET /metrics", "GET /healthz", "GET /readyz", "GET /v1/health", "GET /openapi.json",
	} {
		c.call(200, line, "")
	}
	c.call(400, "GET /v1/agents?from=yesterday", "")
	c.call(403, "GET /v1/agents", "", "Host", "example.com")

	for range 2 { // the first round starts the schedule, and by the second the week is over
		if err := c.service.Server.ProduceReports(c.t.Context()); err != nil {
			c.t.Fatal(err)
		}
		c.service.SetNow(c.service.Now().AddDate(0, 0, 2))
	}
	c.call(200, "GET /v1/reports", "")
	for _, format := range reports.Formats() {
		c.call(200, "GET /v1/reports/stored/{week=2026-W10}?format="+string(format), "")
	}
	c.call(404, "GET /v1/reports/stored/{week=2020-W10}", "")
}
