// Package ginvitals adapts package middleware to gin.
package ginvitals

import (
	"bufio"
	"net"
	"net/http"
	"regexp"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/middleware"
)

// Middleware records the requests that the handlers after it serve. Add it
// before any that can refuse a request. Handlers may pass their *gin.Context
// to [middleware.From].
func Middleware(recorder *middleware.Recorder) gin.HandlerFunc {
	return func(c *gin.Context) {
		call, inner := recorder.Begin(c.Request)
		if call == nil {
			return
		}
		w := &writer{ResponseWriter: c.Writer, call: call}
		c.Request, c.Writer = inner, w
		c.Set(middleware.FrameworkKey, call)

		panicked := true
		defer func() {
			c.Writer = w.ResponseWriter
			call.End(c.Request, route(c.FullPath()), panicked)
		}()
		if refusal := call.Admit(); refusal != nil {
			refusal.ServeHTTP(w, inner)
			c.Abort()
		}
		c.Next()
		w.respond()
		panicked = false
	}
}

var parameter = regexp.MustCompile(`/[:*]([^/]+)`)

// route spells gin's /projects/:id as every other source does: /projects/{id}.
func route(fullPath string) string {
	return parameter.ReplaceAllString(fullPath, "/{$1}")
}

// writer tells the call when the response begins. In gin that is not at
// WriteHeader, after which a handler may still change the status.
type writer struct {
	gin.ResponseWriter
	call *middleware.Call
}

func (w *writer) respond() { w.call.Respond(w.Status(), w.Header()) }

func (w *writer) Write(p []byte) (int, error) {
	w.respond()
	return w.ResponseWriter.Write(p)
}

func (w *writer) WriteString(s string) (int, error) {
	w.respond()
	return w.ResponseWriter.WriteString(s)
}

func (w *writer) WriteHeaderNow() {
	w.respond()
	w.ResponseWriter.WriteHeaderNow()
}

func (w *writer) Flush() {
	w.respond()
	w.ResponseWriter.Flush()
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffer, err := w.ResponseWriter.Hijack()
	if err == nil {
		w.call.Hijacked()
	}
	return conn, buffer, err
}

// Unwrap lets http.ResponseController reach the connection.
func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
