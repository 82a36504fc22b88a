package server

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/access"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/endpoint"
	"github.com/agentvitals/agentvitals/server/web"
)

func (s *Server) routes() http.Handler {
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.HandleMethodNotAllowed = true
	router.Use(s.logFailures, gin.CustomRecoveryWithWriter(nil, recovered))
	router.Use(endpoint.ShowBrowsers(web.ShowFailure), func(c *gin.Context) {
		c.Header("X-Content-Type-Options", "nosniff")
		c.Header("Cross-Origin-Resource-Policy", "same-origin")
	})
	router.NoRoute(refuse(http.StatusNotFound, "not_found", "there is no such endpoint"))
	router.NoMethod(refuse(http.StatusMethodNotAllowed, "method_not_allowed",
		"this endpoint does not take that method"))

	router.GET("/healthz", func(c *gin.Context) { c.String(http.StatusOK, "ok\n") })
	router.GET("/readyz", s.ready)
	s.mountSignIn(router)
	s.intake.Mount(router.Group("", s.require(access.Ingest)))
	router.GET("/metrics", s.require(access.Scrape),
		gin.WrapH(promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})))

	guarded := func(more ...gin.HandlerFunc) endpoint.Router {
		more = append([]gin.HandlerFunc{api.RefuseUnknownParameters, s.noteChanges}, more...)
		return endpoint.Router{
			Read:  router.Group("", s.require(access.Read)).Group("", more...),
			Admin: router.Group("", s.require(access.Admin)).Group("", more...),
			Now:   s.options.Now,
		}
	}
	// These wait for no turn. The pages take theirs themselves, so that a refusal is a page too.
	direct := guarded()
	direct.Admin.GET("/v1/backup", s.getBackup)
	api.MountOpenAPI(direct)
	api.MountHealth(direct, s.watcher.Problems)
	api.MountReceiverTest(direct, s.outbox)
	api.MountHolds(direct, s.brake, s.monitor)
	s.mountPages(direct)
	s.mountAPI(guarded(s.takeTurn))
	return router
}

func (s *Server) numbers() metrics.Config { return s.config.Load().Numbers }

func (s *Server) mountAPI(r endpoint.Router) {
	reader := metrics.NewReader(s.readDB)
	api.MountRequests(r, reader)
	api.MountExport(r, reader)
	api.MountUnresolved(r, s.readDB, s.numbers)
	api.MountRetries(r, s.readDB, s.numbers)
	api.MountContract(r, s.contract)
	api.MountAgents(r, s.readMonitor)
	api.MountAlerts(r, s.readMonitor)
	api.MountSilences(r, s.monitor) // a change must not fail for the memory that readers hold
	api.MountAcknowledgements(r, s.monitor)
	api.MountPhases(r, s.monitor)
	api.MountChanges(r, s.readMonitor)
	api.MountErasure(r, s.eraser(), s.spool.Damaged)
	api.MountDeliveries(r, s.readDB)
	api.MountReports(r, reports.Archive{DB: s.readDB}, s.reporter)
}

func (s *Server) mountPages(r endpoint.Router) {
	web.Mount(r, web.Options{
		DB: s.readDB, Monitor: s.readMonitor, Numbers: s.numbers, Problems: s.watcher.Problems, Admit: s.reads.admit,
		Reporter: s.reporter, Brake: s.brake,
		HasReceivers: func() bool { return len(s.config.Load().Notify.Receivers) > 0 },
		HasTokens:    func() bool { return len(s.config.Load().Tokens) > 0 },
		Challenge:    challenge, PublicURL: s.options.PublicURL, Simulated: s.options.Simulated,
	})
}

// challenge makes a browser ask for a token.
const challenge = `Basic realm="agentvitals: any name, and a token as the password", charset="UTF-8"`

// require is the one place where a request is let in.
func (s *Server) require(scope access.Scope) gin.HandlerFunc {
	return func(c *gin.Context) {
		caller, refusal := s.guard.CheckWithinReach(c.Request, scope)
		if refusal == nil {
			refusal = confine(c, scope, caller)
		}
		if refusal == nil {
			endpoint.SetCaller(c, caller)
			return
		}
		if refusal.Code == "unauthorized" && s.offerSignIn(c) {
			return
		}
		if refusal.Code == "missing_scope" && endpoint.FromBrowser(c) && !caller.Person {
			refusal.Status = http.StatusUnauthorized // or it would never ask for another token
		}
		if refusal.Status == http.StatusUnauthorized {
			c.Header("WWW-Authenticate", challenge)
		}
		endpoint.Fail(c, refusal)
	}
}

func (s *Server) takeTurn(c *gin.Context) {
	done, err := s.reads.admit(c)
	if err != nil {
		endpoint.Fail(c, err)
		return
	}
	defer done()
	c.Next()
}

// noteChanges learns of a silence before its reply is sent, so that one set for ClickHouse's maintenance holds during
// it.
func (s *Server) noteChanges(c *gin.Context) {
	c.Next()
	if c.Request.Method != http.MethodGet && c.Writer.Status() < http.StatusBadRequest {
		s.silences.current(c.Request.Context())
	}
}

// ready succeeds while ClickHouse answers on every shard. Any other problem is only named: taking the
// instance out of service would cure none, and would hide the pages that explain it.
func (s *Server) ready(c *gin.Context) {
	ctx, cancel := context.WithTimeout(c.Request.Context(), 3*time.Second)
	defer cancel()
	if err := s.options.DB.CheckSchema(ctx); err != nil {
		endpoint.Fail(c, err)
		return
	}
	var causes []string
	for _, p := range s.watcher.Problems() {
		if !slices.Contains(causes, string(p.Cause)) {
			causes = append(causes, string(p.Cause))
		}
	}
	if causes != nil {
		c.String(http.StatusOK, "ready, but degraded: %s\n", strings.Join(causes, ", "))
		return
	}
	c.String(http.StatusOK, "ready\n")
}

// logFailures logs the causes that replies leave out. It names the route and
// never the URL, whose query may hold anything.
func (s *Server) logFailures(c *gin.Context) {
	c.Next()
	if last := c.Errors.Last(); last != nil && c.Request.Context().Err() == nil {
		s.options.Log.Error("a request failed", "method", c.Request.Method, "route", c.FullPath(), "error", last.Err)
	}
}

func recovered(c *gin.Context, cause any) {
	endpoint.Fail(c, apierror.New(http.StatusInternalServerError, "internal_error",
		"agentvitals has a bug", "report it, with the stack trace in the service's log"))
	_ = c.Error(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
}

func refuse(status int, code, message string) gin.HandlerFunc {
	return func(c *gin.Context) {
		endpoint.Fail(c, apierror.New(status, code, message, "/openapi.json lists the endpoints"))
	}
}
