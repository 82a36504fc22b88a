package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/needs"
)

// onCall is a webhook that keeps each alert as a line of "NAME STATUS SEVERITY SUMMARY".
type onCall struct {
	t     testing.TB
	mu    sync.Mutex
	lines string
}

func (o *onCall) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var message struct {
		Alerts []struct {
			Status              string
			Labels, Annotations map[string]string
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
		o.t.Error(err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, a := range message.Alerts {
		o.lines += fmt.Sprintln(a.Labels["alertname"], a.Status, a.Labels["severity"], a.Annotations["summary"])
	}
}

func (o *onCall) await(text string) {
	o.t.Helper()
	needs.Eventually(o.t, "the receiver has "+text, func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		return strings.Contains(o.lines, text)
	})
}

func serveWatched(t testing.TB, dataDir string) (*process, *onCall) {
	o := &onCall{t: t}
	receiver := httptest.NewServer(o)
	t.Cleanup(receiver.Close)
	config := writeLog(t, filepath.Join(t.TempDir(), "av.yml"),
		"alerts: {interval: 1s}\nmonitor_degraded: {after: 1s, resolve_after: 1s}")
	return serveOn(t, dataDir, "--webhook", receiver.URL, "--config", config), o
}

func loop(agent string) (log string) {
	for i := range 400 {
		log += fmt.Sprintf(`{"agent_id":%q,"method":"DELETE","path":"/projects/%d","status":204}`+"\n", agent, i)
	}
	return log
}

// smallDisk is a real file system, with a file on it that takes up as much as the test says.
type smallDisk struct {
	t   *testing.T
	dir string
}

func mountSmallDisk(t *testing.T) smallDisk {
	dir := t.TempDir()
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", dir).CombinedOutput(); err != nil {
		needs.Missing(t, "the right to mount a small disk (%s)", strings.TrimSpace(string(out)))
	}
	t.Cleanup(func() { _ = exec.Command("umount", "--lazy", dir).Run() })
	return smallDisk{t, dir}
}

func (d smallDisk) leave(free uint64) {
	disk, err := health.DiskOf(d.dir)
	ballast, openErr := os.OpenFile(filepath.Join(d.dir, "ballast"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil || openErr != nil {
		d.t.Fatal(err, openErr)
	}
	defer ballast.Close()
	_, _ = ballast.Write(make([]byte, disk.Free-min(free, disk.Free))) // as much as fits
}

func (d smallDisk) clear() { os.Remove(filepath.Join(d.dir, "ballast")) }

func TestALoopPagesOnADiskThatWasNearlyFullFromTheStart(t *testing.T) {
	needs.Long(t)
	t.Parallel()
	disk := mountSmallDisk(t)
	disk.leave(40 << 20)
	s, receiver := serveWatched(t, filepath.Join(disk.dir, "data"))

	s.must(http.MethodPost, "/v1/requests", loop("cleanup-bot"))

	receiver.await("runaway_loop firing critical cleanup-bot")
	receiver.await("monitor_degraded firing critical agentvitals: The data directory's disk has")
}

func TestADiskThatFillsUpIsOutlivedOnTheReserveAndThenGivesClearErrors(t *testing.T) {
	needs.Long(t)
	t.Parallel()
	disk := mountSmallDisk(t)
	s, receiver := serveWatched(t, filepath.Join(disk.dir, "data"))
	hasReserve := func() bool {
		_, err := os.Stat(filepath.Join(s.dataDir, "reserve"))
		return err == nil
	}
	var acknowledged uint64
	post := func() (int, string) {
		status, answer := s.call(http.MethodPost, "/v1/requests",
			`{"agent_id":"bot","method":"GET","path":"/","status":200}`)
		if status == http.StatusOK {
			acknowledged++
		}
		return status, answer
	}
	needs.Eventually(t, "there is a reserve", hasReserve)

	disk.leave(0)
	needs.Eventually(t, "the reserve is given back", func() bool { return !hasReserve() })
	s.must(http.MethodPost, "/v1/requests", loop("cleanup-bot"))
	receiver.await("runaway_loop firing critical cleanup-bot")
	receiver.await("monitor_degraded firing critical")

	disk.leave(4 << 20)
	if status, answer := post(); status != http.StatusOK {
		t.Errorf("with too little room for ClickHouse: %d %s", status, answer)
	}
	needs.Eventually(t, "ClickHouse refuses it", func() bool { return strings.Contains(s.log(), "spooling to disk") })
	needs.Eventually(t, "a post is refused", func() bool {
		disk.leave(0) // again, since a merge may free a few blocks
		status, answer := post()
		if status != http.StatusOK &&
			(status != http.StatusServiceUnavailable || !strings.Contains(answer, "disk_full")) {
			t.Fatalf("with no room at all: %d %s", status, answer)
		}
		return status != http.StatusOK
	})

	disk.clear()
	needs.Eventually(t, "the spooled requests are counted", func() bool { return s.requests()["bot"] == acknowledged })
	receiver.await("monitor_degraded resolved")
	needs.Eventually(t, "the reserve is back", hasReserve)
	if err := s.signal(syscall.SIGTERM); err != nil {
		t.Error(err)
	}
	s.start()
	post()
	needs.Eventually(t, "it works as before", func() bool { return s.requests()["bot"] == acknowledged })
}

func TestAFrozenEngineHangsNoReadAndIsAnnounced(t *testing.T) {
	needs.Long(t)
	t.Parallel()
	s, receiver := serveWatched(t, t.TempDir())
	engine := s.enginePID()
	if err := syscall.Kill(engine, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	thaw := sync.OnceFunc(func() { _ = syscall.Kill(engine, syscall.SIGCONT) })
	defer thaw()

	var readers sync.WaitGroup
	for _, path := range []string{"/", "/v1/agents", "/v1/alerts", "/v1/reports/weekly", "/readyz"} {
		readers.Go(func() {
			if status, answer := s.call(http.MethodGet, path, ""); status != http.StatusServiceUnavailable ||
				!strings.Contains(answer, "ClickHouse is not answering") {
				t.Errorf("%s: %d %.200s", path, status, answer)
			}
		})
	}
	readers.Wait()
	receiver.await("monitor_degraded firing critical agentvitals: ClickHouse does not answer")

	thaw()
	receiver.await("monitor_degraded resolved")
	s.must(http.MethodGet, "/", "")
}
