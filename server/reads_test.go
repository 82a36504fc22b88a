package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/server/endpoint"
)

// slowReads is a service whose reads of agents take a given time, and whose other requests take none.
type slowReads struct {
	*Server
	router *gin.Engine

	callers  sync.WaitGroup
	mu       sync.Mutex
	outcomes map[string]int // by "PATH STATUS AFTER"
}

func newSlowReads(takes time.Duration) *slowReads {
	gin.SetMode(gin.ReleaseMode)
	s := &slowReads{Server: &Server{reads: newReads(func() {})}, router: gin.New(), outcomes: map[string]int{}}
	s.router.Use(s.takeTurn)
	s.router.Any("/v1/silences", func(*gin.Context) {})
	s.router.GET("/v1/agents", func(c *gin.Context) {
		select {
		case <-time.After(takes):
		case <-c.Request.Context().Done():
			endpoint.Fail(c, c.Request.Context().Err())
		}
	})
	return s
}

func (s *slowReads) call(times int, method, path string) {
	for range times {
		s.callers.Go(func() {
			reply, began := httptest.NewRecorder(), time.Now()
			s.router.ServeHTTP(reply, httptest.NewRequest(method, path, nil))
			s.mu.Lock()
			defer s.mu.Unlock()
			s.outcomes[fmt.Sprint(path, " ", reply.Code, " ", time.Since(began))]++
		})
	}
	synctest.Wait()
}

func (s *slowReads) want(t *testing.T, outcomes map[string]int) {
	t.Helper()
	s.callers.Wait()
	if diff := cmp.Diff(outcomes, s.outcomes); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestCostlyReadsQueueBrieflyOrAreRefusedAndHoldUpNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlowReads(4 * time.Second)
		s.call(100, http.MethodGet, "/v1/agents")
		s.call(1, http.MethodGet, "/v1/silences")
		s.call(1, http.MethodPost, "/v1/silences")
		s.want(t, map[string]int{
			"/v1/agents 200 4s": 2, "/v1/agents 200 8s": 2, "/v1/agents 200 12s": 2,
			"/v1/agents 503 10s": 60, "/v1/agents 503 0s": 34, "/v1/silences 200 0s": 2,
		})
	})
}

func TestAReadEndsAtItsDeadlineOrWhenClickHouseIsFoundFrozen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlowReads(time.Hour)
		s.call(1, http.MethodGet, "/v1/agents")
		s.callers.Wait()

		s.call(5, http.MethodGet, "/v1/agents")
		time.Sleep(7 * time.Second)
		s.reads.setFrozen(true)
		s.call(1, http.MethodGet, "/v1/silences")
		s.reads.setFrozen(false)
		s.call(1, http.MethodGet, "/v1/silences")
		s.want(t, map[string]int{
			"/v1/agents 503 30s": 1, "/v1/agents 503 7s": 5, "/v1/silences 503 0s": 1, "/v1/silences 200 0s": 1,
		})
	})
}
