package ingest

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/reach"
)

// A Source says where a log comes from.
type Source struct {
	format.Defaults
	// Key names a log that may be sent again, so that a record's position in it is an identity.
	Key string
	// FirstLine is the line of that log at which this part of it starts.
	FirstLine int
	// Reach is whose requests its sender may write.
	Reach reach.Reach

	// The rest is what `agentvitals send` knows of a log beyond this part of it.

	// Head stands for the log's first line.
	Head string
	// LineKeys replace Key for lines that came before the log was long enough to be known by it.
	LineKeys map[int]string
	// Repeats says, for some lines, how many equal ones earlier parts held.
	Repeats    map[int]int
	MayOverlap bool // it may hold a piece of another log
}

// A post collects the entries of one log into a batch. It is a format.Sink.
type post struct {
	Result
	source Source
	*settings
	secrets   *request.Secrets
	roster    *roster
	pressures *pressures

	batch *batch
	// grown is called now and then as the batch grows, and may replace it through next.
	grown func(*post) error

	logKey, head uint64 // hashes of the source's
	occurrences  request.Occurrences
	timed        bool // some line had a time
	distinctive  bool // some line had an id, or a time finer than seconds
	part         int  // how many batches have been sealed

	earliest, latest time.Time
	spans            map[uint64]int // each agent's place in applicants and batch.Agents
	applicants       []applicant
	unstored         unstoredLines
}

func (in *Intake) newPost(source Source, s *settings, grown func(*post) error) *post {
	source.Arrived, source.Secrets = in.now(), in.secrets
	source.FirstLine = max(1, source.FirstLine)
	p := &post{
		Result: Result{Errors: []format.Problem{}, Warnings: []string{}},
		source: source, settings: s, secrets: in.secrets, roster: in.roster, pressures: in.pressures, grown: grown,
		batch:  in.batches.Get().(*batch),
		logKey: in.secrets.Hash(source.Key), head: in.secrets.Hash(source.Head),
		earliest: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC),
		latest:   source.Arrived.Add(time.Duration(s.limits.MaxAhead)),
		spans:    map[uint64]int{},
	}
	if s.limits.MaxAge > 0 {
		p.earliest = source.Arrived.Add(-time.Duration(s.limits.MaxAge))
	}
	return p
}

// Accept adds a record to the batch, unless its time or its service is past a limit.
func (p *post) Accept(at format.Position, r *request.Record) error {
	when := cmp.Or(r.Time, p.source.Arrived)
	if !p.inRange(when) {
		p.Reject(at, "time", p.outOfRange(when))
		return nil
	}
	second := uint32(when.Unix())
	id := p.roster.id(r.Service, r.AgentID)
	i, known := p.spans[id]
	if !known {
		if !p.source.Reach.Covers(r.Service, r.AgentID) {
			p.Reject(at, "agent_id", fmt.Sprintf("this token may not write for %.80q on %.80q", r.AgentID, r.Service))
			return nil
		}
		if !p.roster.admitService(r.Service, p.limits, p.source.Arrived) {
			p.Reject(at, "service",
				fmt.Sprintf("there are already %d services, the most that limits.services allows", p.limits.Services))
			return nil
		}
		i, p.spans[id] = len(p.applicants), len(p.applicants)
		p.applicants = append(p.applicants, applicant{id: id, service: r.Service})
		p.batch.Agents = append(p.batch.Agents, agentSpan{Row: len(p.batch.Rows), First: second})
	}
	p.batch.Agents[i].cover(second)

	added := p.batch.add(p.secrets, r, when)
	p.identify(added, at, r)
	p.applicants[i].weight += 1 + int(bit(r.Write))
	p.applicants[i].identities += added.Identity
	if harm := harmOf(added); harm > 0 && p.source.Arrived.Sub(when) < freshFor {
		p.applicants[i].harm += harm
	}
	p.noteTime(r)
	if when.Unix() > p.source.Arrived.Unix() {
		added.AheadSeconds = uint32(when.Sub(p.source.Arrived) / time.Second)
	}
	p.unstored.date(r.Service, when)
	if r.AfterSubrequests {
		p.dropSubrequests()
	}
	if at.Gateway && !when.After(p.since) { // an earlier reading may have skipped it
		p.unstored.recount(r.Service, when, r.Destructive)
	}
	if p.Accepted++; len(p.batch.Rows)%256 == 0 {
		return p.grown(p)
	}
	return nil
}

