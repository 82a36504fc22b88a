package server

import (
	"context"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/erasure"
)

func (s *Server) eraser() erasure.Eraser { return erasure.Eraser{DB: s.options.DB, Monitor: s.monitor} }

// Erase carries on the erasures that have been asked for.
func (s *Server) Erase(ctx context.Context) error {
	return s.eraser().Continue(ctx, erasure.Pipeline{
		Complete: func() bool { s.intake.Flush(ctx); return s.Coverage() == alerts.Complete },
		Recount:  func(ctx context.Context) error { s.refresher.AwaitLivePass(); return s.Refresh(ctx) },
		Dismiss:  s.dismiss, Now: s.options.Now,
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
