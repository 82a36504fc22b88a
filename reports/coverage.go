package reports

import (
	"cmp"
	"context"
	_ "embed" // for the query
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/internal/moment"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

//go:embed sql/retention.sql
var retentionSQL string

// Coverage is what the logs could not show.
type Coverage struct {
	// Services and FailedDeliveries are empty in the report of one agent.
	Services         []ServiceCoverage `json:"services"`
	FailedDeliveries []notify.Delivery `json:"failed_deliveries"`
	// TooLittleData are the agents that on no day of the week made enough writes to judge their dry-run share.
	TooLittleData []metrics.AgentKey `json:"too_little_data"`

	// UncountedAgents is how many agents have requests of the week that are stored but not yet counted.
	UncountedAgents int `json:"uncounted_agents"`
	// RequestsExpired means that retention has taken some of the week's requests.
	RequestsExpired bool `json:"requests_expired"`
	// CountsKeptFrom is set if retention has taken counts from this week or the one before.
	CountsKeptFrom *time.Time `json:"counts_kept_from"`
	// PreviousWeekPartial means that the first request ever came after the first day, or seventh, of the period before.
	PreviousWeekPartial bool `json:"previous_week_partial"`
}

// ServiceCoverage is how much of one service's week its log shows.
type ServiceCoverage struct {
	Service string `json:"service"`
	// Hours is how many have passed. A gap is a run of them with no line at all.
	Hours            int             `json:"hours"`
	HoursWithoutLogs int             `json:"hours_without_logs"`
	Gaps             []metrics.Range `json:"gaps"`

	RejectedLines uint64 `json:"rejected_lines"`
	// SkippedLines had no agent id. SkippedWrites are among them.
	SkippedLines  uint64 `json:"skipped_lines"`
	SkippedWrites uint64 `json:"writes_without_agent_id"`
}

func (c *Coverage) countsExpired(t time.Time) bool {
	return c.CountsKeptFrom != nil && t.Before(*c.CountsKeptFrom)
}

// readBacklog must come before the counts that it vouches for.
func (d *draft) readBacklog(ctx context.Context) error {
	backlog, err := d.reader.Backlog(ctx)
	// Live traffic always has its last moments waiting.
	upTo := moment.Earlier(d.over.To, d.Now.Add(-2*time.Minute))
	for agent, since := range backlog.Since {
		if since.Before(upTo) && d.covers(agent) {
			d.report.Coverage.UncountedAgents++
		}
	}
	return err
}

// readRetention goes by what is stored and not by the configuration, which may have changed.
func (d *draft) readRetention(ctx context.Context) error {
	var firstEver, firstCount, firstRequest *time.Time
	if err := d.DB.QueryRow(ctx, retentionSQL).Scan(&firstEver, &firstCount, &firstRequest); err != nil {
		return fmt.Errorf("reading what retention has left: %w", err)
	}
	if firstEver == nil {
		return nil
	}
	// Retention drops whole UTC days. It has dropped some if the first ever is gone.
	const day = 24 * time.Hour
	lost := func(first *time.Time, from time.Time) (keptFrom time.Time, lost bool) {
		keptFrom = cmp.Or(first, &d.Now).UTC().Truncate(day)
		return keptFrom, firstEver.Before(moment.Earlier(keptFrom, d.over.To)) && from.Before(keptFrom)
	}
	c, previous := &d.report.Coverage, d.Period.Previous()
	_, c.RequestsExpired = lost(firstRequest, d.over.From)
	// While a first backlog is counted, newest first, the oldest counts are missing for another reason.
	if keptFrom, lost := lost(firstCount, previous.From); lost && c.UncountedAgents == 0 {
		c.CountsKeptFrom = &keptFrom
	}
	c.PreviousWeekPartial = !d.report.forVendor() && firstEver.Before(previous.To) &&
		firstEver.Sub(previous.From) >= previous.To.Sub(previous.From)/7
	return nil
}

func (d *draft) readCoverage(ctx context.Context) error {
	c := &d.report.Coverage
	c.Services, c.FailedDeliveries, c.TooLittleData = []ServiceCoverage{}, []notify.Delivery{}, []metrics.AgentKey{}
	for i := range d.report.Agents {
		if a := &d.report.Agents[i]; a.tooLittleData() {
			c.TooLittleData = append(c.TooLittleData, a.AgentKey)
		}
	}
	if d.report.forVendor() {
		return nil
	}
	if err := d.readServices(ctx); err != nil {
		return err
	}
	for q := (notify.DeliveryQuery{From: d.over.From, To: d.over.To, Status: notify.Failed, Service: d.Service}); ; {
		page, next, err := notify.Deliveries(ctx, d.DB, q)
		if c.FailedDeliveries, q.Cursor = append(c.FailedDeliveries, page...), next; err != nil || next == 0 {
			return err
		}
	}
}

// readServices covers each service that had a line in the week, or a request in the week before.
func (d *draft) readServices(ctx context.Context) error {
	type service struct {
		ServiceCoverage
		logged map[int]bool // by hour of the week
	}
	services := map[string]*service{}
	log := func(name string, t time.Time) *service {
		if services[name] == nil {
			services[name] = &service{ServiceCoverage{Service: name, Gaps: []metrics.Range{}}, map[int]bool{}}
		}
		if !t.Before(d.over.From) {
			services[name].logged[int(t.Sub(d.over.From)/time.Hour)] = true
		}
		return services[name]
	}
	lifetimes, err := d.reader.ServiceLifetimes(ctx, d.Service)
	if err != nil {
		return err
	}
	var names []metrics.AgentKey
	for _, life := range lifetimes {
		names = append(names, life.AgentKey)
	}
	span := metrics.Span{
		HoursFrom: d.Period.Previous().From.Truncate(time.Hour), MinutesFrom: d.over.From.Truncate(time.Hour),
		To: d.over.To,
	}
	if err := d.reader.ServiceSamples(ctx, names, span, []metrics.Count{metrics.Requests}, func(s *metrics.Sample) {
		log(s.Service, s.Start)
	}); err != nil {
		return err
	}
	type row struct {
		Service       string    `ch:"service"`
		Hour          time.Time `ch:"hour"`
		Rejected      uint64    `ch:"rejected"`
		Skipped       uint64    `ch:"skipped"`
		SkippedWrites uint64    `ch:"skipped_writes"`
	}
	if err := store.Each(ctx, d.DB, `
		SELECT service, hour, sum(rejected) AS rejected, sum(skipped) AS skipped, sum(skipped_writes) AS skipped_writes
		FROM unstored_counts
		WHERE hour >= {from:DateTime('UTC')} AND hour < {to:DateTime('UTC')} AND ({service:String} = '' OR service = {service:String})
		GROUP BY service, hour`, d.over.Args(d.Args()...), func(r *row) error {
		log(r.Service, r.Hour.Add(time.Hour-time.Minute)) // in a half-hour zone a UTC hour touches two of the week's
		s := log(r.Service, r.Hour)
		s.RejectedLines, s.SkippedLines, s.SkippedWrites = s.RejectedLines+r.Rejected, s.SkippedLines+r.Skipped,
			s.SkippedWrites+r.SkippedWrites
		return nil
	}); err != nil {
		return fmt.Errorf("reading skipped and rejected lines: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(services)) {
		s := services[name]
		for s.Hours = 0; ; s.Hours++ {
			from := d.over.From.Add(time.Duration(s.Hours) * time.Hour)
			if from.Add(time.Hour).After(d.over.To) {
				break
			}
			if !s.logged[s.Hours] && !d.report.Coverage.countsExpired(from) {
				s.addGap(metrics.Range{From: from, To: from.Add(time.Hour)})
			}
		}
		d.report.Coverage.Services = append(d.report.Coverage.Services, s.ServiceCoverage)
	}
	return nil
}

func (s *ServiceCoverage) addGap(hour metrics.Range) {
	s.HoursWithoutLogs++
	if n := len(s.Gaps); n > 0 && s.Gaps[n-1].To.Equal(hour.From) {
		s.Gaps[n-1].To = hour.To
	} else {
		s.Gaps = append(s.Gaps, hour)
	}
}
