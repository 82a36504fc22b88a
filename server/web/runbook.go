package web

import (
	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/server/runbook"
)

type runbookPage struct {
	frame
	Entries []runbook.Entry
}

// runbook needs no database, since monitor_degraded links to it.
func (s *site) runbook(c *gin.Context) error {
	return render(c, "runbook.html", runbookPage{
		s.bareFrame(c, "runbook"), runbook.Entries(new(s.Monitor.Config().Policy)),
	})
}
