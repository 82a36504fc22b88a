package notify

import (
	"context"
	"net/http"
	"strings"
	"time"
)

// alertmanager posts to Alertmanager's API. It holds state: an alert
// is its labels, and ends unless it is posted again within resolve_timeout.
type alertmanager struct{}

// A minute is well within Alertmanager's default resolve_timeout of 5 minutes.
func (alertmanager) traits() traits {
	return traits{credentials: []string{"token"}, resendEvery: time.Minute}
}

func (alertmanager) validate(r Receiver) error { return validatePost(r) }

type postableAlert struct {
	Labels       labels    `json:"labels"`
	Annotations  labels    `json:"annotations"`
	StartsAt     time.Time `json:"startsAt"`
	EndsAt       time.Time `json:"endsAt,omitzero"`
	GeneratorURL string    `json:"generatorURL"`
}

func (alertmanager) render(_ envelope, group []item) (string, bool) {
	var alerts []postableAlert
	add := func(n item, ended bool) {
		alert := postableAlert{
			Labels: n.labels(), Annotations: n.annotations(), StartsAt: n.FiredAt.UTC(), GeneratorURL: n.link,
		}
		if ended {
			alert.EndsAt = n.At.UTC()
		}
		alerts = append(alerts, alert)
	}
	for _, n := range group {
		add(n, n.Kind == Resolved)
		// Under another severity it is another alert, which would stay beside this one.
		for _, severity := range n.formerSeverities {
			n.Severity = severity
			add(n, true)
		}
	}
	text := encode(alerts)
	return text, len(text) <= maxBodyBytes
}

func (alertmanager) send(ctx context.Context, client *http.Client, r Receiver, m *message) outcome {
	const endpoint = "/api/v2/alerts"
	return post(ctx, client, r, m.Body, func(req *http.Request) error {
		req.URL.Path = strings.TrimSuffix(strings.TrimRight(req.URL.Path, "/"), endpoint) + endpoint
		return nil
	})
}
