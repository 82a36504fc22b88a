package notify

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/internal/wording"
)

// item is a notification as one receiver is to get it.
type item struct {
	Notification
	owner, vendor string
	link, runbook string
	// incident is the one that the alert is in at the receiver, if any.
	incident string
	// formerSeverities are the others under which the receiver may hold the alert.
	formerSeverities []string
}

// site is the service's public URL.
type site string

func (s site) alerts() string { return s.resolve("/alerts") }

func (s site) alert(id string) string { return s.resolve("/alert?id=" + url.QueryEscape(id)) }

// resolve puts the public URL before a path, and leaves a URL as it is.
func (s site) resolve(link string) string {
	if strings.HasPrefix(link, "/") {
		return string(s) + link
	}
	return link
}

// states are those of an item, most urgent first.
var states = []string{critical, warning, notice, string(Resolved)}

// state is the severity, or "resolved".
func (n item) state() string {
	if n.Kind == Resolved {
		return string(Resolved)
	}
	return n.Severity
}

// headline is such as "Now critical: retry_storm, sync-bot on projects-api".
func (n item) headline() string {
	prefix := map[string]string{critical: "Critical", warning: "Warning", notice: "Notice"}[n.Severity]
	switch n.Kind {
	case Escalated:
		prefix = "Now " + n.Severity
	case Worsened:
		prefix = "Getting worse, " + n.Severity
	case Repeated:
		prefix = "Still open, " + n.Severity
	case Resolved:
		prefix = "Resolved (" + strings.ReplaceAll(n.Resolution, "_", " ") + ")"
	}
	return prefix + ": " + n.Rule + ", " + n.Name()
}

// title sums up a group in a line, such as "200 alerts on projects-api: 3 critical, 197 warning".
func title(group []item) string {
	if len(group) == 1 {
		return group[0].headline()
	}
	inState, services := map[string]int{}, map[string]bool{}
	for _, n := range group {
		inState[n.state()]++
		services[Subject{Service: n.Service}.Name()] = true
	}
	var counts []string
	for _, state := range states {
		if inState[state] > 0 {
			counts = append(counts, fmt.Sprint(inState[state], " ", state))
		}
	}
	where := Subject{Service: group[0].Service}.Name()
	if len(services) > 1 {
		where = fmt.Sprint(len(services), " services")
	}
	return fmt.Sprintf("%d alerts on %s: %s", len(group), where, strings.Join(counts, ", "))
}

// sortByUrgency puts first what a reader must not miss: critical before warning, and new before known.
func sortByUrgency(group []item) {
	kinds := []Kind{Fired, Escalated, Worsened, Repeated}
	slices.SortStableFunc(group, func(a, b item) int {
		return cmp.Or(
			slices.Index(states, a.state())-slices.Index(states, b.state()),
			slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind),
			cmp.Compare(a.Service, b.Service), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.caller(), b.caller()))
	})
}

// identity is the labels that stay the same for all of an alert's life.
func identity(n Notification) labels {
	return labels{"alertname": n.Rule, "service": n.Service, "agent_id": n.AgentID, "principal": n.Principal}.compact()
}

func fingerprint(n Notification) string { return identity(n).fingerprint() }

func (n item) labels() labels {
	all := labels{"severity": n.Severity, "owner": n.owner, "vendor": n.vendor}
	maps.Copy(all, identity(n.Notification))
	return all.compact()
}

func (n item) annotations() labels {
	all := labels{
		"summary": n.Summary(), "confidence": n.Confidence, "suggested_fix": n.SuggestedFix, "runbook_url": n.runbook,
		"resolution": n.Resolution, "alert_id": n.AlertID,
		"operations": listOperations(n.Evidence.Operations), "route": n.Evidence.Route,
		"error_code": n.Evidence.ErrorCode, "request_ids": strings.Join(n.Evidence.RequestIDs, ", "),
	}
	if !n.Evidence.LastSeen.IsZero() {
		all["last_seen"] = n.Evidence.LastSeen.UTC().Format(time.RFC3339)
	}
	return all.compact()
}

type detail struct{ label, value string }

// details are what a message for people says besides the summary and the fix.
func (n item) details() []detail {
	annotations := n.annotations()
	return slices.DeleteFunc([]detail{
		{"Owner", n.owner}, {"Vendor", n.vendor}, {"Confidence", n.Confidence},
		{"Operations", annotations["operations"]},
		{"Route", annotations["route"]}, {"Error", annotations["error_code"]},
		{"Last seen", annotations["last_seen"]}, {"Requests", annotations["request_ids"]},
	}, func(d detail) bool { return d.value == "" })
}

// listOperations writes such as "deleteProject (1,200) and deleteSession (3)".
func listOperations(operations []OperationCount) string {
	names := make([]string, len(operations))
	for i, o := range operations {
		names[i] = o.Name + " (" + wording.Number(o.Count) + ")"
	}
	return wording.List(names, 5)
}

// labels are the labels or annotations of Prometheus's alert model.
type labels map[string]string

// compact removes the empty ones, which in that model do not exist.
func (l labels) compact() labels {
	maps.DeleteFunc(l, func(_, value string) bool { return value == "" })
	return l
}

func (l labels) fingerprint() string { return model.Fingerprint(model.LabelsToSignature(l)).String() }

// shared returns the labels that are the same for all of a group.
func shared[T any](group []T, of func(T) labels) labels {
	common := maps.Clone(of(group[0]))
	for _, n := range group[1:] {
		other := of(n)
		maps.DeleteFunc(common, func(name, value string) bool { return other[name] != value })
	}
	return common
}

// shorten cuts text to at most limit bytes, between characters, and shows that it did.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}
