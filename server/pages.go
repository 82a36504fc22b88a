package server

import (
	"net/http"

	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/access"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/endpoint"
	"github.com/agentvitals/agentvitals/server/web"
)

func (s *Server) mountPages(r endpoint.Router) {
	api.MountOpenAPI(r)
	web.Mount(r, web.Options{
		DB: s.options.DB, Monitor: s.monitor,
		Numbers:      func() metrics.Config { return s.config.Load().Numbers },
		HasReceivers: func() bool { return len(s.config.Load().Notify.Receivers) > 0 },
		HasTokens:    func() bool { return len(s.config.Load().Tokens) > 0 },
		IsAdmin: func(r *http.Request) bool {
			_, refusal := s.guard.Check(r, access.Admin)
			return refusal == nil
		},
		Challenge: challenge,
		PublicURL: s.options.PublicURL, Simulated: s.options.Simulated,
	})
}
