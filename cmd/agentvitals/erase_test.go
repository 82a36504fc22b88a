package main

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/agentvitals/agentvitals/internal/needs"
)

func TestEraseChangesNothingUntilItIsToldYes(t *testing.T) {
	needs.Long(t)
	service := startAlerting(t)
	t.Setenv("AGENTVITALS_YES", "true")
	agentvitals(t, "erase").want(2, "name a service, an agent or a principal")
	agentvitals(t, "erase", "--agent", "*").want(0, "No row is stored under that exact name")
	agentvitals(t, "erase", "--service", "api").want(0, "requests", "20", "Nothing was changed")
	agentvitals(t, "silence", "log").want(0, "No changes")

	var evaluator sync.WaitGroup
	evaluator.Go(func() {
		needs.Eventually(t, "the erasure has finished", func() bool {
			return service.Server.Erase(t.Context()) != nil ||
				strings.Contains(service.Do(http.MethodGet, "/v1/changes", "").Body, "erasure_finished")
		})
	})
	agentvitals(t, "erase", "--service", "api", "--yes", "--comment", "a typo").want(0, "Erased.")
	evaluator.Wait()
	agentvitals(t, "silence", "log").want(0, "erasure_requested", "a typo")
	agentvitals(t, "alerts", "--json").want(0, `"alerts": []`)
}
