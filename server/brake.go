package server

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/brake"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/reach"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/access"
)

// brakePatience is how long a start waits for the brake's holds and budgets.
const brakePatience = 20 * time.Second

// prepareBrake reads the holds and the budgets before the first verdict, so that a restart frees nobody
// and lets no loop through. It needs the evaluator.
func (s *Server) prepareBrake(ctx context.Context) {
	o := s.options
	s.brake = brake.New(brake.Options{
		Monitor: s.monitor, Reader: metrics.NewReader(o.DB), Secrets: request.NewSecrets(s.hashKey),
		HoldsChanged: func() { s.evaluator.Load().Wake() }, Now: o.Now, Log: o.Log,
	})
	s.brake.Reconfigure(o.Config.Brake, s.decoder)
	ctx, cancel := context.WithTimeout(ctx, brakePatience)
	defer cancel()
	err := s.brake.SyncHolds(ctx)
	if o.Config.Brake.Enforces() || o.Manual { // a large fleet's budgets take seconds, in which no post is answered
		err = errors.Join(err, s.brake.Learn(ctx))
	}
	if err != nil {
		o.Log.Warn("the brake lets requests pass until it has read its holds and budgets", "error", err)
	}
}

// Brake returns the brake, whose jobs are the caller's to run with Options.Manual.
func (s *Server) Brake() *brake.Brake { return s.brake }

func (s *Server) brakeJobs() []job {
	interval := brake.SyncInterval
	if s.options.Engine != nil { // there is no other instance
		interval *= 10
	}
	return []job{
		{
			doing: "storing and reading holds", run: s.brake.SyncHolds,
			interval: each(brake.SyncInterval), await: func(ctx context.Context) { s.brake.AwaitSync(ctx, interval) },
			problem: health.Problem{
				Cause:   health.JobFailing,
				Summary: "The brake cannot store or read holds, and goes by those that it knows.",
			},
		},
		{doing: "reading the brake's budgets", interval: each(brake.LearnInterval), run: s.brake.Learn},
	}
}

// withVerdicts answers verdicts ahead of the router, which knows only some methods and would redirect some paths.
func (s *Server) withVerdicts(router http.Handler) http.Handler {
	verdicts := s.brake.Handler(s.authorizeVerdict)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, brake.PathPrefix) {
			verdicts.ServeHTTP(w, r)
		} else {
			router.ServeHTTP(w, r)
		}
	})
}

// authorizeVerdict shows the guard the gateway's token alone. Every other header is the client's.
func (s *Server) authorizeVerdict(r *http.Request) (reach.Reach, *apierror.Error) {
	gateway := *r
	gateway.Method, gateway.Header = http.MethodGet, http.Header{}
	if token := r.Header.Get(brake.TokenHeader); token != "" {
		gateway.Header.Set("Authorization", "Bearer "+token)
	}
	caller, refusal := s.guard.CheckWithinReach(&gateway, access.Ingest)
	return caller.Reach, refusal
}
