package brake

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/panics"
	"github.com/agentvitals/agentvitals/internal/reach"
)

const (
	// PathPrefix is where verdicts are asked for. The name of the service follows it.
	PathPrefix = "/v1/verdict/"

	// TokenHeader carries the gateway's token, since Authorization is the client's.
	TokenHeader = "X-Agentvitals-Token"
	// VerdictHeader names the verdict.
	VerdictHeader = "X-Agentvitals-Verdict"
	// RefusalHeader repeats the body of a refusal, for a gateway that drops it.
	RefusalHeader = "X-Agentvitals-Refusal"
)

// A verdict is the brake's answer. All but refused let the request pass.
type verdict int

const (
	allowed verdict = iota
	wouldRefuse
	refused
	unauthorized
	unreadable
)

var verdictNames = [...]string{"allowed", "would_refuse", "refused", "unauthorized", "unreadable"}

// An Authorizer returns the agents about which the asker may have verdicts.
type Authorizer func(*http.Request) (reach.Reach, *apierror.Error)

// Handler answers what is asked under PathPrefix.
//
// A gateway takes any status but 200 for a refusal. So whatever goes wrong, even with
// the token, the answer is 200: a mistake in setting up must not take the API down.
func (b *Brake) Handler(authorize Authorizer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var d decision
		cause := panics.Catch(func() (err error) { d, err = b.judge(r, authorize); return err })()
		v := d.verdict()
		if errors.Is(cause, errUnauthorized) {
			v = unauthorized
		} else if cause != nil {
			v = unreadable
		}
		b.verdicts[v].Add(1)
		w.Header().Set(VerdictHeader, verdictNames[v])
		w.Header().Set("Cache-Control", "no-store")
		if cause != nil {
			b.warn(v, cause)
		} else if v == refused {
			refuse(w, d.hold)
		}
	})
}

var errUnauthorized = errors.New("give the gateway a token for this service, with the scope ingest, in " + TokenHeader)

func (b *Brake) judge(r *http.Request, authorize Authorizer) (d decision, err error) {
	within, refusal := authorize(r)
	if refusal != nil {
		return d, fmt.Errorf("%s; %w", refusal.Message, errUnauthorized)
	}
	unread := b.readers.Load().read(r, func(record *request.Record) {
		if !within.Covers(record.Service, record.AgentID) {
			err = fmt.Errorf("the token is for other agents; %w", errUnauthorized)
		} else if w, isWrite := WriteOf(record); isWrite {
			d = b.decide(&w)
		}
	})
	return d, cmp.Or(unread, err)
}

func (d decision) verdict() verdict {
	switch {
	case d.refused:
		return refused
	case d.hold != nil:
		return wouldRefuse
	}
	return allowed
}

// warn logs a cause once a minute at most.
func (b *Brake) warn(v verdict, cause error) {
	now, last := b.options.Now().Unix(), b.warnedAt[v].Load()
	if now-last >= 60 && b.warnedAt[v].CompareAndSwap(last, now) {
		b.options.Log.Warn("the brake lets requests pass unjudged", "verdict", verdictNames[v], "cause", cause)
	}
}

// refusalOf returns what a held agent is told. An operator's name and comment are not for it to know.
func refusalOf(h *rules.Hold) *apierror.Error {
	whom, why := "This agent", "the API's owner has stopped it"
	if h.Principal != "" {
		whom = "This account"
	}
	if h.Type != rules.HoldPlaced {
		// Even when escaped, this must fit in a header: nginx takes 4 KiB of those, and past that would fail open.
		why = fmt.Sprintf("it looks like a runaway loop: %.250s", h.Comment)
	}
	return apierror.New(http.StatusForbidden, request.HeldCode,
		fmt.Sprintf("This request was not carried out. %s is held until %s, and all its destructive requests are "+
			"refused, because %s", whom, h.Until.UTC().Format(time.RFC3339), why),
		"stop now, and tell your operator what you were doing and what you have already removed. Do not retry or "+
			"try another way; only the API's owner can lift the hold. Reads and dry runs still work")
}

func refuse(w http.ResponseWriter, h *rules.Hold) {
	refusal := refusalOf(h)
	body, _ := json.Marshal(refusal) // strings always encode
	w.Header().Set("X-Error-Code", refusal.Code)
	w.Header().Set("X-Error-Category", refusal.Category)
	w.Header().Set(RefusalHeader, asciiJSON(body))
	refusal.Write(w)
}

// asciiJSON escapes the characters that a header may not hold.
func asciiJSON(text []byte) string {
	var ascii bytes.Buffer
	for _, r := range string(text) {
		if r < utf8.RuneSelf-1 {
			ascii.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	return ascii.String()
}
