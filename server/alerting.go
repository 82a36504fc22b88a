package server

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var errSpooled = errors.New("requests wait in the spool")

// Evaluate applies the rules as of now. While requests wait in the spool it
// refuses, since their absence would look like silence or like recovery.
func (s *Server) Evaluate(ctx context.Context) error {
	if waiting := s.spool.Size(); waiting > 0 {
		return fmt.Errorf("%d bytes of %w", waiting, errSpooled)
	}
	return s.evaluator.Evaluate(ctx, s.options.Now())
}

// keepEvaluating evaluates until ctx ends, at whatever interval the configuration then gives.
func (s *Server) keepEvaluating(ctx context.Context) {
	for {
		next := time.After(time.Duration(s.config.Load().Alerts.Interval))
		if err := s.Evaluate(ctx); errors.Is(err, errSpooled) {
			s.options.Log.Warn("the rules are not evaluated", "because", err)
		} else if err != nil && ctx.Err() == nil {
			s.options.Log.Error("evaluating the rules failed", "error", err)
		}
		select {
		case <-next:
		case <-ctx.Done():
			return
		}
	}
}
