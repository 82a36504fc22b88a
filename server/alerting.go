package server

import (
	"context"
	"errors"
	"fmt"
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
