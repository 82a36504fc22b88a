package server

import (
	"context"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/erasure"
)

// sharedSpoolPatience is longer than it takes for a request in another instance's spool to be stored or told of.
const sharedSpoolPatience = 20 * time.Second

func (s *Server) eraser() erasure.Eraser { return erasure.Eraser{DB: s.options.DB, Monitor: s.monitor} }

// Erase carries on the erasures that have been asked for.
func (s *Server) Erase(ctx context.Context) error {
	return s.eraser().Continue(ctx, erasure.Pipeline{
		Complete: func(asked time.Time) bool {
			s.intake.Flush(ctx)
			// Another instance tells of its spool only once that is a backlog.
			othersWouldHaveSaid := s.election.lease == nil || s.options.Now().Sub(asked) > sharedSpoolPatience
			return othersWouldHaveSaid && !s.Coverage().Incomplete
		},
		Recount: func(ctx context.Context) error { s.refresher.AwaitQuickPasses(); return s.Refresh(ctx) },
		Dismiss: s.dismiss, Now: s.options.Now,
	})
}

func (s *Server) dismiss(ctx context.Context, subject erasure.Subject, erase func() error) error {
	s.evaluating.Lock()
	defer s.evaluating.Unlock()
	if err := s.evaluator.Load().Dismiss(ctx, s.options.Now(), subject.Owns); err != nil {
		return err
	}
	s.evaluator.Store(alerts.NewEvaluator(s.monitor, s.outbox)) // the old one would store what it remembers
	return erase()
}
