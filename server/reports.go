package server

import (
	"context"
	"errors"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/contract"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/config"
)

func newReporter(db *store.DB, monitor *alerts.Monitor, file *config.File) reports.Reporter {
	return reports.Reporter{
		DB: db, Monitor: monitor, Ownership: file.Notify.Ownership, Numbers: file.Numbers,
		Contract: contract.Reader{DB: db, Services: file.Formats.Services},
	}
}

func (s *Server) contract() contract.Reader {
	reporter, _ := s.reporter()
	return reporter.Contract
}

func (s *Server) reporter() (reports.Reporter, reports.Config) {
	file := s.config.Load()
	reporter := newReporter(s.readDB, s.readMonitor, file)
	reporter.Simulated = s.options.Simulated
	return reporter, file.Reports
}

// ProduceReports stores and announces each weekly report that is due. It
// waits while a spool may hold requests, which may be of the week in question.
func (s *Server) ProduceReports(ctx context.Context) error {
	coverage := s.Coverage()
	if coverage.Incomplete {
		return nil
	}
	ctx, end, err := s.reads.enter(ctx, s.reads.reports)
	if errors.Is(err, errBusy) {
		return nil // until the next minute
	} else if err != nil {
		return err
	}
	defer end()
	reporter, config := s.reporter()
	storedUpTo := s.options.Now().Add(-coverage.Delay)
	return reporter.Produce(ctx, config, s.started, storedUpTo, func(stored reports.Stored) error {
		return s.announceReport(ctx, stored)
	})
}

func (s *Server) announceReport(ctx context.Context, stored reports.Stored) error {
	file := stored.File(reports.HTML)
	a := notify.Announcement{
		ID: "weekly/" + stored.Name, Title: "Weekly agent report, " + stored.Name,
		Text: stored.Summary + " SHA-256: " + file.SHA256, Link: file.URL,
	}
	for _, format := range []reports.Format{reports.HTML, reports.CSV} {
		text, err := reports.Archive{DB: s.readDB}.Read(ctx, stored.Name, format)
		if err != nil {
			return err
		}
		a.Attachments = append(a.Attachments, notify.Attachment{
			Name:      "agentvitals-" + stored.Name + "." + string(format),
			MediaType: format.MediaType(), Text: string(text),
		})
	}
	return s.outbox.Announce(ctx, a)
}
