package notify

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unicode"
)

const (
	attemptTimeout = 15 * time.Second
	// maxRetryAfter keeps a mistaken header from silencing a receiver for days.
	maxRetryAfter = time.Hour
)

// outcome is how one attempt ended.
type outcome struct {
	httpStatus int    // 0 without a reply
	problem    string // empty on success; it quotes no part of the URL
	refused    bool   // the message itself was refused, so sending it again at once is no use
	shortfall  string // on success: who of several recipients will never have it
	// maybeReceived means that the receiver may have acted on some of it, in spite of the problem.
	maybeReceived bool
	retryAfter    time.Duration
	reply         []byte // its start, which may echo a credential and so is never kept
}

func newClient() *http.Client {
	return &http.Client{
		Transport: http.DefaultTransport.(*http.Transport).Clone(),
		Timeout:   attemptTimeout,
		// A redirect would turn the POST into a GET, or hand the alert to a host that nobody configured.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// validatePost checks what post takes from a receiver.
func validatePost(r Receiver) error {
	address, err := url.Parse(r.URL.Reveal())
	isAddress := err == nil && address.Hostname() != "" && (address.Scheme == "http" || address.Scheme == "https")
	switch {
	case r.From != "" || len(r.To) > 0:
		return errors.New("from and to need type: email")
	case !isAddress && r.URL.Err() == nil:
		return errors.New("its url is missing, or is not an address such as https://example.com/hook")
	case strings.ContainsFunc(r.Token.Reveal(), unicode.IsControl):
		return errors.New("its token must be one line")
	}
	return nil
}

// post sends JSON to a receiver. amend, if not nil, completes the request.
func post(ctx context.Context, client *http.Client, r Receiver, body string, amend func(*http.Request) error) outcome {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL.Reveal(), strings.NewReader(body))
	if err == nil && amend != nil {
		err = amend(req)
	}
	if err != nil {
		return outcome{problem: "no request can be made from the receiver's configuration"}
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "agentvitals")
	if token := r.Token.Reveal(); token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	reply, err := client.Do(req.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil {
		return outcome{problem: describe(err), maybeReceived: connected.Load()}
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(reply.Body, 4<<10)) // the status decides
	o := outcome{httpStatus: reply.StatusCode, reply: text}
	if reply.StatusCode/100 == 2 {
		return o
	}
	o.problem = strings.TrimSpace(fmt.Sprintf("it answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode)))
	o.retryAfter = retryAfter(reply.Header.Get("Retry-After"), time.Now())
	// A wrong address or credential is no refusal: once it is mended, the message still arrives.
	switch reply.StatusCode {
	case http.StatusBadRequest, http.StatusGone, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		o.refused = true
	case http.StatusGatewayTimeout:
		o.maybeReceived = true
	case http.StatusUnauthorized, http.StatusForbidden:
		o.problem += "; check the receiver's credentials"
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		o.problem += "; check the receiver's url"
	}
	if reply.StatusCode/100 == 3 {
		o.problem += "; redirects are not followed, so configure the final address"
	}
	return o
}

func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(date.Sub(now), 0), maxRetryAfter)
	}
	return 0
}

// describe words a failure afresh, since the errors of net and net/http quote the URL or its host.
func describe(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host name could not be resolved"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its TLS certificate is expired, is for another name, or is not from a trusted authority"
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return "it speaks http, and its url says https"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return fmt.Sprint("no answer within ", attemptTimeout)
	}
	return "the connection ended without a valid answer"
}
