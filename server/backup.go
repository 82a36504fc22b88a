package server

import (
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/backup"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// getBackup streams an archive that holds everything acknowledged before the call.
func (s *Server) getBackup(c *gin.Context) {
	if s.options.Engine == nil {
		endpoint.Fail(c, apierror.New(http.StatusConflict, "external_database",
			"this service's ClickHouse is not embedded", "back it up with ClickHouse's own BACKUP statement"))
		return
	}
	if !s.backingUp.TryLock() {
		endpoint.Fail(c, apierror.New(http.StatusConflict, "backup_in_progress", "another backup is being taken",
			"wait for it to end"))
		return
	}
	defer s.backingUp.Unlock()
	if s.intake.Flush(c.Request.Context()); s.spool.Backlog() > 0 {
		endpoint.Fail(c, apierror.Unavailable()) // the backup would lack what waits there
		return
	}
	// Every net/http server supports this.
	_ = http.NewResponseController(c.Writer).SetWriteDeadline(time.Now().Add(24 * time.Hour))

	release := s.refresher.KeepMarks()
	snapshot, err := backup.Take(c.Request.Context(), s.options.DB, s.options.Engine)
	release()
	if err != nil {
		endpoint.Fail(c, err)
		return
	}
	defer snapshot.Remove()
	by := alerts.Author{By: endpoint.Caller(c).Name, At: s.options.Now()}
	taken := alerts.Change{Author: by, Action: alerts.BackupTaken}
	if _, err := s.monitor.Record(c.Request.Context(), taken); err != nil {
		endpoint.Fail(c, err)
		return
	}
	c.Header("Content-Type", "application/x-tar")
	c.Header("Content-Disposition", `attachment; filename="agentvitals-backup.tar"`)
	if err := snapshot.Archive(c.Writer); err != nil {
		_ = c.Error(err) // for the log; the caller sees an archive without its end
	}
}
