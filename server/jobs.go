package server

import (
	"context"
	"time"

	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/panics"
	"github.com/agentvitals/agentvitals/metrics"
)

// A job is work that the service does again and again. Neither an error nor a panic ends it.
type job struct {
	doing string // such as "applying retention"
	// interval is nil for a loop, which returns only at shutdown or with a panic.
	interval func() time.Duration
	run      func(context.Context) error
	// await, if set, takes the place of the interval after a run that succeeded.
	await func(context.Context)
	// problem goes on the health board while it keeps failing. The default is a warning that names it.
	problem health.Problem
}

func each(interval time.Duration) func() time.Duration {
	return func() time.Duration { return interval }
}

const seeTheLog = "The service's log has the cause."

// jobs returns all that runs in the background but the writer, which must outlast the requests in progress.
func (s *Server) jobs() (jobs []job) {
	o := s.options
	if !o.NoEvaluate {
		jobs = append(jobs, job{doing: "delivering messages", run: s.outbox.Run})
	}
	if o.Manual {
		return jobs
	}
	jobs = append(jobs,
		job{doing: "probing storage", interval: each(probeInterval), run: s.Probe},
		job{doing: "watching for problems", interval: each(time.Second), run: s.CheckHealth})
	jobs = append(jobs, s.brakeJobs()...)
	if o.Engine != nil {
		jobs = append(jobs, job{doing: "keeping disk space in reserve", run: o.Engine.KeepReserve})
	}
	if lease := s.election.lease; lease != nil {
		return append(jobs, job{doing: "renewing the lease", interval: lease.Interval, run: s.renewLease})
	}
	return append(jobs, s.evaluatorJobs()...)
}

// evaluatorJobs returns what runs on only one of the instances that share a database.
func (s *Server) evaluatorJobs() (jobs []job) {
	o := s.options
	refresh := func(ctx context.Context) error {
		return s.refresher.Run(ctx,
			metrics.Surroundings{Poll: o.leisure(), Settle: s.intake.Settle, Yield: s.intake.AwaitLull, Log: o.Log})
	}
	evaluationInterval := func() time.Duration { return time.Duration(s.config.Load().Alerts.Interval) }
	return append(jobs,
		job{doing: "refreshing the counts", run: refresh, problem: health.Problem{
			Cause: health.CountingStalled, Critical: true,
			Summary: "Counting keeps failing, so new requests raise no alert.",
		}},
		job{
			doing: "evaluating the rules", interval: evaluationInterval, run: s.Evaluate,
			await: func(ctx context.Context) { s.evaluator.Load().Await(ctx, o.Now()) },
			problem: health.Problem{
				Cause: health.EvaluationFailing, Critical: true,
				Summary: "Evaluating the rules keeps failing, so no alert fires or resolves.",
			},
		},
		job{doing: "storing the alert about agentvitals", interval: each(time.Second), run: s.StoreOwnAlert},
		job{doing: "reading the silences", interval: each(30 * time.Second), run: s.silences.refresh},
		job{doing: "erasing", interval: each(5 * time.Second), run: s.Erase},
		job{doing: "applying retention", interval: each(time.Hour), run: s.Expire},
		job{doing: "sending the daily digest", interval: each(time.Minute), run: s.SendDigest},
		job{doing: "producing the weekly report", interval: each(time.Minute), run: s.ProduceReports})
}

// keep runs a job now and then at each interval, until ctx ends. After a failure it tries again within a minute.
func (s *Server) keep(ctx context.Context, j job) {
	if j.problem.Cause == "" {
		j.problem = health.Problem{Cause: health.JobFailing, Summary: "The job of " + j.doing + " keeps failing."}
	}
	j.problem.SuggestedFix = seeTheLog
	for failures, logged := 0, ""; ctx.Err() == nil; {
		began, pause := time.Now(), time.Second
		if j.interval != nil {
			pause = j.interval()
		}
		err := s.runOnce(ctx, j)
		if err == nil || ctx.Err() != nil {
			failures, logged = 0, ""
			s.health.Report(j.doing)
		} else {
			if failures++; failures > 1 {
				s.health.Report(j.doing, j.problem)
			}
			if err.Error() != logged { // or an outage would fill the log
				logged = err.Error()
				s.options.Log.Error(j.doing+" failed", "error", err)
			}
			pause = min(pause, time.Minute)
		}
		if err == nil && j.await != nil {
			j.await(ctx)
			continue
		}
		select {
		case <-time.After(pause - time.Since(began)):
		case <-ctx.Done():
		}
	}
}

func (s *Server) runOnce(ctx context.Context, j job) error {
	if j.interval == nil { // a loop has recovered once it has run for a while
		defer time.AfterFunc(time.Minute, func() { s.health.Report(j.doing) }).Stop()
	}
	return panics.Catch(func() error { return j.run(ctx) })()
}
