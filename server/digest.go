package server

import (
	"context"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// SendDigest queues the daily digest of notices if one has come due.
func (s *Server) SendDigest(ctx context.Context) error {
	config, now := s.config.Load().Notify, s.options.Now()
	from, to := config.Digest.Latest(now)
	if len(config.Receivers) == 0 || to.Equal(s.digestedTo) {
		return nil
	}
	found, err := s.monitor.Alerts(ctx, alerts.AlertQuery{
		Severity: rules.Notice, Range: metrics.Range{From: from, To: to},
	}, now)
	if err != nil {
		return err
	}
	var notices []notify.Notice
	for _, a := range found {
		if !a.Silenced {
			notices = append(notices, notify.Notice{
				Subject: notify.Subject{Service: a.Service, AgentID: a.AgentID, Principal: a.Principal},
				Rule:    string(a.Rule), Summary: a.Summary, Open: a.State == alerts.Firing,
			})
		}
	}
	if err := s.outbox.Digest(ctx, from, to, notices); err != nil {
		return err
	}
	s.digestedTo = to
	return nil
}
