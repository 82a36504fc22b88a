package server

import (
	"context"

	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/api"
)

func (s *Server) mountReports(r api.Router) {
	api.MountReports(r, reports.Archive{DB: s.options.DB}, s.reporter)
}

func (s *Server) reporter() (reports.Reporter, reports.Config) {
	file := s.config.Load()
	return reports.Reporter{
		DB: s.options.DB, Monitor: s.alerting.monitor, Outbox: s.alerting.outbox, Numbers: file.Numbers, Simulated: s.options.Simulated,
	}, file.Reports
}

// ProduceReports stores and announces each weekly report that is due. It
// waits while the spool holds requests, which may be of the week in question.
func (s *Server) ProduceReports(ctx context.Context) error {
	if s.spool.Size() > 0 {
		return nil
	}
	reporter, config := s.reporter()
	return reporter.Produce(ctx, config, s.started, s.options.Now())
}
