package notify

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"
)

// protocols are the types of receiver. Nothing else in the package names one.
var protocols = map[string]protocol{
	defaultType:    webhook{},
	"slack":        slack{},
	"pagerduty":    pagerDuty{},
	"alertmanager": alertmanager{},
	"email":        email{},
}

const defaultType = "webhook"

// protocol is how one type of receiver is spoken to.
type protocol interface {
	traits() traits
	// validate checks the address and credentials of a receiver, as far as they could be read. It quotes none.
	validate(Receiver) error
	// render words a group as one body, and reports whether the receiver takes one so large.
	// A body is stored, so it holds no credential.
	render(e envelope, group []item) (body string, fits bool)
	// send makes one attempt to deliver a message.
	send(ctx context.Context, client *http.Client, r Receiver, m *message) outcome
}

// announcer is a protocol that can also carry what is not an alert's notification.
type announcer interface {
	announce(e envelope, a Announcement, at time.Time) (body string)
}

// traits are what validation, planning and dispatch need to know of a type of receiver.
type traits struct {
	// credentials are the keys that it takes besides url.
	credentials []string
	// url and minSeverity are its defaults, if it has its own.
	url, minSeverity string
	// spacing is the least time between two attempts.
	spacing time.Duration
	// incidents means that alerts which fire together open one incident, which stays open until it is told to resolve.
	incidents bool
	// resendEvery is set if it ends an alert that is not posted again and again.
	resendEvery time.Duration
	// announcementBytes is how much text an announcer can carry.
	announcementBytes int
}

// envelope is what a body may say beside its items.
type envelope struct {
	receiver string
	site     site
	incident string
}

// protocol returns nil for an unknown type.
func (r Receiver) protocol() protocol { return protocols[r.Type] }

func (r Receiver) traits() traits { return r.protocol().traits() }

// encode is for this package's bodies, which hold nothing that JSON cannot.
func encode(body any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body)
	return text.String()
}
