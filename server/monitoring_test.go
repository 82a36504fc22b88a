package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/dashboards/dashboardtest"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/config"
	"github.com/agentvitals/agentvitals/server/servertest"
)

const prometheusFiles = "../deploy/prometheus/"

// prometheusServer is a real Prometheus, with the configuration and rules that are shipped.
type prometheusServer struct {
	t       *testing.T
	address string
}

func startPrometheus(t *testing.T, target, token string) prometheusServer {
	dir, p := t.TempDir(), prometheusServer{t, needs.FreeAddress(t)}
	if err := os.CopyFS(dir, os.DirFS(prometheusFiles)); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(dir, "prometheus.yml")
	shipped, err := os.ReadFile(file)
	here := strings.NewReplacer("agentvitals:4480", target, "/run/secrets/read_token", "token", "15s",
		"2s").Replace(string(shipped))
	if err := errors.Join(err, os.WriteFile(file, []byte(here), 0o600),
		os.WriteFile(filepath.Join(dir, "token"), []byte(token), 0o600)); err != nil {
		t.Fatal(err)
	}
	server := exec.CommandContext(t.Context(), needs.Program(t, "prometheus"), "--log.level=error",
		"--config.file="+file, "--storage.tsdb.path="+filepath.Join(dir, "data"), "--web.listen-address="+p.address)
	server.Stderr = t.Output()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // it is killed when the test's context ends
	return p
}

// value returns the first value of an expression, or "" if it has none yet.
func (p prometheusServer) value(expression string) string {
	reply, err := http.Get("http://" + p.address + "/api/v1/query?query=" + url.QueryEscape(expression))
	if err != nil {
		return ""
	}
	defer reply.Body.Close()
	var body struct {
		Error string
		Data  struct{ Result []struct{ Value [2]any } }
	}
	if json.NewDecoder(reply.Body).Decode(&body) == nil && reply.StatusCode == http.StatusBadRequest {
		p.t.Fatalf("%s: %s", expression, body.Error)
	}
	if len(body.Data.Result) == 0 || body.Data.Result[0].Value[1] == "NaN" {
		return ""
	}
	return body.Data.Result[0].Value[1].(string)
}

func TestPrometheusScrapesTheService(t *testing.T) {
	needs.Long(t)
	const token = "a-token-only-for-tests"
	now, bearer := time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC), []string{"Authorization", "Bearer " + token}
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	service := servertest.Start(t, now,
		servertest.Config("tokens: [{name: all, secret: "+token+", scopes: [ingest, read]}]"),
		func(_ testing.TB, o *server.Options) { o.Config.Notify = o.Config.Notify.WithWebhook(receiver.URL, "") })
	prometheus := startPrometheus(t, strings.TrimPrefix(service.URL, "http://"), token)

	const write = `{"agent_id":"o'brien\\ \"é\"","method":"POST","path":"/a","status":200,"dry_run":%t}` + "\n"
	service.Post(strings.Repeat(fmt.Sprintf(write, true), 2)+strings.Repeat(fmt.Sprintf(write, false), 28), bearer...)
	service.Evaluate(now)
	var page api.AgentsPage
	service.JSON(http.MethodGet, "/v1/agents", "", &page, bearer...)

	panels, err := dashboardtest.PromQL("agentvitals")
	if err != nil || len(panels) == 0 {
		t.Fatalf("%d panels: %v", len(panels), err)
	}
	t.Logf("%d panels", len(panels))
	defer func() {
		if len(panels) > 0 {
			t.Errorf("these have no data: %q", panels)
		}
	}()
	needs.Eventually(t, "every panel has data", func() bool {
		if prometheus.value("up") != "1" {
			return false
		}
		// rates need traffic between scrapes
		service.Post(`{"agent_id":"reader","method":"GET","path":"/","status":200}`, bearer...)
		panels = slices.DeleteFunc(panels, func(expression string) bool { return prometheus.value(expression) != "" })
		return len(panels) == 0
	})

	agent := fmt.Sprintf("{agent_id=%q}", page.Agents[0].AgentID)
	for expression, want := range map[string]string{
		"agentvitals_agent_dry_run_share" + agent:     fmt.Sprint(*page.Agents[0].DryRunShare),
		"agentvitals_agent_retry_share" + agent:       "0",
		"agentvitals_agent_token_consumption" + agent: "", // not visible
		"agentvitals_alert_open" + agent:              "1",
	} {
		if got := prometheus.value(expression); got != want {
			t.Errorf("%s is %q, want %q", expression, got, want)
		}
	}

	_ = service.Server.Reload(func() (config.File, error) { return config.File{}, errors.New("a mistake") })
	scraped := service.Do(http.MethodGet, "/metrics", "", bearer...).Body
	if !strings.Contains(scraped, "\nagentvitals_config_last_reload_successful 0\n") {
		t.Error("the refused reload does not show")
	}
	check := exec.Command(needs.Program(t, "promtool"), "check", "metrics")
	check.Stdin = strings.NewReader(scraped)
	if complaints, err := check.CombinedOutput(); err != nil {
		t.Errorf("promtool check metrics: %v\n%s", err, complaints)
	}
	rules, err := os.ReadFile(prometheusFiles + "rules.yml")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile(`agentvitals_\w+`).FindAllString(string(rules), -1) {
		// This service does not own its engine.
		if !strings.Contains(scraped, "# TYPE "+name+" ") && name != "agentvitals_engine_restarts_total" {
			t.Errorf("a rule uses %s, which the service does not have", name)
		}
	}
}
