package contract

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// Advice is what the owner of one API should change.
type Advice struct {
	Service string `json:"service"`
	// Operations are those that cause trouble, the worst first.
	Operations []Operation `json:"operations"`
	// More says that there are others, beyond the limit.
	More bool `json:"more"`
	// NotChecked says what its log cannot show, and what to log.
	NotChecked []string `json:"not_checked"`
}

// Operation is one operation, and the trouble that it causes.
type Operation struct {
	Name     string    `json:"operation"`
	Requests uint64    `json:"requests"`
	Agents   uint64    `json:"agents"`
	Score    float64   `json:"score"`
	Troubles []Trouble `json:"troubles"`
}

// Trouble is one thing to change about an operation.
type Trouble struct {
	Kind  string `json:"kind"`
	Title string `json:"title"`
	// Requests is how many of the operation's are in the count Only.
	Only     metrics.Count `json:"only"`
	Requests uint64        `json:"requests"`
	// Agents is how many it touches, and AgentIDs the few with most of those requests.
	Agents   uint64   `json:"agents"`
	AgentIDs []string `json:"agent_ids"`
	Evidence string   `json:"evidence"`
	Remedy   string   `json:"remedy"`
}

// Who is such as "a, b, c and 4 more".
func (t Trouble) Who() string {
	names := slices.Clone(t.AgentIDs)
	if more := t.Agents - uint64(len(names)); more > 0 {
		names = append(names, wording.Number(more)+" more")
	}
	return wording.List(names, len(names))
}

const (
	// tollsRead is how many operations of a service are looked at, for each kind of trouble.
	tollsRead = 500
	// shapedOperations is for how many operations, over all services, the shapes of ids are read.
	shapedOperations = 10
)

// Advice ranks up to limit operations of a service, or of each, by the trouble that they caused in a range.
// A service that had no request in it is left out.
func (r Reader) Advice(ctx context.Context, service string, over metrics.Range, limit int) ([]Advice, error) {
	reading, err := r.begin(over)
	if err != nil {
		return nil, err
	}
	e, err := reading.readEvidence(ctx, service)
	if err != nil {
		return nil, err
	}
	all, shaped := []Advice{}, 0
	for _, name := range slices.Sorted(maps.Keys(e.active)) {
		advice := e.advise(name, reading.conventions.API(name))
		advice.More = len(advice.Operations) > limit
		advice.Operations = advice.Operations[:min(len(advice.Operations), limit)]
		for _, op := range advice.Operations {
			// Guessed ids are the weightiest kind, and so come first.
			if t := &op.Troubles[0]; t.Only == metrics.UnknownIDs && shaped < shapedOperations {
				shaped++
				guesses, err := reading.guesses(ctx, name, t.AgentIDs, op.Name)
				if err != nil {
					return nil, err
				}
				if len(guesses) > 0 { // or the requests are no longer kept
					t.Evidence += " " + guesses[0].Text
				}
			}
		}
		all = append(all, advice)
	}
	return all, nil
}

// evidence is all that the advice rests on.
type evidence struct {
	active      map[string]*metrics.Counts
	tolls       map[string][]metrics.Toll
	logged      map[string][]string
	safeguarded map[metrics.OperationKey]bool
}

func (r *reading) readEvidence(ctx context.Context, service string) (e evidence, err error) {
	if e.active, err = r.counts.ServiceTotals(ctx, service, r.over); err != nil {
		return e, err
	}
	if e.logged, err = r.counts.LoggedFields(ctx, r.over); err != nil {
		return e, err
	}
	var counts []metrics.Count
	for i := range kinds {
		counts = append(counts, kinds[i].count)
	}
	tolls, err := r.counts.Tolls(ctx, service, r.over, counts, tollsRead)
	if err != nil {
		return e, err
	}
	e.tolls = map[string][]metrics.Toll{}
	for _, toll := range tolls {
		e.tolls[toll.Service] = append(e.tolls[toll.Service], toll)
	}
	if slices.ContainsFunc(tolls, func(t metrics.Toll) bool { return t.Count == metrics.DestructiveApplied }) {
		past := metrics.Range{From: r.over.From.Add(-safeguardMemory), To: r.over.To}
		e.safeguarded, err = r.counts.Safeguarded(ctx, service, past)
	}
	return e, err
}

// logs reports whether a service's log can hold any of some fields, or whether none is asked for.
func (e *evidence) logs(service string, fields ...string) bool {
	return len(fields) == 0 || slices.ContainsFunc(fields,
		func(f string) bool { return slices.Contains(e.logged[service], f) })
}

func (e *evidence) advise(service string, api *request.API) Advice {
	advice := Advice{Service: service, Operations: []Operation{}, NotChecked: []string{}}
	operations := map[string]*Operation{}
	for i := range kinds {
		k := &kinds[i]
		if !e.logs(service, k.needs...) {
			advice.NotChecked = append(advice.NotChecked, k.title+": log "+k.toLog+".")
			continue
		}
		for _, toll := range e.tolls[service] {
			trouble, ok := e.troubleOf(k, &toll, api)
			if !ok {
				continue
			}
			op := operations[toll.Operation]
			if op == nil {
				op = &Operation{Name: toll.Operation, Requests: toll.AllRequests, Agents: toll.AllAgents}
				operations[toll.Operation] = op
			}
			op.Troubles = append(op.Troubles, trouble)
			op.Score += k.weight * math.Log2(1+float64(toll.Agents)) * math.Log10(10+float64(toll.Total))
		}
	}
	for _, op := range operations {
		op.Score = math.Round(op.Score*10) / 10
		advice.Operations = append(advice.Operations, *op)
	}
	slices.SortFunc(advice.Operations, func(a, b Operation) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Name, b.Name))
	})
	return advice
}

// troubleOf reports whether a toll is trouble of a kind, and words it.
func (e *evidence) troubleOf(k *kind, toll *metrics.Toll, api *request.API) (Trouble, bool) {
	isDamage := k.count == metrics.DestructiveApplied
	if toll.Count != k.count || toll.Agents < k.leastAgents || (isDamage && e.safeguarded[toll.OperationKey]) {
		return Trouble{}, false
	}
	t := k.trouble(toll)
	since := " in this range or the " + wording.Span(safeguardMemory) + " before."
	switch {
	case isDamage && e.logs(toll.Service, "token_issued", "confirmation_token"):
		t.Evidence += " No dry run or confirmation of it was seen" + since
	case isDamage:
		t.Title = "No dry run"
		t.Evidence += " No dry run of it was seen" + since + " The log cannot show confirmations."
	case k.count == metrics.UnknownIDs && toll.Agents == 1:
		t.Evidence += " Only one agent guesses here, so the fault may be its own."
	}
	if k.document == nil || api == nil {
		return t, true
	}
	method, route, _ := strings.Cut(toll.Operation, " ")
	if op := cmp.Or(api.ByName(toll.Operation), api.Find(method, route)); op != nil {
		t.Remedy = strings.TrimSpace(t.Remedy + " " + k.document(op))
	} else if strings.HasPrefix(route, "/") {
		t.Remedy += " The OpenAPI document lacks this operation."
	}
	return t, true
}
