package storetest

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/agentvitals/agentvitals/internal/store"
)

// Proxy stands between a service and ClickHouse, so that a test can cut the line.
type Proxy struct {
	Address string

	mu   sync.Mutex
	cut  bool
	open map[net.Conn]bool

	frozen sync.RWMutex // held for writing while nothing is passed on
}

// NewProxy listens on loopback until the test ends, and passes connections on to dial.
func NewProxy(t testing.TB, dial func(context.Context) (net.Conn, error)) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Address: listener.Addr().String(), open: map[net.Conn]bool{}}
	t.Cleanup(func() {
		listener.Close()
		p.Cut()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(near, dial)
		}
	}()
	return p
}

// BehindProxy returns a database of its own that is reached through a proxy.
func BehindProxy(t testing.TB) (*store.DB, *Proxy) {
	t.Helper()
	return ThroughProxy(t, Target(t))
}

// ThroughProxy is BehindProxy for a database of Target's that others may reach directly.
func ThroughProxy(t testing.TB, target store.Target) (*store.DB, *Proxy) {
	t.Helper()
	p := NewProxy(t, shared.engines[0].Dial)
	target.Options.Addr, target.Options.DialContext = []string{p.Address}, nil
	return Open(t, target), p
}

func (p *Proxy) relay(near net.Conn, dial func(context.Context) (net.Conn, error)) {
	defer near.Close()
	p.mu.Lock()
	cut := p.cut
	p.open[near] = true
	p.mu.Unlock()
	if cut {
		return
	}
	far, err := dial(context.Background())
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(unlessFrozen{far, &p.frozen}, near)
		far.Close()
	}()
	_, _ = io.Copy(near, far)
}

type unlessFrozen struct {
	to     io.Writer
	frozen *sync.RWMutex
}

func (w unlessFrozen) Write(data []byte) (int, error) {
	w.frozen.RLock()
	defer w.frozen.RUnlock()
	return w.to.Write(data)
}

// Freeze keeps connections open, and lets nothing reach ClickHouse until thaw is called.
func (p *Proxy) Freeze() (thaw func()) {
	p.frozen.Lock()
	return p.frozen.Unlock
}

// Cut breaks every connection, and new ones too until Mend.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = true
	for conn := range p.open {
		conn.Close()
	}
	clear(p.open)
}

// Mend lets connections through again.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = false
}
