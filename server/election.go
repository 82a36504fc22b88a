package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/atomicfile"
	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/lease"
	"github.com/agentvitals/agentvitals/internal/wording"
)

// An election is this instance's part in choosing the evaluator.
type election struct {
	// lease is nil where there is nobody to choose among, as with the embedded engine.
	lease    *lease.Lease
	standing atomic.Pointer[lease.Standing]
	// chosen stays set while ClickHouse is away, so that someone says so.
	chosen atomic.Bool
	term   *term
}

// A term is one unbroken stretch of evaluating. Each starts from what is stored, since another may have come between.
type term struct {
	end   context.CancelFunc
	lapse *time.Timer
	work  sync.WaitGroup
}

func (s *Server) prepareElection() {
	o := s.options
	s.election.standing.Store(&lease.Standing{})
	if o.Engine != nil || o.Manual {
		s.election.chosen.Store(!o.NoEvaluate)
		return
	}
	// The id is kept with the spool, whose state it reports. The host tells copies of a data directory apart.
	file, suffix := atomicfile.State{Path: filepath.Join(o.StateDir, "instance.json"), Log: o.Log}, ""
	if file.Load(&suffix); suffix == "" {
		suffix = rand.Text()[:8]
		file.Save(suffix)
	}
	host, _ := os.Hostname() // the suffix alone will do
	s.election.lease = &lease.Lease{DB: o.DB, ID: host + "/" + suffix, Candidate: !o.NoEvaluate}
	s.election.lease.Term = cmp.Or(o.Lease, lease.DefaultTerm)
	s.outbox.Pause()
}

// renewLease starts and ends the evaluator's jobs as the lease comes and goes. ctx is the service's.
func (s *Server) renewLease(ctx context.Context) error {
	e := &s.election
	standing, err := e.lease.Renew(ctx, s.spool.Backlog() > 0)
	if err != nil {
		return err
	}
	e.standing.Store(&standing)
	held := !standing.HeldUntil.IsZero()
	switch wasChosen := e.chosen.Swap(held); {
	case held && e.term != nil && e.term.lapse.Stop():
		e.term.lapse.Reset(time.Until(standing.HeldUntil))
	case held:
		s.endTerm()
		s.beginTerm(ctx, standing.HeldUntil)
	case wasChosen:
		s.options.Log.Warn("another instance has taken over evaluating", "instance", e.lease.ID)
		s.endTerm()
	}
	if held {
		s.outbox.Resume()
	}
	s.health.Report("other instances", otherSpools(standing)...)
	return nil
}

func (s *Server) beginTerm(ctx context.Context, until time.Time) {
	s.options.Log.Info("this instance evaluates", "instance", s.election.lease.ID)
	t := &term{}
	ctx, t.end = context.WithCancel(ctx)
	t.lapse = time.AfterFunc(time.Until(until), func() { t.end(); s.outbox.Pause() })
	s.election.term, s.abandonedAlertsEnded = t, false
	for _, j := range s.evaluatorJobs() {
		t.work.Go(func() {
			s.keep(ctx, j)
			s.health.Report(j.doing)
		})
	}
}

// endTerm waits for the evaluator's jobs, if they run, and drops all that they knew.
func (s *Server) endTerm() {
	t := s.election.term
	if t == nil {
		return
	}
	t.lapse.Stop()
	t.end()
	s.outbox.Pause()
	t.work.Wait()
	s.outbox.Forget()
	s.health.Withdraw("refresher")
	s.evaluator.Store(alerts.NewEvaluator(s.monitor, s.outbox))
	s.election.term = nil
}

// leaveElection is the last thing that an instance does, once its jobs and its writer have stopped.
func (s *Server) leaveElection(ctx context.Context) {
	if s.election.lease == nil {
		return
	}
	s.endTerm()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
	defer cancel()
	if err := s.election.lease.Leave(ctx, s.spool.Age() > 0); err != nil {
		s.options.Log.Warn("the other instances will take this one for missing", "error", err)
	}
}

// Coverage says whether every acknowledged request is known to be in ClickHouse.
func (s *Server) Coverage() alerts.Coverage {
	others := s.election.standing.Load()
	return alerts.Coverage{
		Delay: s.spool.Age(), Incomplete: s.spool.Backlog() > 0 || len(others.Spooling)+len(others.Missing) > 0,
	}
}

// otherSpools are the evaluator's problems with instances whose requests it may not be seeing.
func otherSpools(s lease.Standing) (problems []health.Problem) {
	if s.HeldUntil.IsZero() {
		return nil
	}
	const effect = " Meanwhile no alert resolves, and no service is taken for silent."
	if s.Spooling != nil {
		problems = append(problems, health.Problem{
			Cause: health.SpoolBacklog, SuggestedFix: "See the log there, or start it again if it has stopped.",
			Summary: "Requests wait in the spool of " + wording.List(s.Spooling, 5) + "." + effect,
		})
	}
	if s.Missing != nil {
		problems = append(problems, health.Problem{
			Cause:        health.SpoolBacklog,
			Summary:      "Nothing is heard from " + wording.List(s.Missing, 5) + ", which may be spooling." + effect,
			SuggestedFix: "Start it again, or let it reach ClickHouse. If it is gone for good, this passes in an hour.",
		})
	}
	return problems
}

func (e *election) gauge() prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "agentvitals_evaluating", Help: "1 on the instance that last knew itself to be the evaluator.",
	}, func() float64 {
		if e.chosen.Load() {
			return 1
		}
		return 0
	})
}
