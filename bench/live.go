package main

import (
	"context"
	"sync"
	"time"

	"github.com/agentvitals/agentvitals/simulate"
)

// liveTraffic is a fleet's requests, which are posted as their times come.
type liveTraffic struct {
	// caughtUp is closed once the past has been posted, or posting has failed.
	caughtUp chan struct{}
	// stop returns how many were posted.
	stop func() (int, error)
}

func sendLive(ctx context.Context, s *server, fleet simulate.Fleet, from time.Time, every time.Duration) *liveTraffic {
	var (
		sender sync.WaitGroup
		sent   int
		err    error
	)
	sending, cancel := context.WithCancel(ctx)
	live := &liveTraffic{make(chan struct{}), func() (int, error) { cancel(); sender.Wait(); return sent, err }}
	sender.Go(func() {
		announce, tick := sync.OnceFunc(func() { close(live.caughtUp) }), time.Tick(every)
		defer announce()
		var body []byte
		lines := 0
		for r := range fleet.Requests(from, from.Add(48*time.Hour)) {
			for r.Time.After(time.Now()) || len(body) > 4<<20 {
				if lines > 0 {
					err = s.post(ctx, body)
				}
				if sent, body, lines = sent+lines, body[:0], 0; err != nil || sending.Err() != nil {
					return
				}
				if r.Time.After(time.Now()) {
					announce()
					<-tick
				}
			}
			body, lines = append(r.AppendJSON(body), '\n'), lines+1
		}
	})
	return live
}
