package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"time"
)

// pagerDuty sends Events API v2 events. Alerts that page together are one
// incident, which is resolved with the last of them.
type pagerDuty struct{}

func (pagerDuty) traits() traits {
	return traits{
		credentials: []string{"routing_key"}, url: "https://events.pagerduty.com/v2/enqueue", minSeverity: critical,
		spacing:   time.Minute / 120, // its limit for each key
		incidents: true,
	}
}

func (pagerDuty) validate(r Receiver) error {
	if len(r.RoutingKey.Reveal()) != 32 && r.RoutingKey.Err() == nil {
		return errors.New("its routing_key must be the 32 characters of an Events API v2 integration key")
	}
	return validatePost(r)
}

const (
	pagerDutySummaryBytes = 1024
	pagerDutyEventBytes   = 500_000 // of 512 KB, leaving room for the routing key
	// pagerDutyInFull is how many alerts of a group come with their evidence. The rest get a line.
	pagerDutyInFull = 20
)

type pagerDutyEvent struct {
	RoutingKey string            `json:"routing_key,omitempty"`
	Action     string            `json:"event_action"`
	DedupKey   string            `json:"dedup_key"`
	Payload    *pagerDutyPayload `json:"payload,omitempty"`
	Client     string            `json:"client,omitempty"`
	ClientURL  string            `json:"client_url,omitempty"`
	Links      []pagerDutyLink   `json:"links,omitempty"`
}

type pagerDutyLink struct {
	Href string `json:"href"`
	Text string `json:"text"`
}

type pagerDutyPayload struct {
	Summary   string           `json:"summary"`
	Source    string           `json:"source"`
	Severity  string           `json:"severity"`
	Timestamp time.Time        `json:"timestamp"`
	Component string           `json:"component,omitempty"`
	Group     string           `json:"group,omitempty"`
	Class     string           `json:"class,omitempty"`
	Details   pagerDutyDetails `json:"custom_details"`
}

type pagerDutyDetails struct {
	Alerts []labels `json:"alerts"`
	Others []string `json:"other_alerts,omitempty"`
}

// render takes a group that is all open or all resolved.
func (pagerDuty) render(e envelope, group []item) (string, bool) {
	first := group[0] // the most severe
	if first.Kind == Resolved {
		return encode(pagerDutyEvent{Action: "resolve", DedupKey: e.incident}), true
	}
	summary, link := first.Summary(), first.link
	if len(group) > 1 {
		summary, link = title(group)+". "+summary, e.site.alerts()
	}
	common := shared(group, item.labels)
	payload := pagerDutyPayload{
		Summary: shorten(summary, pagerDutySummaryBytes), Severity: first.Severity, Timestamp: first.At.UTC(),
		Source: shorten(cmp.Or(common["service"], "agentvitals"), 255), Class: common["alertname"],
		Component: shorten(cmp.Or(common["agent_id"], common["principal"]), 255), Group: shorten(common["owner"], 255),
	}
	if payload.Severity == notice {
		payload.Severity = "info"
	}
	for i, n := range group {
		if i >= pagerDutyInFull {
			payload.Details.Others = append(payload.Details.Others, n.headline())
			continue
		}
		details := n.labels()
		maps.Copy(details, n.annotations())
		details["link"] = n.link
		payload.Details.Alerts = append(payload.Details.Alerts, details)
	}
	event := pagerDutyEvent{
		Action: "trigger", DedupKey: e.incident, Payload: &payload, Client: "agentvitals", ClientURL: link,
	}
	if first.runbook != "" {
		event.Links = []pagerDutyLink{{first.runbook, "Runbook: " + first.Rule}}
	}
	text := encode(event)
	return text, len(text) <= pagerDutyEventBytes
}

func (pagerDuty) send(ctx context.Context, client *http.Client, r Receiver, m *message) outcome {
	var event pagerDutyEvent
	if err := json.Unmarshal([]byte(m.Body), &event); err != nil {
		return outcome{problem: "the stored message cannot be read", refused: true}
	}
	event.RoutingKey = r.RoutingKey.Reveal()
	return post(ctx, client, r, encode(event), nil)
}
