package server

import (
	"context"
)

// Evaluate applies the rules as of now. While requests wait in a spool
// nothing resolves, since their absence would look like silence or like recovery.
func (s *Server) Evaluate(ctx context.Context) error {
	s.evaluating.Lock()
	defer s.evaluating.Unlock()
	return s.evaluator.Load().Evaluate(ctx, s.options.Now(), s.Coverage())
}
