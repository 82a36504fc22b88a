package web

import (
	"maps"
	"net/url"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// link returns a relative URL with the parameters of base, changed by names and values in turn. Empty ones are left
// out.
func link(path string, base url.Values, changes ...string) string {
	query := url.Values{}
	maps.Copy(query, base)
	for i := 0; i < len(changes); i += 2 {
		query.Set(changes[i], changes[i+1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// requestsLink gives the range as times, so that it shows the same requests whenever it is followed.
func requestsLink(f metrics.Filter, only metrics.Count, over metrics.Range) string {
	return queryLink("requests", metrics.RequestQuery{Filter: f, Range: over, Only: only})
}

// agentLink leads to an agent's page or, with no agent id, to its service's part of the fleet.
func agentLink(agent metrics.AgentKey, from, to string) string {
	path := "agent"
	if agent.AgentID == "" {
		path = "./"
	}
	return link(path, nil, "service", agent.Service, "agent_id", agent.AgentID, "from", from, "to", to)
}

// AgentLink leads to an agent over the range of this page.
func (f frame) AgentLink(agent metrics.AgentKey) string {
	return agentLink(agent, f.Query.Get("from"), f.Query.Get("to"))
}

// aroundLink leads to a request among its neighbours. Where its identity is not known, what it asked
// tells it from the agent's other requests of that instant.
func aroundLink(agent metrics.AgentKey, a metrics.Attempt, identity uint64) string {
	query := url.Values{"service": {agent.Service}, "agent_id": {agent.AgentID}}
	if identity == 0 {
		query["operation"], query["target"] = []string{a.Operation}, []string{a.Target}
	}
	return link("request", query, "at", metrics.Cursor{Time: a.Time, Identity: identity}.String())
}

// queryLink leads to the requests of a query, on a page or in the API, with further names and values in turn.
func queryLink(path string, q metrics.RequestQuery, more ...string) string {
	return link(path, nil, append([]string{
		"service", q.Service, "agent_id", q.AgentID, "only", q.Only.String(), "from", stamp(q.From), "to", stamp(q.To),
		"operation", q.Operation, "target", q.Target, "principal", q.Principal,
	}, more...)...)
}

// evidenceOf returns the query for the requests that a flag's text counts, if it rests on any.
func evidenceOf(subject rules.Subject, flag *alerts.Flag) (metrics.RequestQuery, bool) {
	inquiry, ok := flag.Inquiry(subject)
	q := metrics.RequestQuery{Filter: metrics.Filter(subject.AgentKey), Range: inquiry.Range, Only: inquiry.Only}
	q.Principal = subject.Principal
	return q, ok
}

// evidenceLink leads to those requests. It is empty if there are none.
func evidenceLink(subject rules.Subject, flag *alerts.Flag) string {
	if q, ok := evidenceOf(subject, flag); ok {
		return queryLink("requests", q)
	}
	return ""
}
