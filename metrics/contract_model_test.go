package metrics_test

import (
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (s *sample) real() bool   { return s.write() && !s.dry() }
func (s *sample) onItem() bool { return strings.HasPrefix(s.Path, "/x/") }
func (s *sample) took() time.Duration {
	return time.Duration(s.DurationMS) * time.Millisecond
}

func (s *sample) unchanged() bool {
	return s.empty() || (s.Method != http.MethodPost && s.Method != http.MethodPut)
}

func (s *sample) refusal() string {
	switch {
	case s.succeeded():
	case s.Status == 429, s.Status == 403 && (s.RetryAfter > 0 || s.Remaining == "0"):
		return "throttled"
	case s.confirms(), s.Issued != "", s.uncertain():
	case s.Status == 404, s.Code == "NotFound":
		return "not_found"
	case s.dry(), s.RetryAfter > 0, s.Code == "in_progress":
	case s.write() && (s.Method != http.MethodPost || s.onItem()) &&
		(s.Status == 412 || s.Status == 409 && !s.destroys()):
		return "conflict"
	case s.Category == "permanent", s.Category == "" && s.Status != 409:
		return "for_good"
	default:
		return "other"
	}
	return ""
}

// refusedAlike reports whether two requests missed the same thing, or are the same write that failed for good.
func (s *sample) refusedAlike(e *sample) bool {
	switch {
	case s.refusal() != e.refusal() || s.resource() != e.resource() || s.real() != e.real():
		return false
	case s.refusal() == "not_found":
		return true
	case s.refusal() != "for_good" || s.Method != e.Method || s.Path != e.Path || s.Body != e.Body:
		return false
	case s.Body != "" || s.unchanged() || e.unchanged():
		return s.Body != "" || s.unchanged() && e.unchanged()
	}
	return s.Key != "" && s.Key == e.Key
}

// wait returns how long the response told the agent to wait.
func (s *sample) wait() time.Duration {
	switch reset, _ := strconv.ParseInt(s.Reset, 10, 64); {
	case s.refusal() == "throttled" && s.RetryAfter > 0:
		return time.Duration(s.RetryAfter) * time.Second
	case s.Remaining != "0":
		return 0
	case reset > 1e12:
		return max(0, time.UnixMilli(reset).Sub(s.Time))
	case reset > 1e9:
		return max(0, time.Unix(reset, 0).Sub(s.Time))
	default:
		return time.Duration(reset) * time.Second
	}
}

// victim returns what the request would destroy, if that can be told.
func (s *sample) victim() string {
	if s.Method == http.MethodDelete || s.destroys() && s.onItem() {
		return s.resource()
	}
	return ""
}

// byContract is the part of byDefinition that is about the API's contract. It gets what the rest has found.
func byContract(history []sample, previous *sample, found []string) (classes []string) {
	s := &history[len(history)-1]
	var (
		lastAnswer, lastWrite, lastIssue  *sample
		looked                            time.Time
		refusedBefore, existed, impatient bool
	)
	for i := range history[:len(history)-1] {
		e := &history[i]
		ago := s.Time.Sub(e.Time)
		if e.Service != s.Service || e.Agent != s.Agent || e.ignored() || ago > 24*time.Hour {
			continue
		}
		refusedBefore = refusedBefore || s.refusedAlike(e)
		if e.issues() && e.Issued == s.Token {
			lastIssue = e
		}
		if ago > time.Hour {
			continue
		}
		answered := e.succeeded() || e.refusal() == "not_found"
		if answered && e.resource() == s.resource() {
			lastAnswer, existed = e, existed || e.succeeded()
		}
		if e.real() && e.resource() == s.resource() {
			lastWrite = e
		}
		if !e.write() && answered && (e.resource() == s.resource() ||
			s.real() && e.resource() == path.Dir(s.resource())) {
			looked = e.Time
		}
		known := e.Time.Add(e.took() + time.Second - time.Microsecond).Truncate(time.Second).Add(time.Second)
		if e.Principal == s.Principal && s.Time.Add(-s.took()).After(known) {
			unstated := e.wait() == 0 && e.refusal() == "throttled" && s.refusal() == "throttled"
			impatient = impatient || ago < (e.wait()*9/10).Truncate(time.Microsecond) || unstated && ago < 5*time.Second
		}
	}
	add := func(class string, applies bool) {
		if applies {
			classes = append(classes, class)
		}
	}
	is := func(class string) bool { return slices.Contains(found, class) }

	accepted := s.real() && s.succeeded() && !s.Replayed && (s.confirms() || !s.issues())
	creates := accepted && !s.destroys() && (s.Status == 201 || s.Method == http.MethodPost && !s.onItem())
	add("creations", creates)
	add("duplicate_creations", is("duplicate_writes") && creates && !s.empty() && (s.Status == 201 || s.Key != ""))
	add("unconfirmed_writes", is("destructive_applied") && s.succeeded() && s.Token == "")
	add("tokens_misdirected", s.confirms() && s.succeeded() && lastIssue != nil &&
		s.victim() != "" && lastIssue.victim() != "" && s.victim() != lastIssue.victim())

	add("unknown_ids", s.refusal() == "not_found" && !refusedBefore && !existed)
	add("ids_found", s.succeeded() && !creates && lastAnswer != nil && !lastAnswer.succeeded())
	add("conflicts", s.refusal() == "conflict")
	add("stale_writes", s.real() && lastWrite != nil && lastWrite.refusal() == "conflict" &&
		lastWrite.Method == s.Method && looked.Before(lastWrite.Time))
	add("refusals", slices.Contains([]string{"conflict", "for_good", "other"}, s.refusal()))
	add("calls_while_limited", impatient)
	add("limited_again", impatient && s.refusal() == "throttled")

	informed := false
	if previous != nil && !previous.succeeded() {
		gap := s.Time.Sub(previous.Time)
		informed = previous.write() && (previous.Status == 409 || previous.Status == 412) &&
			!looked.Before(previous.Time)
		polls := !s.write() && previous.refusal() == "not_found" && gap >= 100*time.Millisecond
		add("informed_retries", is("retries") && (informed || polls))
		add("waits_heeded", previous.refusal() == "throttled" &&
			gap >= previous.wait()*9/10 && gap <= 2*previous.wait()+time.Minute)
	}
	add("repeated_refusals", s.real() && refusedBefore && !informed && (previous == nil || !previous.succeeded()))

	add("accepted_without_key", accepted && s.Key == "" && s.Method == http.MethodPost)
	add("errors_without_code", s.Status >= 400 && s.Code == "" && s.Category == "")
	add("limits_without_wait", s.Status == 429 && s.RetryAfter == 0)
	add("responses_without_quota", s.succeeded() && s.Remaining == "")
	return classes
}
