package format_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/internal/needs"
)

// rpcAPI fails each gRPC call, at once or in a trailer, and is down for orders.
func rpcAPI(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/pay.v1.Payments/Void":
		w.Header().Set("Grpc-Status", "7")
	case "/pay.v1.Payments/Charge":
		_, _ = w.Write(make([]byte, 5))
		w.(http.Flusher).Flush()
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "4")
	case "/orders":
		w.WriteHeader(http.StatusGatewayTimeout)
	}
}

func TestTheDocsSnippetsShowWhatEachPOSTDid(t *testing.T) {
	for name, test := range map[string]struct {
		start  func(*testing.T) *needs.Gateway
		charge string
	}{
		"nginx": {func(t *testing.T) *needs.Gateway {
			snippet, _, _ := strings.Cut(blocks(t, "sources/nginx.md", "nginx"), ";\n")
			return needs.Nginx(t, rpcAPI, snippet+";", `access_log agents.log agentvitals;
				location /pay.v1 { grpc_pass grpc://BACKEND; }
				proxy_intercept_errors on; error_page 504 /sorry; location /sorry { return 504; }`)
		}, "504"},
		"Caddy": {func(t *testing.T) *needs.Gateway {
			return needs.Caddy(t, rpcAPI, blocks(t, "sources/caddy.md", "caddyfile")+"reverse_proxy h2c://BACKEND")
		}, "504"},
		"Apache": {func(t *testing.T) *needs.Gateway {
			return needs.Apache(t, rpcAPI, blocks(t, "sources/apache.md", "apache"))
		}, "200"},
		"HAProxy": {func(t *testing.T) *needs.Gateway { // which cannot log a trailer
			return needs.HAProxy(t, rpcAPI, blocks(t, "sources/haproxy.md", "haproxy"))
		}, "200"},
	} {
		t.Run(name, func(t *testing.T) {
			gateway := test.start(t)
			for i, call := range [][]string{
				{"/mcp", "Mcp-Method", "tools/call", "Mcp-Name", "delete_project", "Mcp-Param-Dry-Run", "true"},
				{"/pages/7", "X-HTTP-Method-Override", "DELETE"},
				{"/orders"}, {"/pay.v1.Payments/Void"}, {"/pay.v1.Payments/Charge"},
			} {
				postTo(t, gateway.URL+call[0], append(call[1:], "X-Agent-ID", "the-caller"))
				gateway.Log("the-caller", i+1)
			}
			o := decodeWith(t, "", format.Defaults{}, gateway.Log("the-caller", 5))
			var got []string
			for _, r := range o.records {
				got = append(got, strings.TrimSpace(fmt.Sprintln(r.Method, r.Effect, r.DryRun, r.Status, r.BodyBytes,
					r.Operation)))
			}
			wantEqual(t, got, []string{
				"POST destructive true 200 2 delete_project", "DELETE destructive false 200 2",
				"POST write false 504 2",
				"POST write false 403 2 pay.v1.Payments/Void",
				"POST write false " + test.charge + " 2 pay.v1.Payments/Charge",
			})
			o.wantWarnings(t)
		})
	}
}

func postTo(t *testing.T, url string, headers []string) {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	_, _ = io.Copy(io.Discard, reply.Body)
}

func TestNginxsOwnSubrequestsAreFound(t *testing.T) {
	snippet, _, _ := strings.Cut(blocks(t, "sources/nginx.md", "nginx"), ";\n")
	gateway := needs.Nginx(t, rpcAPI, snippet+";", `access_log agents.log agentvitals; log_subrequest on;
		location /orders { auth_request /auth; proxy_pass http://BACKEND; } location /auth { return 204; }`)
	postTo(t, gateway.URL+"/orders", []string{"X-Agent-ID", "the-caller"})
	o := decode(t, gateway.Log("the-caller", 2))
	wantEqual(t, []any{o.records[0].AfterSubrequests, o.records[1].AfterSubrequests, o.records[1].Status},
		[]any{false, true, uint16(504)})
}
