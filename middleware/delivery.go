package middleware

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/uuid"
	"golang.org/x/time/rate"

	"github.com/agentvitals/agentvitals/internal/apierror"
)

const maxRetryDelay = 30 * time.Second

// delivery posts batches to the service.
type delivery struct {
	endpoint string
	token    string
	client   *http.Client
	logger   *slog.Logger

	failureLog, remarkLog rate.Sometimes
}

// receipt is the service's reply to a batch that it has read.
type receipt struct {
	Accepted int `json:"accepted"`
	Rejected int `json:"rejected"`
	Errors   []struct {
		Message string `json:"message"`
	} `json:"errors"`
	Warnings []string `json:"warnings"`
}

func newDelivery(config Config, endpoint string) *delivery {
	return &delivery{
		endpoint: endpoint,
		token:    config.Token,
		client: &http.Client{
			Transport: config.Transport,
			Timeout:   time.Minute,
			// A redirected POST turns into a GET, which would look like success.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		logger:     config.Logger,
		failureLog: rate.Sometimes{Interval: time.Minute},
		remarkLog:  rate.Sometimes{Interval: time.Minute},
	}
}

// post returns how many of a batch's records were stored. It tries until the
// service takes the batch or refuses it for good, or ctx ends.
func (d *delivery) post(ctx context.Context, batch []byte) (int, error) {
	// With this key a resend counts once even if an agent chose a request id that means "none".
	key := uuid.NewString()
	delays := backoff.NewExponentialBackOff()
	delays.MaxInterval = maxRetryDelay
	got, err := backoff.Retry(ctx, func() (receipt, error) {
		got, err := d.attempt(ctx, key, batch)
		if err != nil && ctx.Err() == nil {
			d.failureLog.Do(func() { d.logger.Warn("agentvitals: sending records failed", "error", err) })
		}
		return got, err
	}, backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(0))

	if len(got.Errors)+len(got.Warnings) > 0 {
		d.remarkLog.Do(func() {
			d.logger.Warn("agentvitals: the service found fault with records",
				"errors", got.Errors, "warnings", got.Warnings)
		})
	}
	return got.Accepted, err
}

func (d *delivery) attempt(ctx context.Context, key string, batch []byte) (receipt, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, d.endpoint, bytes.NewReader(batch))
	if err != nil {
		return receipt{}, backoff.Permanent(err)
	}
	req.Header.Set("Content-Type", "application/x-ndjson")
	req.Header.Set("Idempotency-Key", key)
	if d.token != "" {
		req.Header.Set("Authorization", "Bearer "+d.token)
	}
	reply, err := d.client.Do(req)
	if err != nil {
		return receipt{}, errors.Unwrap(err) // without the URL, which may hold a password
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, 1<<20))
	if err != nil {
		return receipt{}, fmt.Errorf("reading the reply: %w", err)
	}

	var got receipt
	if json.Unmarshal(body, &got) == nil && got.Accepted+got.Rejected > 0 {
		return got, nil
	}
	// The defaults stand when the answer came from something else, such as a proxy.
	failure := apierror.New(reply.StatusCode, "unexpected_reply",
		"the server answered "+reply.Status, "check that Config.Server names an agentvitals service")
	_ = json.Unmarshal(body, failure)
	if !failure.Transient() {
		return receipt{}, backoff.Permanent(failure)
	}
	if seconds, _ := strconv.Atoi(reply.Header.Get("Retry-After")); seconds > 0 {
		return receipt{}, fmt.Errorf("%w (%w)", failure, backoff.RetryAfter(min(seconds, int(maxRetryDelay.Seconds()))))
	}
	return receipt{}, failure
}
