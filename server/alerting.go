package server

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/config"
)

// alerting is the way from the counts to the receivers. With NoEvaluate the
// evaluator and the outbox never run, and the endpoints answer from the database.
type alerting struct {
	monitor   *alerts.Monitor
	evaluator *alerts.Evaluator
	outbox    *notify.Outbox
	log       *slog.Logger
}

func (s *Server) newAlerting() (*alerting, error) {
	o := s.options
	monitor := alerts.NewMonitor(o.DB, o.Config.Alerts)
	outbox := notify.NewOutbox(o.DB, o.Config.Notify, o.PublicURL.String(), o.Now, o.Log)
	return &alerting{monitor, alerts.NewEvaluator(monitor, outbox), outbox, o.Log}, s.registry.Register(outbox)
}

func (a *alerting) mount(r api.Router) {
	api.MountAgents(r, a.monitor)
	api.MountAlerts(r, a.monitor)
	api.MountSilences(r, a.monitor)
	api.MountPhases(r, a.monitor)
	api.MountChanges(r, a.monitor)
	api.MountDeliveries(r, a.outbox)
}

func (a *alerting) deliver(ctx context.Context) {
	if err := a.outbox.Run(ctx); err != nil {
		a.log.Error("delivering notifications has stopped", "error", err)
	}
}

func (a *alerting) evaluate(ctx context.Context, now time.Time) error {
	return a.evaluator.Evaluate(ctx, now)
}

func (a *alerting) reconfigure(file config.File) {
	a.monitor.Reconfigure(file.Alerts)
	a.outbox.Reconfigure(file.Notify)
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
