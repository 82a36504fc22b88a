package brake

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

const (
	// LearnInterval is how often tallies are corrected by the log.
	LearnInterval = 2 * time.Second
	learnTimeout  = 5 * time.Minute

	// A loop can spend its budget before any query could answer, so every budget above the least is read ahead:
	// each hour, or less often where nobody asks for verdicts. A baseline ends many hours back, and changes slowly.
	surveyInterval, idleSurveyInterval = time.Hour, 6 * time.Hour
	// A caller that nears its budget has it read again once it is this old.
	budgetLife = 15 * time.Minute

	// A caller is watched for as long as its log usually takes to come.
	watchFor = 2 * time.Minute
	// Past fewWatched callers only those that near a budget are watched, and past mostWatched none.
	fewWatched, mostWatched = 200, 2000
	// nearing is the share of the least budget, as one in so many, from which a caller nears it.
	nearing = 3
)

// budgets are those of agents and principals, as last read.
type budgets struct {
	// known is nil until the first survey.
	known map[rules.Subject]readBudget
	// families has the largest budget among the ids that differ only in a version, for a version that is new.
	families map[rules.Subject]*rules.Budget
	first    map[*rules.Policy]*rules.Budget

	surveyedAt time.Time
	inUse      bool // there has been a verdict since then
	// outdated means that the configuration or the past has changed since. No survey is due before restUntil.
	outdated  bool
	restUntil time.Time
}

type readBudget struct {
	*rules.Budget
	at time.Time
}

func (all *budgets) of(subject rules.Subject, policyOf func(metrics.AgentKey) *rules.Policy) *rules.Budget {
	if all.known == nil {
		return nil
	}
	if read := all.known[subject]; read.Budget != nil {
		return read.Budget
	}
	if len(all.families) > 0 {
		if family := familyOf(subject); family != subject && all.families[family] != nil {
			return all.families[family]
		}
	}
	policy := policyOf(subject.AgentKey)
	if all.first[policy] == nil {
		all.first[policy] = policy.FirstBudget()
	}
	return all.first[policy]
}

func familyOf(subject rules.Subject) rules.Subject {
	subject.AgentID = rules.WithoutVersion(subject.AgentID)
	return subject
}

func (all *budgets) outdate(restUntil time.Time) {
	if all.outdated = true; restUntil.IsZero() || restUntil.After(all.restUntil) {
		all.restUntil = restUntil
	}
}

func (all *budgets) surveyDue(now time.Time) bool {
	age := now.Sub(all.surveyedAt).Abs()
	return all.known == nil || all.outdated && !now.Before(all.restUntil) ||
		age >= idleSurveyInterval || age >= surveyInterval && all.inUse
}

// CountsChanged takes note of changes to the counts, since a backfill changes budgets. It returns quickly.
func (b *Brake) CountsChanged(changes []metrics.Change) {
	now, gap := b.options.Now(), time.Duration(b.options.Monitor.Config().Rules.RunawayLoop.BaselineGap)
	if slices.ContainsFunc(changes, func(c metrics.Change) bool { return c.Urgent && now.Sub(c.Since) > gap }) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.budgets.outdate(now.Add(LearnInterval)) // more may be on its way
	}
}

func (b *Brake) watch(caller rules.Subject, destroyed uint64, now time.Time) {
	_, watched := b.watched[caller]
	if n := len(b.watched); watched || n < fewWatched || n < mostWatched && b.nears(caller, destroyed) {
		b.watched[owned(caller)] = now
	}
}

func (b *Brake) nears(caller rules.Subject, destroyed uint64) bool {
	return destroyed >= b.gate.policyOf(caller.AgentKey).LeastBudget()/nearing
}

// Learn reads the budgets that are due, and corrects the tallies of the callers that are destroying by what the
// log shows of them. Only one call may run at a time. While it fails, the brake goes by what it knew.
func (b *Brake) Learn(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, learnTimeout)
	defer cancel()
	now := b.options.Now()
	b.sweep(now)
	if err := b.survey(ctx, now); err != nil {
		return err
	}
	if err := b.correct(ctx, now); err != nil {
		return err
	}
	fresh, err := b.readBudgets(ctx, b.staleBudgets(now), now)
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.Copy(b.budgets.known, fresh)
	return err
}