func (p *post) noteTime(r *request.Record) {
	p.timed = p.timed || !r.Time.IsZero()
	fine := r.Time.Nanosecond() != 0 || r.Identity.Text != "" && !r.Identity.WholeSeconds
	p.distinctive = p.distinctive || r.Identified || fine
}

func (p *post) line(inBody int) int { return inBody + p.source.FirstLine - 1 }

func (p *post) inRange(t time.Time) bool { return !t.Before(p.earliest) && !t.After(p.latest) }

func (p *post) outOfRange(t time.Time) string {
	stamp := t.UTC().Format(time.RFC3339)
	switch {
	case t.After(p.latest):
		return fmt.Sprintf("time %s is more than %s ahead; check the sender's clock "+
			"and time zone", stamp, p.limits.MaxAhead)
	case p.limits.MaxAge > 0:
		return fmt.Sprintf("time %s is more than %s ago (limits.max_age); "+
			"`agentvitals check` reads logs of any age", stamp, p.limits.MaxAge)
	default:
		return fmt.Sprintf("time %s is too early to be a request's; check the log's time format", stamp)
	}
}

// Skip counts a line that is no agent's request.
func (p *post) Skip(_ format.Position, r *request.Record) {
	p.Skipped++
	p.noteTime(r)
	if p.inRange(r.Time) {
		p.unstored.date(cmp.Or(r.Service, p.service()), r.Time)
	}
	lines := p.unstored.current()
	lines.Skipped++
	lines.SkippedWrites += bit(r.Write)
	if when := cmp.Or(r.Time, p.source.Arrived); r.Destructive && p.inRange(when) {
		p.unstored.in(periodOf(r.Service, when, time.Minute)).SkippedDestructive++
	}
}

// Reject counts a line that cannot be used, and keeps the first few causes.
func (p *post) Reject(at format.Position, field, message string) {
	p.fromGateway = p.fromGateway || at.Gateway
	p.unstored.current().Rejected++
	if p.Rejected++; len(p.Errors) < listed {
		p.Errors = append(p.Errors, format.Problem{Line: p.line(at.Line), Field: field, Message: message})
	}
}

// Warn keeps the first few remarks.
func (p *post) Warn(message string) {
	if len(p.Warnings) < listed && !slices.Contains(p.Warnings, message) {
		p.Warnings = append(p.Warnings, message)
	}
}

func (p *post) service() string { return cmp.Or(p.source.Service, "default") }

// holdToLimit waits for the end of a batch, so that an agent is admitted on all that it did there.
func (p *post) holdToLimit() {
	if refused := p.roster.admit(p.applicants, p.limits, p.source.Arrived); len(refused) > 0 {
		warning := fmt.Sprintf("service %q has more agent ids than limits.agents_per_service, so new ones that do "+
			"little are counted together as %q; fold ids that change with every run under aliases",
			p.applicants[refused[0]].service, otherAgents)
		if !slices.Contains(p.Warnings, warning) {
			p.Warnings = slices.Insert(p.Warnings[:min(len(p.Warnings), listed-1)], 0, warning)
		}
		p.batch.foldIntoOthers(refused)
	}
	p.applicants = p.applicants[:0]
}

// seal completes the batch and starts on next.
func (p *post) seal(next *batch) *batch {
	id := p.mix(p.logKey, uint64(p.source.FirstLine), uint64(p.part)) // so that they count once, as its records do
	for i, a := range p.applicants {
		p.batch.Agents[i].Pressing = a.harm > 0 && p.pressures.add(a.id, a.harm, p.source.Arrived)
	}
	p.holdToLimit()
	sealed := p.batch
	sealed.Reading, sealed.MayOverlap = p.decoder.Reading(p.source.Defaults), p.source.MayOverlap
	sealed.Unstored = p.unstored.take(id, p.service(), p.source.Arrived)
	sealed.Unstored = slices.DeleteFunc(sealed.Unstored, func(u unstored) bool {
		return !p.source.Reach.Covers(u.Service, "") // such lines can raise an alert about their service
	})
	p.batch, p.part = next, p.part+1
	clear(p.spans)
	return sealed
}
