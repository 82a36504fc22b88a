package send

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/klauspost/compress/zstd"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/client"
)

// How long a batch is tried for, unless Endless. A service that has never
// answered is more likely a wrong address than an outage.
const (
	firstPatience = 5 * time.Second
	patience      = 5 * time.Minute
	maxRetryDelay = 30 * time.Second
	grace         = 5 * time.Second // after an interrupt
)

// receipt is the service's reply to a batch that it has read.
type receipt struct {
	Totals
	Errors   []format.Problem `json:"errors"`
	Warnings []string         `json:"warnings"`
}

var compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
})

// post delivers one batch, through passing faults.
func (s *Sender) post(ctx context.Context, header http.Header, body []byte) (receipt, error) {
	encoder, err := compressor()
	if err != nil {
		return receipt{}, err
	}
	header.Set("Content-Encoding", "zstd")
	if s.IdentifyBy != nil {
		header.Set("X-Identify-By", s.IdentifyBy.String())
	}
	request := client.Request{
		Method: http.MethodPost,
		Path:   "/v1/requests",
		Header: header,
		Body:   encoder.EncodeAll(body, nil),
	}
	if s.Service != "" {
		request.Query = url.Values{"service": {s.Service}}
	}

	delays := backoff.NewExponentialBackOff()
	delays.MaxInterval = maxRetryDelay
	start, told := time.Now(), ""
	got, err := backoff.Retry(ctx, func() (receipt, error) {
		got, wait, err := s.attempt(ctx, request)
		if err == nil || ctx.Err() != nil {
			return got, err
		}
		if !s.worthRetrying(err, time.Since(start)) {
			return got, backoff.Permanent(err)
		}
		if told != err.Error() {
			told = err.Error()
			s.say("%s; trying again", told)
		}
		if wait > 0 {
			return got, &backoff.RetryAfterError{Duration: min(wait, maxRetryDelay)}
		}
		return got, err
	}, backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(0))
	if err == nil && told != "" {
		s.say("the service is taking records again")
	}
	return got, err
}

func (s *Sender) worthRetrying(err error, tried time.Duration) bool {
	if failure, ok := errors.AsType[*apierror.Error](err); ok && !failure.Transient() {
		return false
	}
	return s.Endless || tried < firstPatience || (s.reached && tried < patience)
}

// attempt also returns the reply's Retry-After, if any.
func (s *Sender) attempt(ctx context.Context, request client.Request) (receipt, time.Duration, error) {
	reply, err := s.Client.Do(ctx, request)
	if err != nil {
		return receipt{}, 0, err
	}
	defer reply.Body.Close()
	s.reached = true
	body, err := io.ReadAll(io.LimitReader(reply.Body, 1<<20))
	if err != nil {
		return receipt{}, 0, fmt.Errorf("reading the service's reply: %w", err)
	}

	// A batch of nothing but rejected lines gets a receipt too, with status 400.
	var got receipt
	if json.Unmarshal(body, &got) == nil && bytes.Contains(body, []byte(`"accepted"`)) &&
		(reply.StatusCode == http.StatusOK || reply.StatusCode == http.StatusBadRequest && got.Rejected > 0) {
		return got, 0, nil
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))
	if err = client.Failure(reply); err == nil {
		err = apierror.New(reply.StatusCode, "unexpected_reply",
			"the server's answer is no receipt for records", "check that --server names an agentvitals service")
	}
	seconds, _ := strconv.ParseInt(reply.Header.Get("Retry-After"), 10, 32)
	return receipt{}, time.Duration(seconds) * time.Second, err
}