func (b *Brake) sweep(now time.Time) {
	if now.Sub(b.sweptAt).Abs() < time.Minute {
		return
	}
	b.sweptAt = now
	b.mu.Lock()
	defer b.mu.Unlock()
	b.gate.tallies.sweep(minuteOf(now), func() {
		b.mu.Unlock()
		runtime.Gosched()
		b.mu.Lock()
	})
}

// survey reads every budget that may be above the least, if that is due.
func (b *Brake) survey(ctx context.Context, now time.Time) (err error) {
	b.mu.Lock()
	due := b.budgets.surveyDue(now)
	if due {
		b.budgets.outdated, b.budgets.inUse = false, false
	}
	b.mu.Unlock()
	if !due {
		return nil
	}

	began, config, destroyers := time.Now(), b.options.Monitor.Config(), map[rules.Subject]bool{}
	var length time.Duration
	for _, policy := range config.EachPolicy() {
		length = max(length, policy.HistoryLength())
	}
	var known map[rules.Subject]readBudget
	baseline := metrics.Window(now, length)
	if err = b.options.Reader.Destroyers(ctx, baseline, quietHour(config), func(d *metrics.Destroyer) {
		destroyers[rules.Subject{AgentKey: d.AgentKey, Principal: d.Principal}] = true
	}); err == nil {
		known, err = b.readBudgets(ctx, slices.Collect(maps.Keys(destroyers)), now)
	}
	families := map[rules.Subject]*rules.Budget{}
	for subject, read := range known {
		family := familyOf(subject)
		if read.Budget != nil && (families[family] == nil || families[family].Limit("") < read.Limit("")) {
			families[family] = read.Budget
		}
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	// However often the past changes, surveys take no more than a twentieth of the time.
	if rested := now.Add(20 * time.Since(began)); rested.After(b.budgets.restUntil) {
		b.budgets.restUntil = rested
	}
	if err != nil {
		b.budgets.outdated = true
		return err
	}
	b.budgets.known, b.budgets.families, b.budgets.surveyedAt = known, families, now
	return nil
}

func quietHour(config alerts.Config) uint64 {
	least := uint64(rules.Unlimited)
	for _, policy := range config.EachPolicy() {
		least = min(least, policy.QuietHour())
	}
	return least
}

// readBudgets returns an entry for each subject. That of an agent which has never been counted has no budget.
func (b *Brake) readBudgets(
	ctx context.Context, subjects []rules.Subject, now time.Time,
) (map[rules.Subject]readBudget, error) {
	read := make(map[rules.Subject]readBudget, len(subjects))
	for _, subject := range subjects {
		read[subject] = readBudget{at: now}
	}
	if err := b.options.Monitor.Observe(ctx, subjects, metrics.Window(now, time.Minute), func(o *rules.Observation) {
		o.MoveTo(now, "")
		read[o.Subject] = readBudget{o.Budget(), now}
	}); err != nil {
		return nil, err
	}
	return read, nil
}

// staleBudgets returns the agents and principals that near a budget which has not been read of late.
func (b *Brake) staleBudgets(now time.Time) []rules.Subject {
	b.mu.Lock()
	defer b.mu.Unlock()
	stale := map[rules.Subject]bool{}
	for caller := range b.watched {
		if t := b.gate.tallies.bySubject[accountable(caller)]; t == nil || !b.nears(caller, t.destroyed()) {
			continue
		}
		for _, subject := range [...]rules.Subject{{AgentKey: caller.AgentKey}, accountable(caller)} {
			if now.Sub(b.budgets.known[subject].at).Abs() >= budgetLife && len(stale) < fewWatched {
				stale[subject] = true
			}
		}
	}
	return slices.Collect(maps.Keys(stale))
}

// correct gives the watched tallies what the log shows.
func (b *Brake) correct(ctx context.Context, now time.Time) error {
	b.mu.Lock()
	watched := maps.Clone(b.watched)
	maps.DeleteFunc(b.watched, func(_ rules.Subject, last time.Time) bool { return now.Sub(last) > watchFor })
	b.mu.Unlock()
	if len(watched) == 0 {
		return nil
	}
	var subjects []rules.Subject
	for caller := range watched {
		subjects = append(subjects, accountable(caller))
	}
	logged, err := b.options.Monitor.Logged(ctx, subjects, now, longestWindow(b.options.Monitor.Config()))
	if err != nil {
		return err
	}
	for caller := range watched {
		b.mu.Lock()
		b.gate.correct(caller, logged[accountable(caller)], now)
		b.mu.Unlock()
	}
	return nil
}
