package notify

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/secret"
)

// realAlertmanager runs the real program on loopback. It notifies downstream.
type realAlertmanager struct {
	t          *testing.T
	url        string
	downstream *hook
}

func startAlertmanager(t *testing.T) realAlertmanager {
	program := needs.Program(t, "prometheus-alertmanager", "alertmanager")
	dir, address := t.TempDir(), needs.FreeAddress(t)
	am := realAlertmanager{t, "http://" + address, newHook(t)}
	config := filepath.Join(dir, "alertmanager.yml")
	if err := os.WriteFile(config, []byte(`
route: {receiver: downstream, group_wait: 1ms, group_interval: 50ms}
receivers: [{name: downstream, webhook_configs: [{url: "`+am.downstream.URL+`"}]}]`), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), program,
		"--config.file", config, "--storage.path", dir, "--web.listen-address", address, "--cluster.listen-address=")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it
	needs.Eventually(t, "Alertmanager is ready", func() bool { return am.get("/-/ready") != nil })
	return am
}

func (am realAlertmanager) receiver() Receiver {
	return Receiver{Name: "am", Type: "alertmanager", URL: secret.New(am.url)}
}

func (am realAlertmanager) get(path string) []byte {
	reply, err := http.Get(am.url + path)
	if err != nil {
		return nil
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return body
}

// active lists the alerts that Alertmanager shows, each as "AGENT SEVERITY STATE".
func (am realAlertmanager) active() (alerts []string) {
	for _, a := range decode[[]struct {
		Labels labels
		Status struct{ State string }
	}](am.t, am.get("/api/v2/alerts")) {
		alerts = append(alerts, a.Labels["agent_id"]+" "+a.Labels["severity"]+" "+a.Status.State)
	}
	slices.Sort(alerts)
	return alerts
}

func (am realAlertmanager) waitUntilItNotifies(status, severity string) {
	am.t.Helper()
	needs.Eventually(am.t, "Alertmanager notifies of a "+status+" "+severity+" alert", func() bool {
		return slices.ContainsFunc(am.downstream.received(), func(c call) bool {
			return slices.ContainsFunc(decode[webhookBody](am.t, c.body).Alerts, func(a webhookAlert) bool {
				return a.Status == status && a.Labels["severity"] == severity
			})
		})
	})
}

// resendNow does what the passing of a minute does, and waits until that is done.
func (s *service) resendNow() {
	s.stored.mu.Lock()
	l := s.stored.lane("am")
	l.resendAt = time.Time{}
	s.stored.mu.Unlock()
	needs.Eventually(s.t, "the open alerts have been re-sent", func() bool {
		s.stored.mu.Lock()
		defer s.stored.mu.Unlock()
		return !l.resendAt.IsZero() && !l.busy
	})
}

func TestARealAlertmanagerFollowsAnAlertsLife(t *testing.T) {
	t.Parallel()
	am := startAlertmanager(t)
	s := start(t, am.receiver())
	fired, bystander := firing("acme/<sync> 界", warning), firing("bystander", warning)
	escalated := then(fired, Escalated)

	s.deliver(fired, bystander)
	s.SetOpen([]Notification{fired, bystander})
	am.waitUntilItNotifies("firing", warning)
	same(t, []string{"acme/<sync> 界 warning active", "bystander warning active"}, am.active())

	s.deliver(escalated)
	s.resendNow() // with a SetOpen that is older than the escalation
	am.waitUntilItNotifies("firing", critical)
	same(t, []string{"acme/<sync> 界 critical active", "bystander warning active"}, am.active())

	s.deliver(then(escalated, Resolved))
	s.resendNow()
	am.waitUntilItNotifies("resolved", critical)
	same(t, []string{"bystander warning active"}, am.active())
}

func TestAnAlertmanagerThatLacksTheOpenAlertsGetsThemAndTheirNews(t *testing.T) {
	t.Parallel()
	am := startAlertmanager(t)
	s := start(t)
	worsening, passing := firing("worsening", warning), firing("passing", warning)
	s.deliver(worsening, passing)
	s.SetOpen([]Notification{worsening, passing})

	added := am.receiver()
	added.URL = secret.New(am.url + "/api/v2/alerts")
	s.Reconfigure(configWith(t, added))
	s.resendNow()
	am.waitUntilItNotifies("firing", warning)
	same(t, []string{"passing warning active", "worsening warning active"}, am.active())

	s.deliver(then(worsening, Escalated), then(passing, Resolved))
	am.waitUntilItNotifies("firing", critical)
	same(t, []string{"worsening critical active"}, am.active())
}
