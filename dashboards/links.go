package dashboards

import "github.com/agentvitals/agentvitals/metrics"

// A link leads from a value to what is behind it.
type link struct {
	Title       string `json:"title"`
	URL         string `json:"url"`
	TargetBlank bool   `json:"targetBlank"`
}

// A subject says where a link finds the agent that it is about. Names are always percent-encoded.
type subject struct{ service, agent string }

// thisRow is the agent of a table's row.
func thisRow() subject {
	return subject{"${__data.fields.service:percentencode}", "${__data.fields.agent_id:percentencode}"}
}

// thisAgent is the agent that the Agent dashboard shows.
func thisAgent() subject { return subject{"${service:percentencode}", "${agent:percentencode}"} }

const pageRange = "&from=${__from:date:iso}&to=${__to:date:iso}"

func (s subject) query() string { return "?service=" + s.service + "&agent_id=" + s.agent }

func (s subject) dashboard() link {
	return link{
		Title: "Agent dashboard", URL: "/d/" + agentUID + "?var-service=" + s.service + "&var-agent=" + s.agent +
			"&${__url_time_range}",
	}
}

func (s subject) page() link { return page("Agent in agentvitals", "/agent"+s.query()) }

// requests leads to the requests that the count `only` holds, over the dashboard's range.
func (s subject) requests(only metrics.Count) link {
	return page("The requests behind this number", "/requests"+s.query()+"&only="+only.String()+pageRange)
}

// evidence leads from an open alert to the requests that its summary counts, whatever the dashboard's range.
func (s subject) evidence() link {
	return page("The requests behind this alert", "/requests"+s.query()+"&only=${__data.fields.only:percentencode}"+
		"&principal=${__data.fields.principal:percentencode}"+
		"&from=${__data.fields.evidence_from:percentencode}&to=${__data.fields.evidence_to:percentencode}")
}

// count is the column of a count that links to its requests.
func (s subject) count(c metrics.Count) column { return counted(c).to(s.requests(c)) }

func page(title, path string) link {
	return link{Title: title, URL: "${pages:raw}" + path, TargetBlank: true}
}
