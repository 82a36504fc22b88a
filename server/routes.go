package server

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/access"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

func (s *Server) routes() http.Handler {
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.HandleMethodNotAllowed = true
	router.Use(s.logFailures, gin.CustomRecoveryWithWriter(nil, recovered), func(c *gin.Context) {
		c.Header("X-Content-Type-Options", "nosniff")
		c.Header("Cross-Origin-Resource-Policy", "same-origin")
	})
	router.NoRoute(refuse(http.StatusNotFound, "not_found", "there is no such endpoint"))
	router.NoMethod(refuse(http.StatusMethodNotAllowed, "method_not_allowed", "this endpoint does not take that method"))

	router.GET("/healthz", func(c *gin.Context) { c.String(http.StatusOK, "ok\n") })
	router.GET("/readyz", s.ready)
	s.intake.Mount(router.Group("", s.require(access.Ingest)))

	strict := api.RefuseUnknownParameters()
	r := endpoint.Router{
		Read:  router.Group("", s.require(access.Read), strict),
		Admin: router.Group("", s.require(access.Admin), strict),
		Now:   s.options.Now,
	}
	r.Read.GET("/metrics", gin.WrapH(promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})))
	r.Admin.GET("/v1/backup", s.getBackup)
	reader := metrics.NewReader(s.options.DB)
	api.MountRequests(r, reader)
	numbers := func() metrics.Config { return s.config.Load().Numbers }
	api.MountUnresolved(r, reader, numbers)
	api.MountRetries(r, reader, numbers)
	api.MountAgents(r, s.monitor)
	api.MountAlerts(r, s.monitor)
	api.MountSilences(r, s.monitor)
	api.MountPhases(r, s.monitor)
	api.MountChanges(r, s.monitor)
	api.MountDeliveries(r, s.options.DB, s.outbox)
	api.MountReports(r, reports.Archive{DB: s.options.DB}, s.reporter)
	s.mountPages(r)
	return router
}

// challenge makes a browser ask for a token.
const challenge = `Basic realm="agentvitals: any name, and a token as the password", charset="UTF-8"`

func (s *Server) require(scope access.Scope) gin.HandlerFunc {
	return func(c *gin.Context) {
		caller, refusal := s.guard.Check(c.Request, scope)
		if refusal == nil {
			endpoint.SetCaller(c, caller)
			return
		}
		if refusal.Status == http.StatusUnauthorized {
			c.Header("WWW-Authenticate", challenge)
		}
		endpoint.Fail(c, refusal)
	}
}

// ready succeeds while ClickHouse answers on every shard.
func (s *Server) ready(c *gin.Context) {
	ctx, cancel := context.WithTimeout(c.Request.Context(), 3*time.Second)
	defer cancel()
	if err := s.options.DB.CheckSchema(ctx); err != nil {
		endpoint.Fail(c, err)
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
