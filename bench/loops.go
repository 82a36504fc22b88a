package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"time"

	"github.com/agentvitals/agentvitals/simulate"
)

const loopDeletes = 400

// A receiver takes webhooks, and times how long a loop takes to be heard of.
type receiver struct {
	*httptest.Server
	heard sync.Map
}

func newReceiver() *receiver {
	r, loop := &receiver{}, regexp.MustCompile(`"agent_id":"(loop-\d+)"`)
	r.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		for _, match := range loop.FindAllSubmatch(body, -1) {
			r.heard.Store(string(match[1]), true)
		}
	}))
	return r
}

// timeLoop posts a new agent's deletes, and returns how long its webhook takes.
func (r *receiver) timeLoop(ctx context.Context, s *server) (time.Duration, error) {
	agent := fmt.Sprint("loop-", time.Now().UnixMilli())
	var body []byte
	for i := range loopDeletes {
		body = fmt.Appendf(body, `{"service":%q,"agent_id":%q,"method":"DELETE","path":"/x/%d","status":204}`+"\n",
			simulate.Projects().Name, agent, i)
	}
	posted := time.Now()
	if err := s.post(ctx, body); err != nil {
		return 0, err
	}
	err := await(ctx, agent+" is alerted on", 20*time.Millisecond, func() (bool, error) {
		_, ok := r.heard.Load(agent)
		return ok, nil
	})
	return time.Since(posted), err
}
