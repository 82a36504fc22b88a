package engine_test

import (
	"bytes"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
)

func exec(t *testing.T, e *engine.Engine, auth clickhouse.Auth, sql string) error {
	t.Helper()
	options := e.Target("").Options
	options.Auth = auth
	conn, err := clickhouse.Open(&options)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	return conn.Exec(t.Context(), sql)
}

func wantCode(t *testing.T, err error, code int32) {
	t.Helper()
	if exception, ok := errors.AsType[*clickhouse.Exception](err); !ok || exception.Code != code {
		t.Errorf("got %v, want ClickHouse's error %d", err, code)
	}
}

func TestEngine(t *testing.T) {
	dir := filepath.Join(t.TempDir(), `it's a <데이터> "dir"`)
	var log bytes.Buffer
	e := storetest.Engine(t,
		engine.Options{Dir: dir, MemoryLimit: 800 << 20, Log: slog.New(slog.NewTextHandler(&log, nil))})
	owner := clickhouse.Auth{Username: engine.User, Password: e.Password()}
	stillRuns := func(t *testing.T) {
		t.Helper()
		if err := exec(t, e, owner, "SELECT 1"); err != nil || e.Restarts() > 0 {
			t.Fatalf("%v, after %d restarts", err, e.Restarts())
		}
	}

	t.Run("other local users get neither in nor at its files", func(t *testing.T) {
		wantCode(t, exec(t, e, clickhouse.Auth{Username: "default"}, "SELECT 1"), 700)
		if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("%v, %v", info, err)
		}
	})
	t.Run("it outlives a wrong password, an unknown database and a reset connection", func(t *testing.T) {
		wantCode(t, exec(t, e, clickhouse.Auth{Username: engine.User, Password: "wrong"}, "SELECT 1"), 516)
		wantCode(t, exec(t, e, clickhouse.Auth{Username: engine.User, Password: e.Password(), Database: "none"},
			"SELECT 1"), 81)
		conn, err := e.Dial(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(conn.(*net.TCPConn).SetLinger(0), conn.Close()); err != nil {
			t.Fatal(err)
		}
		stillRuns(t)
	})
	t.Run("it outlives a query that wants too much memory", func(t *testing.T) {
		wantCode(t, exec(t, e, owner, "SELECT length(groupArray(number)) FROM numbers(300000000)"), 241)
		stillRuns(t)
	})
	t.Run("it ignores the signals that are meant for the service", func(t *testing.T) {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
			if err := syscall.Kill(e.PID(), signal); err != nil {
				t.Fatal(err)
			}
		}
		stillRuns(t)
	})
	t.Run("a second one is refused its directory", func(t *testing.T) {
		if _, err := engine.Start(t.Context(), engine.Options{Dir: dir, Log: slog.Default()}); err == nil ||
			!strings.Contains(err.Error(), "another agentvitals is using it") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("it is started again when it dies", func(t *testing.T) {
		if err := errors.Join(exec(t, e, owner, "CREATE DATABASE kept"),
			syscall.Kill(e.PID(), syscall.SIGKILL)); err != nil {
			t.Fatal(err)
		}
		needs.Eventually(t, "it is back, with its data",
			func() bool { return e.Restarts() == 1 && exec(t, e, owner, "USE kept") == nil })
		if got := log.String(); !strings.Contains(got, "signal: killed") || strings.Contains(got, "START LISTEN") {
			t.Errorf("the log should say how it died, without its start-up statements: %s", got)
		}
	})
}

func TestATakenPortIsNamed(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	_, err = engine.Start(t.Context(),
		engine.Options{Dir: t.TempDir(), Log: slog.Default(), Listen: taken.Addr().String()})
	if err == nil || !strings.Contains(err.Error(), "Address already in use") {
		t.Errorf("got %v", err)
	}
}

func TestWithoutNpmTheOtherWaysAreNamed(t *testing.T) {
	for _, variable := range []string{"HOME", "XDG_CACHE_HOME", "PATH"} {
		t.Setenv(variable, t.TempDir())
	}
	t.Setenv("CHDB_LIB_PATH", "")
	_, err := engine.Library(t.Context(), slog.New(slog.DiscardHandler))
	if err == nil || !strings.Contains(err.Error(), `"npm": executable file not found`) ||
		!strings.Contains(err.Error(), "--clickhouse-url") {
		t.Errorf("got %v", err)
	}
}
