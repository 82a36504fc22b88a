package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/agentvitals/agentvitals/internal/secret"
)

// webhook sends Alertmanager's version 4 body, signed as Standard Webhooks specifies.
type webhook struct{}

func (webhook) traits() traits {
	// A body holds the text twice, and JSON can double it.
	return traits{credentials: []string{"secret", "token"}, announcementBytes: maxBodyBytes / 5}
}

func (webhook) validate(r Receiver) error {
	if address, err := url.Parse(r.URL.Reveal()); err == nil && address.Hostname() == "hooks.slack.com" {
		return errors.New("its url is Slack's, which takes another body; configure it under receivers with type: slack")
	}
	_, err := signers(r.Secret)
	return cmp.Or(validatePost(r), err)
}

// nginx and many frameworks refuse a body over 1 MiB.
const maxBodyBytes = 1_000_000

type webhookBody struct {
	Version           string         `json:"version"`
	GroupKey          string         `json:"groupKey"`
	TruncatedAlerts   int            `json:"truncatedAlerts"`
	Status            string         `json:"status"`
	Receiver          string         `json:"receiver"`
	GroupLabels       labels         `json:"groupLabels"`
	CommonLabels      labels         `json:"commonLabels"`
	CommonAnnotations labels         `json:"commonAnnotations"`
	ExternalURL       string         `json:"externalURL"`
	Alerts            []webhookAlert `json:"alerts"`
}

type webhookAlert struct {
	Status       string    `json:"status"`
	Labels       labels    `json:"labels"`
	Annotations  labels    `json:"annotations"`
	StartsAt     time.Time `json:"startsAt"`
	EndsAt       time.Time `json:"endsAt"` // zero while it fires
	GeneratorURL string    `json:"generatorURL"`
	Fingerprint  string    `json:"fingerprint"`
}

func (webhook) render(e envelope, group []item) (string, bool) {
	var alerts []webhookAlert
	for _, n := range group {
		alert := webhookAlert{
			Status: "firing", Labels: n.labels(), Annotations: n.annotations(),
			StartsAt: n.FiredAt.UTC(), GeneratorURL: n.link, Fingerprint: fingerprint(n.Notification),
		}
		if n.Kind == Resolved {
			alert.Status, alert.EndsAt = "resolved", n.At.UTC()
		}
		alerts = append(alerts, alert)
	}
	text := encodeWebhook(e, alerts...)
	return text, len(text) <= maxBodyBytes
}

func encodeWebhook(e envelope, alerts ...webhookAlert) string {
	return encode(webhookBody{Version: "4", Receiver: e.receiver, ExternalURL: string(e.site)}.with(alerts))
}

// with returns the body for some alerts.
func (b webhookBody) with(alerts []webhookAlert) webhookBody {
	b.Alerts, b.Status = alerts, "resolved"
	if slices.ContainsFunc(alerts, func(a webhookAlert) bool { return a.Status == "firing" }) {
		b.Status = "firing"
	}
	b.CommonLabels = shared(alerts, func(a webhookAlert) labels { return a.Labels })
	b.CommonAnnotations = shared(alerts, func(a webhookAlert) labels { return a.Annotations })
	b.GroupLabels = labels{}
	var key []string
	for _, name := range []string{"agent_id", "alertname", "principal", "service"} {
		if value, ok := b.CommonLabels[name]; ok {
			b.GroupLabels[name] = value
			key = append(key, fmt.Sprintf("%s=%q", name, value))
		}
	}
	// The key names exactly these alerts. Some receivers close an incident when its key
	// comes back resolved, and must not do so while any alert that came under it is open.
	if len(alerts) > 1 {
		members := labels{}
		for _, a := range alerts {
			members[a.Fingerprint] = "member"
		}
		key = append(key, fmt.Sprintf("group=%q", members.fingerprint()))
	}
	b.GroupKey = "{}:{" + strings.Join(key, ", ") + "}"
	return b
}

// halves cuts a message of several alerts in two, the same way each time. It returns nil for a single alert.
func halves(m *message) (parts []*message) {
	var body webhookBody
	if json.Unmarshal([]byte(m.Body), &body) != nil || len(body.Alerts) < 2 {
		return nil
	}
	for alerts := range slices.Chunk(body.Alerts, (len(body.Alerts)+1)/2) {
		parts = append(parts, &message{ID: fmt.Sprint(m.ID, "-", len(parts)+1), Body: encode(body.with(alerts))})
	}
	return parts
}

// announce dresses the announcement as an alert, so that a receiver has one body to parse.
func (webhook) announce(e envelope, a Announcement, at time.Time) string {
	name := labels{"alertname": a.kind}
	alert := webhookAlert{
		Status: "firing", Labels: name, Annotations: labels{"summary": a.Title + "\n" + a.Text, "alert_id": a.ID},
		StartsAt: at.UTC(), GeneratorURL: a.Link, Fingerprint: name.fingerprint(),
	}
	alert.Labels["severity"] = "info"
	return encodeWebhook(e, alert)
}

// send posts in halves what is too large for the receiver, whose limit cannot be known beforehand.
func (w webhook) send(ctx context.Context, client *http.Client, r Receiver, m *message) outcome {
	result := post(ctx, client, r, m.Body, func(req *http.Request) error { return sign(req, r.Secret, m) })
	if result.httpStatus != http.StatusRequestEntityTooLarge {
		return result
	}
	someReceived := false
	for i, half := range halves(m) {
		part := w.send(ctx, client, r, half)
		someReceived = someReceived || part.problem == "" || part.maybeReceived
		if i == 0 || part.problem != "" {
			result = part
		}
		if part.problem != "" && !part.refused {
			break
		}
	}
	result.maybeReceived = someReceived
	return result
}

func sign(req *http.Request, secrets secret.Secret, m *message) error {
	keys, err := signers(secrets)
	if err != nil {
		return err
	}
	now := time.Now() // the receiver holds it against its own clock
	var signatures []string
	for _, key := range keys {
		signature, err := key.Sign(m.ID, now, []byte(m.Body))
		if err != nil {
			return err
		}
		signatures = append(signatures, signature)
	}
	req.Header.Set(standardwebhooks.HeaderWebhookID, m.ID)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if signatures != nil {
		req.Header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	}
	return nil
}

// signers returns one signer for each secret. There are two while a secret is being rotated.
func signers(secrets secret.Secret) ([]*standardwebhooks.Webhook, error) {
	var keys []*standardwebhooks.Webhook
	for secret := range strings.FieldsSeq(secrets.Reveal()) {
		key, err := standardwebhooks.NewWebhook(secret)
		if err != nil || secret == "whsec_" {
			return nil, errors.New(`its secret is not whsec_ followed by base64; ` +
				`make one with: echo "whsec_$(openssl rand -base64 32)"`)
		}
		keys = append(keys, key)
	}
	return keys, nil
}
