package contract_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/contract"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

const hostile = `<img src=x>`

// traffic returns the log of two services: shop, whose log can show everything, and plain.
func traffic() string {
	var log strings.Builder
	at := noon.Add(-3 * 24 * time.Hour)
	// each logs n requests, with their number in place of each #.
	each := func(n int, agent, line string, status int, members string) {
		service, agent, _ := strings.Cut(agent, "/")
		method, path, _ := strings.Cut(line, " ")
		for i := range n {
			at = at.Add(time.Second)
			record := fmt.Sprintf(`{"time":%d,"service":%q,"agent_id":%q,"method":%q,"path":%q,"status":%d%s}`,
				at.Unix(), service, agent, method, path, status, members)
			log.WriteString(strings.ReplaceAll(record, "#", fmt.Sprint(1000+i)) + "\n")
		}
	}
	const quota, missing = `,"ratelimit_remaining":"#"`, `,"error_code":"not_found","error_category":"permanent"`
	each(1, "shop/careful", "GET /v1/manual", 200, quota)
	each(1, "shop/careful", "DELETE /carts/7", 200,
		`,"dry_run":true,"idempotency_key":"","token_issued":"","retry_after":""`+quota)

	at = noon.Add(-time.Hour)
	each(30, "shop/careful", "GET /orders/#", 200, quota)
	each(1, "shop/careful", "GET /orders/7", 200, `,"ratelimit_remaining":"12"`)
	each(5, "shop/careful", "DELETE /carts/#", 204, quota)
	each(20, "shop/careful", "GET /labels/#", 404, missing) // and then creates them
	each(20, "shop/careful", "PUT /labels/#", 201, quota)
	each(20, "shop/"+hostile, "GET /orders/u#@example.com", 404, missing)
	each(30, "shop/guesser", "GET /orders/a033e82d-fc5f-4e51-a5d6-5b42c2dc#", 404, missing)
	each(3, "shop/guesser", "GET /orders/my-order", 404, missing)
	each(4, "shop/guesser", "POST /refunds", 201, quota)
	each(1, "shop/guesser", "GET /v1/manual", 200, quota)
	each(2, "shop/guesser", "GET /search", 429, "")
	each(6, "shop/guesser", "DELETE /users/#", 204, "")

	each(6, "plain/bot", "POST /refunds", 201, "")
	each(2, "plain/bot", "GET /search", 429, "")
	each(6, "plain/bot", "DELETE /users/#", 204, "")
	return log.String()
}

func TestAdviceAndConduct(t *testing.T) {
	needs.Long(t)
	s := servertest.Start(t, noon, servertest.Config("services: {shop: {routes: {capabilities: /manual}}}"))
	s.Post(traffic())
	s.Refresh()
	var list api.AdviceList
	s.Get("/v1/operations", &list)

	t.Run("operations are ranked, and nothing is claimed that a log cannot show", func(t *testing.T) {
		var got []string
		for _, advice := range list.Services {
			for _, op := range advice.Operations {
				for _, trouble := range op.Troubles {
					got = append(got, fmt.Sprintf("%s %s: %s, %d by %s", advice.Service, op.Name, trouble.Title,
						trouble.Requests, trouble.Who()))
				}
			}
			got = append(got, fmt.Sprint(advice.Service, ": not checked ", len(advice.NotChecked)))
		}
		if diff := cmp.Diff([]string{
			"plain DELETE /users/{id}: No dry run, 6 by bot",
			"plain: not checked 4",
			"shop GET /orders/{id}: Ids are guessed, 50 by guesser and <img src=x>",
			"shop DELETE /users/{id}: No dry run or confirmation, 6 by guesser",
			"shop DELETE /users/{id}: Responses with no rate-limit headers, 6 by guesser",
			"shop GET /search: 429 with no Retry-After, 2 by guesser",
			"shop GET /search: Errors with no code or category, 2 by guesser",
			"shop POST /refunds: Writes accepted with no idempotency key, 4 by guesser",
			"shop: not checked 0",
		}, got); diff != "" {
			t.Error(diff)
		}
	})

	t.Run("each trouble leads to its requests", func(t *testing.T) {
		for _, op := range list.Services[1].Operations {
			for _, trouble := range op.Troubles {
				var page api.RequestsPage
				s.Get("/v1/requests?"+url.Values{
					"service": {"shop"}, "operation": {op.Name}, "only": {trouble.Only.String()},
				}.Encode(), &page)
				if uint64(len(page.Requests)) != trouble.Requests {
					t.Errorf("%s: %d requests are listed for %+v", op.Name, len(page.Requests), trouble)
				}
			}
		}
	})

	t.Run("an OpenAPI document gives the shape, and the parameter that lacks a description", func(t *testing.T) {
		document := request.NewAPI([]*request.APIOperation{{
			Method: "GET", Route: "/orders/{order}", Described: true,
			Parameters: []request.PathParameter{{Name: "order", Shape: request.Shape{Type: "integer"}}},
		}})
		reader := contract.Reader{DB: s.DB, Services: map[string]request.ServiceConfig{"shop": {API: document}}}
		advice, err := reader.Advice(t.Context(), "shop", metrics.Window(noon, 24*time.Hour), 1)
		if err != nil {
			t.Fatal(err)
		}
		trouble := advice[0].Operations[0].Troubles[0]
		if !advice[0].More || !strings.HasSuffix(trouble.Remedy,
			"the parameter order of GET /orders/{order} has no description.") ||
			!strings.HasSuffix(trouble.Evidence, "Ids not found on /orders/{id}: UUID (30) and e-mail address (20). "+
				"Ids that work there: integer. The OpenAPI document asks for an integer.") {
			t.Errorf("%+v", advice)
		}
	})

	t.Run("conduct", func(t *testing.T) {
		for agent, want := range map[string]string{
			"careful": "[404 not_found (permanent): 20 requests] 12 on GET /orders/{id}; read before its first " +
				"write; Ids not found on /labels/{id}: integer (20). Ids that work there: integer.",
			"guesser": "[404 not_found (permanent): 33 requests 429: 2 requests] 1000 on GET /v1/manual; " +
				"read only after its first write; Ids not found on /orders/{id}: UUID (30) and name (1). Ids that " +
				"work there: integer.",
		} {
			var list api.ConductList
			s.Get("/v1/conduct?agent_id="+agent, &list)
			c := list.Agents[0]
			got := fmt.Sprintf("%v %d on %s; %s; %s", c.Errors, c.Headroom.Remaining, c.Headroom.Operation,
				c.Capabilities, c.UnknownIDs[0].Text)
			if got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		}
	})

	t.Run("pages and the report show it, with strangers' names as text", func(t *testing.T) {
		for path, want := range map[string]string{
			"/operations":                          "Ids that work there: integer.",
			"/agent?service=shop&agent_id=guesser": "UUID (30) and name (1)",
			"/agent?service=plain&agent_id=bot":    "never read in this log, which it may be older than",
			"/report?from=1d":                      "What to change in shop",
		} {
			reply := s.Do(http.MethodGet, path, "")
			if reply.Status != http.StatusOK || !strings.Contains(reply.Body, want) ||
				strings.Contains(reply.Body, hostile) {
				t.Errorf("%s: %d, and it lacks %q or holds %s", path, reply.Status, want, hostile)
			}
		}
		if forVendor := s.Do(http.MethodGet, "/v1/reports/weekly?from=1d&agent_id=careful&format=json",
			""); forVendor.Status != http.StatusOK ||
			strings.Contains(forVendor.Body, "guesser") {
			t.Errorf("a vendor's report: %d %s", forVendor.Status, forVendor.Body)
		}
	})
}
