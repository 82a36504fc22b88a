package server

import (
	"context"
)

// Evaluate applies the rules as of now. While requests wait in the spool
// nothing resolves, since their absence would look like silence or like recovery.
func (s *Server) Evaluate(ctx context.Context) error {
	return s.evaluator.Evaluate(ctx, s.options.Now(), s.spool.Size() == 0)
}
