package proxy

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/middleware/internal/mcpcall"
)

// A trip is one request to the upstream whose reply is read as it passes.
type trip struct {
	acceptEncoding string // replaces the client's, so that the reply can be read
	// watch returns what reads a reply's body, or nil.
	watch func(*http.Response) watcher

	reply    middleware.Reply // as HTTP has it
	answered bool             // the upstream began a reply
	whole    bool             // and ended it
}

// A watcher is given each piece of a reply's body before the client is.
type watcher interface {
	write(piece []byte)
	end()
}

type tripKey struct{}

func tripOf(ctx context.Context) *trip {
	t, _ := ctx.Value(tripKey{}).(*trip)
	return t
}

// forward panics, as ReverseProxy does, if the reply breaks off.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, t *trip) {
	p.upstream.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), tripKey{}, t)))
}

func watchReply(reply *http.Response) error {
	t := tripOf(reply.Request.Context())
	if t == nil || reply.StatusCode == http.StatusSwitchingProtocols {
		return nil
	}
	t.reply, t.answered = middleware.Reply{Status: reply.StatusCode, Header: reply.Header}, true
	reply.Body = &watchedBody{reply.Body, t, t.watch(reply)}
	return nil
}

// unread is the reply to a message of r when the body said nothing of it.
func (t *trip) unread(r *http.Request) middleware.Reply {
	reply := t.reply
	switch turnedAway := t.answered && reply.Status >= http.StatusMultipleChoices; {
	case t.whole, turnedAway:
	case r.Context().Err() != nil:
		reply.Status = mcpcall.StatusClientClosed
	default:
		reply.Status = http.StatusBadGateway
	}
	return reply
}

type watchedBody struct {
	io.ReadCloser
	trip    *trip
	watcher watcher
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	ends := err == io.EOF && !b.trip.whole // only a bare EOF is the end
	b.trip.whole = b.trip.whole || ends
	if b.watcher != nil {
		if b.watcher.write(p[:n]); ends {
			b.watcher.end()
		}
	}
	return n, err
}

// wholeBody gathers a body, and hands it over at its end unless it is over the limit.
type wholeBody struct {
	encoding string
	limit    int
	read     func([]byte)

	body     []byte
	tooLarge bool
}

func (p *Proxy) gather(reply *http.Response, read func([]byte)) watcher {
	isJSON := strings.Contains(reply.Header.Get("Content-Type"), "json")
	if !isJSON || reply.ContentLength > int64(p.config.MaxBodyBytes) {
		return nil
	}
	return &wholeBody{encoding: reply.Header.Get("Content-Encoding"), limit: p.config.MaxBodyBytes, read: read}
}

func (b *wholeBody) write(piece []byte) {
	if b.tooLarge = b.tooLarge || len(b.body)+len(piece) > b.limit; b.tooLarge {
		b.body = nil
	} else {
		b.body = append(b.body, piece...)
	}
}

func (b *wholeBody) end() {
	if body := plainText(b.body, b.encoding, b.limit); len(body) > 0 {
		b.read(body)
	}
}

// peekBody returns a request's body, or nil if it is over the limit or cannot be read.
// The request that it returns still has all of it.
func (p *Proxy) peekBody(r *http.Request) ([]byte, *http.Request) {
	limit := p.config.MaxBodyBytes
	if r.ContentLength > int64(limit) {
		return nil, r
	}
	start, err := io.ReadAll(io.LimitReader(r.Body, int64(limit)+1))
	rest := r.Body
	r = r.WithContext(r.Context())
	if err != nil || len(start) > limit {
		r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), rest))
		return nil, r
	}
	r.Body = io.NopCloser(bytes.NewReader(start))
	return plainText(start, r.Header.Get("Content-Encoding"), limit), r
}

// plainText takes off gzip and a byte-order mark. It returns nil for another encoding, or past the limit.
func plainText(body []byte, encoding string, limit int) []byte {
	switch strings.ToLower(encoding) {
	case "", "identity":
	case "gzip":
		plain, err := gzip.NewReader(bytes.NewReader(body))
		if err == nil {
			body, err = io.ReadAll(io.LimitReader(plain, int64(limit)+1))
		}
		if err != nil || len(body) > limit {
			return nil
		}
	default:
		return nil
	}
	return bytes.TrimPrefix(body, []byte("\ufeff"))
}
