package notify

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"

	"github.com/agentvitals/agentvitals/internal/secret"
)

func TestARedirectIsNotFollowed(t *testing.T) {
	h, elsewhere := newHook(t), newHook(t)
	h.answers(func(w http.ResponseWriter, _ []byte) int {
		w.Header().Set("Location", elsewhere.URL)
		return http.StatusTemporaryRedirect
	})

	result := post(t.Context(), newClient(), h.named("ops").withDefaults(), "{}", nil)

	same(t, "it answered 307 Temporary Redirect; redirects are not followed, so configure the final address",
		result.problem)
	same(t, 0, len(elsewhere.received()))
}

func TestRetryAfter(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "30": 30 * time.Second, "999999": time.Hour,
		noon.Add(2 * time.Minute).Format(http.TimeFormat): 2 * time.Minute,
		noon.Add(-time.Minute).Format(http.TimeFormat):    0,
	} {
		if got := retryAfter(header, noon); got != want {
			t.Errorf("Retry-After: %s gives %s, want %s", header, got, want)
		}
	}
}

func TestBackoffGrowsWithJitterToAMinuteAndEndsWithASuccess(t *testing.T) {
	l := newLane(time.Second)
	waits := map[time.Duration]bool{}
	for failure := range 20 {
		l.pace(outcome{problem: "connection refused"}, 0, noon)
		wait, mean := l.retryAt.Sub(noon), min(time.Second<<failure, 40*time.Second)
		if wait < mean/2 || wait > mean*3/2+1 || l.ready(l.retryAt.Add(-1)) || !l.ready(l.retryAt) {
			t.Errorf("after failure %d it waits %s", failure+1, wait)
		}
		waits[wait] = true
	}
	if len(waits) < 15 {
		t.Errorf("only %d different waits", len(waits))
	}
	l.pace(outcome{}, 0, noon)
	l.pace(outcome{problem: "connection refused"}, 0, noon)
	if wait := l.retryAt.Sub(noon); wait > 2*time.Second {
		t.Errorf("after a success and one failure it waits %s", wait)
	}
}

func TestAFailureToResolveNamesNoHost(t *testing.T) {
	err := &url.Error{Op: "Post", URL: "https://private.example/hook",
		Err: &net.OpError{Err: &net.DNSError{Name: "private.example"}}}
	same(t, "its host name could not be resolved", describe(err))
}

func TestNoSecretIsStoredLoggedOrShown(t *testing.T) {
	t.Parallel()
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.URL, r.Header, string(body))
	})
	echoing, untrusted := httptest.NewServer(echo), httptest.NewUnstartedServer(echo)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer echoing.Close()
	defer untrusted.Close()
	rude := newHook(t)
	rude.answers(func(http.ResponseWriter, []byte) int { panic(http.ErrAbortHandler) })
	private := func(base string) secret.Secret {
		return secret.New(strings.Replace(base, "://", "://user:PRIVATE@", 1) + "/PRIVATE?key=PRIVATE")
	}
	receivers := []Receiver{
		{Name: "echoing", URL: private(echoing.URL), Secret: secret.New(signingSecret), Token: secret.New("PRIVATE")},
		{Name: "chat", Type: "slack", URL: private(echoing.URL)},
		{Name: "pager", Type: "pagerduty", URL: private(echoing.URL), RoutingKey: secret.New(routingKey)},
		{Name: "untrusted", URL: private(untrusted.URL)},
		{Name: "no-tls", URL: private("https://" + echoing.Listener.Addr().String())},
		{Name: "rude", Type: "alertmanager", URL: private(rude.URL)},
	}
	s := start(t, receivers...)

	s.enqueue(firing("a", critical))
	s.outwait()
	s.stop()

	problems := map[string]string{}
	for _, d := range s.deliveries(DeliveryQuery{}) {
		problems[d.Receiver] = d.Error
	}
	same(t, map[string]string{
		"echoing": "it answered 400 Bad Request", "chat": "it answered 400 Bad Request",
		"pager": "it answered 400 Bad Request",
		"untrusted": "given up: its TLS certificate is expired, is for another name, or is not from a trusted " +
			"authority",
		"no-tls": "given up: it speaks http, and its url says https",
		"rude":   "given up: the connection ended without a valid answer",
	}, problems)
	rows, err := read[message](t.Context(), s.db, "SELECT * FROM outbox")
	if err != nil {
		t.Fatal(err)
	}
	metrics, err := testutil.CollectAndFormat(s, expfmt.TypeTextPlain, "agentvitals_delivery_attempts_total",
		"agentvitals_delivery_backlog")
	if err != nil {
		t.Fatal(err)
	}
	everything := fmt.Sprintf("%+v %s %s %+v %#v", rows, &s.logged, metrics, s.Test(t.Context(), "", "ana"), receivers)
	for _, secret := range []string{"PRIVATE", "127.0.0.1", routingKey, strings.TrimPrefix(signingSecret, "whsec_")} {
		if strings.Contains(everything, secret) {
			t.Errorf("%s can be read", secret)
		}
	}
}
