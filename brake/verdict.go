package brake

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/panics"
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

// Handler answers what is asked under PathPrefix. authorize returns nil if the asker may have verdicts.
//
// A gateway takes any status but 200 for a refusal. So whatever goes wrong, even with
// the token, the answer is 200: a mistake in setting up must not take the API down.
func (b *Brake) Handler(authorize func(*http.Request) *apierror.Error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var d decision
		v, cause := unauthorized, error(nil)
		if refusal := authorize(r); refusal != nil {
			cause = fmt.Errorf("%s; the brake takes a token with the scope ingest in %s", refusal.Message, TokenHeader)
		} else if cause = panics.Catch(func() (err error) { d, err = b.judge(r); return err })(); cause != nil {
			v = unreadable
		} else {
			v = d.verdict()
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

func (b *Brake) judge(r *http.Request) (d decision, err error) {
	err = b.readers.Load().read(r, func(record *request.Record) {
		if w, isWrite := WriteOf(record); isWrite {
			d = b.decide(&w)
		}
	})
	return d, err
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

// Refusal returns what a held agent is told. An operator's name and comment are not for it to know.
func Refusal(h *rules.Hold) *apierror.Error {
	whom, why := "This agent", "the API's owner has stopped it"
	if h.Principal != "" {
		whom = "This account"
	}
	if h.Type != rules.HoldPlaced {
		why = "it looks like a runaway loop: " + h.Comment
	}
	return apierror.New(http.StatusForbidden, request.HeldCode,
		fmt.Sprintf("This request was not carried out. %s is held until %s, and all its destructive requests are "+
			"refused, because %s", whom, h.Until.UTC().Format(time.RFC3339), why),
		"stop now, and tell your operator what you were doing and what you have already removed. Do not retry or "+
			"try another way; only the API's owner can lift the hold. Reads and dry runs still work")
}

func refuse(w http.ResponseWriter, h *rules.Hold) {
	refusal := Refusal(h)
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
