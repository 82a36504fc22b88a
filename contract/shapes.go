package contract

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/wording"
)

// Guesses says what the ids that were not found on one route look like. It holds none of the ids.
type Guesses struct {
	// Route is a route, or the name of an operation that has a target.
	Route string `json:"route"`
	// Sent are the different ids among the latest that were not found, by shape.
	Sent []ShapeCount `json:"sent"`
	// Works are the usual shapes of the ids that succeeded there, for any agent.
	Works []string `json:"works"`
	// Documented is what the OpenAPI document allows, or empty.
	Documented string `json:"documented"`
	// Text says all that in a sentence.
	Text string `json:"text"`
}

// ShapeCount is how many ids have one shape.
type ShapeCount struct {
	Shape string `json:"shape"`
	IDs   int    `json:"ids"`
}

const missesRead, hitsRead, routesShown = 1000, 300, 3

// shapes are tried in order. A prefix is only ever a few letters, so it is safe to show.
var shapes = []struct {
	pattern *regexp.Regexp
	name    string
}{
	{regexp.MustCompile(`^-?\d+$`), "integer"},
	{regexp.MustCompile(`(?i)^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$`), "UUID"},
	{regexp.MustCompile(`^.+@.+$`), "e-mail address"},
	{regexp.MustCompile(`^\{secret-.*$`), "secret"},
	{regexp.MustCompile(`^([{<:$].*|undefined|null|None|NaN)$`), "unfilled placeholder"},
	{regexp.MustCompile(`(?i)^[\da-f]{12,}$`), "hexadecimal"},
	{regexp.MustCompile(`^([A-Za-z]{1,8}[_-])[A-Za-z]*\d[A-Za-z\d]*$`), "${1}…"},
	{regexp.MustCompile(`^([a-z]{1,8}_)[a-z]*[A-Z][A-Za-z]*$`), "${1}…"},
	{regexp.MustCompile(`^\pL+([-_. ]\pL+)*$`), "name"},
}

func shapeOf(id string) string {
	if plain, err := url.PathUnescape(id); err == nil {
		id = plain
	}
	for _, shape := range shapes {
		if shape.pattern.MatchString(id) {
			return shape.pattern.ReplaceAllString(id, shape.name)
		}
	}
	return "other text"
}

// An address is where a stored request went.
type address struct {
	Method    string `ch:"method"`
	Route     string `ch:"route"`
	Path      string `ch:"path"`
	Operation string `ch:"named_operation"`
	Target    string `ch:"stated_target"`
}

// A slot is the place of an id: the target of a named operation, or the segment between two parts of a route.
type slot struct {
	operation     string
	before, after string
}

// slot returns the place of the request's last id. In a route that shows none, that is its last segment.
func (a *address) slot() slot {
	if a.Operation != "" && a.Target != "" {
		return slot{operation: a.Operation}
	}
	route := strings.TrimSuffix(a.Route, "/")
	end := len(route)
	if brace := strings.LastIndexByte(route, '}'); brace >= 0 {
		end = brace + 1
	}
	return slot{before: route[:strings.LastIndexByte(route[:end], '/')+1], after: route[end:]}
}

func (s slot) String() string { return cmp.Or(s.operation, s.before+"{id}"+s.after) }

// id returns what a request has in the slot.
func (s slot) id(a *address) string {
	if a.Target != "" {
		return a.Target[strings.LastIndexAny(a.Target, "/=")+1:]
	}
	// From the end, since an OpenAPI document's route may have a base path that the log's path lacks.
	segments := strings.Split(strings.TrimSuffix(a.Path, "/"), "/")
	id := segments[max(0, len(segments)-1-strings.Count(s.after, "/"))]
	rest, _, _ := strings.Cut(s.after, "/")
	return strings.TrimSuffix(id, rest)
}

// byShape counts different ids, the most frequent shape first.
func byShape(ids map[string]bool) (counts []ShapeCount) {
	numbers := map[string]int{}
	for id := range ids {
		numbers[shapeOf(id)]++
	}
	for _, shape := range slices.Sorted(maps.Keys(numbers)) {
		counts = append(counts, ShapeCount{shape, numbers[shape]})
	}
	slices.SortStableFunc(counts, func(a, b ShapeCount) int { return b.IDs - a.IDs })
	return counts
}

// guesses describes the ids that some agents did not find, on one operation or, with none, on the routes with most.
func (r *reading) guesses(ctx context.Context, service string, agents []string, operation string) ([]Guesses, error) {
	missed, examples := map[slot]map[string]bool{}, map[slot]address{}
	if err := each(ctx, r, "misses", []any{
		clickhouse.Named("service", service), clickhouse.Named("agents", agents),
		clickhouse.Named("operation", operation), clickhouse.Named("limit", missesRead),
	}, func(a *address) {
		s := a.slot()
		if missed[s] == nil {
			missed[s], examples[s] = map[string]bool{}, *a
		}
		missed[s][s.id(a)] = true
	}); err != nil {
		return nil, err
	}
	slots := slices.SortedFunc(maps.Keys(missed), func(a, b slot) int {
		return cmp.Or(len(missed[b])-len(missed[a]), cmp.Compare(a.String(), b.String()))
	})
	all := []Guesses{}
	for _, s := range slots[:min(len(slots), routesShown)] {
		works, err := r.workingShapes(ctx, service, s)
		if err != nil {
			return nil, err
		}
		g := Guesses{Route: s.String(), Sent: byShape(missed[s]), Works: works}
		if api := r.conventions.API(service); api != nil && examples[s].Target == "" {
			if id := lastParameter(api.Find(examples[s].Method, examples[s].Path)); id != nil {
				g.Documented = id.Shape.String()
			}
		}
		g.Text = g.sentence()
		all = append(all, g)
	}
	return all, nil
}

// workingShapes returns the shapes that a fifth or more of the ids that succeeded in a slot have.
func (r *reading) workingShapes(ctx context.Context, service string, s slot) ([]string, error) {
	found := map[string]bool{}
	err := each(ctx, r, "hits", []any{
		clickhouse.Named("service", service), clickhouse.Named("operation", s.operation),
		clickhouse.Named("before", s.before), clickhouse.Named("after", s.after),
		clickhouse.Named("slashes", strings.Count(s.before+s.after, "/")), clickhouse.Named("limit", hitsRead),
	}, func(a *address) { found[s.id(a)] = true })
	works := []string{}
	for _, c := range byShape(found) {
		if 5*c.IDs >= len(found) {
			works = append(works, c.Shape)
		}
	}
	return works, err
}

// lastParameter returns the parameter that comes last in an operation's route, or nil.
func lastParameter(op *request.APIOperation) (last *request.PathParameter) {
	if op == nil {
		return nil
	}
	at := func(p *request.PathParameter) int { return strings.Index(op.Route, "{"+p.Name) }
	for i := range op.Parameters {
		if p := &op.Parameters[i]; last == nil || at(p) > at(last) {
			last = p
		}
	}
	return last
}

func (g *Guesses) sentence() string {
	var sent []string
	for _, c := range g.Sent {
		sent = append(sent, fmt.Sprintf("%s (%s)", c.Shape, wording.Number(c.IDs)))
	}
	text := fmt.Sprintf("Ids not found on %s: %s.", g.Route, wording.List(sent, 4))
	if len(g.Works) > 0 {
		text += " Ids that work there: " + wording.List(g.Works, 4) + "."
	} else if g.Documented == "" {
		text += " No request there succeeded in this range."
	}
	if g.Documented != "" {
		text += " The OpenAPI document asks for " + g.Documented + "."
	}
	return text
}
