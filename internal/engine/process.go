package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = 5 * time.Minute // it loads every table first
	stopTimeout  = 20 * time.Second
)

// A process is one life of the engine.
type process struct {
	cmd      *exec.Cmd
	lifeline *os.File // the engine ends when this closes, as it does however we die
	output   *tail
	exited   chan struct{}
	address  string
}

// spawn starts the engine and waits until it listens.
func (e *Engine) spawn(ctx context.Context) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(e.options.Listen)
	if err != nil {
		return nil, fmt.Errorf("its address: %w", err)
	}
	const portFile = "port" // relative to the engine's directory, so that no path is quoted in SQL
	if err := os.RemoveAll(e.file(portFile)); err != nil {
		return nil, err
	}
	childEnd, parentEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childEnd.Close()

	p := &process{lifeline: parentEnd, output: &tail{}, exited: make(chan struct{})}
	p.cmd = exec.Command(self,
		"--config-file", e.file("config.xml"), "--path", e.file(DataDir),
		"--listen_host", host, "--tcp_port", port,
		"--query", fmt.Sprintf(`
			SYSTEM START LISTEN TCP;
			SELECT getServerPort('tcp_port') INTO OUTFILE '%s' TRUNCATE FORMAT TabSeparated;
			SELECT count() FROM file('/dev/fd/%d', LineAsString) FORMAT Null;
			SYSTEM STOP LISTEN TCP`, portFile, lifeline),
		"--interactive", "--disable_suggestion", "--history_file", os.DevNull,
		"--progress", "off", "--progress-table", "off")
	p.cmd.Dir = e.options.Dir
	p.cmd.Env = []string{
		childVariable + "=" + e.library, "TZ=UTC", "HOME=" + e.options.Dir, "GODEBUG=asyncpreemptoff=1",
	}
	p.cmd.ExtraFiles = []*os.File{childEnd}
	p.cmd.Stdout, p.cmd.Stderr = p.output, p.output
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of the terminal's Ctrl-C
	if err := p.cmd.Start(); err != nil {
		parentEnd.Close()
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // cmd.ProcessState has the outcome
		close(p.exited)
	}()

	if port, err = p.awaitPort(ctx, e.file(portFile)); err != nil {
		p.stop() // some failures are printed only as the engine ends
		return nil, fmt.Errorf("%w: %s", err, p.output)
	}
	if ip := net.ParseIP(host); ip != nil && ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	p.address = net.JoinHostPort(host, port)
	return p, nil
}

func (p *process) awaitPort(ctx context.Context, file string) (string, error) {
	deadline := time.After(startTimeout)
	for poll := time.Tick(10 * time.Millisecond); ; {
		text, _ := os.ReadFile(file) // missing until the engine listens
		if port, whole := strings.CutSuffix(string(text), "\n"); whole {
			return port, nil
		}
		if strings.Contains(p.output.String(), "Exception") {
			return "", errors.New("it failed") // and may well stay alive
		}
		select {
		case <-poll:
		case <-p.exited:
			return "", errors.New("it exited")
		case <-deadline:
			return "", fmt.Errorf("it did not listen within %s", startTimeout)
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

// stop ends the process and waits for it.
func (p *process) stop() {
	p.lifeline.Close()
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		_ = p.cmd.Process.Kill() // what was acknowledged is on disk
		<-p.exited
	}
}

// tail keeps the end of what the engine prints.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-4096):]
	return len(p), nil
}

// startUpEcho runs to the end of the last start-up statement that the engine printed back.
var startUpEcho = regexp.MustCompile(`(?s)^.*Query id: \S+`)

// String returns the first exception that the engine printed, or else all that followed its start-up.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for line := range strings.Lines(string(t.text)) {
		if strings.Contains(line, "Exception") {
			return strings.TrimSpace(line)
		}
	}
	return strings.TrimSpace(startUpEcho.ReplaceAllString(string(t.text), ""))
}
