package dashboards

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	gapi "github.com/grafana/grafana-api-golang-client"
)

func (g Grafana) client(ctx context.Context) (client, error) {
	base := *g.URL
	base.User = nil
	api, err := gapi.New(base.String(), gapi.Config{
		Client: &http.Client{Transport: transport{ctx, g}, Timeout: g.Timeout},
	})
	return client{api}, err
}

// transport adds what the client library lacks: a context, and errors that keep their status.
// It also adds the credentials, which the library would put in URLs and so in errors.
type transport struct {
	ctx context.Context
	to  Grafana
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(t.ctx)
	if user := t.to.URL.User; user != nil {
		password, _ := user.Password()
		r.SetBasicAuth(user.Username(), password)
	} else if t.to.Token != "" {
		r.Header.Set("Authorization", "Bearer "+t.to.Token)
	}
	reply, err := http.DefaultTransport.RoundTrip(r)
	if err != nil || reply.StatusCode < http.StatusMultipleChoices {
		return reply, err
	}
	// A redirect is refused too: followed, it would turn a POST into a GET, and take the credentials along.
	defer reply.Body.Close()
	refusal := &refusal{status: reply.StatusCode}
	_ = json.NewDecoder(io.LimitReader(reply.Body, 1<<16)).Decode(refusal) // a proxy's page has no message
	return nil, refusal
}

// A refusal is an answer other than success.
type refusal struct {
	status  int
	Message string `json:"message"`
}

func (r *refusal) Error() string {
	return fmt.Sprintf("Grafana answered %d (%.200s)", r.status, cmp.Or(r.Message, http.StatusText(r.status)))
}

func hasStatus(err error, statuses ...int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && slices.Contains(statuses, r.status)
}

// explain adds the remedy to a failure that any request can meet.
func explain(err error, to Grafana) error {
	failure, _ := errors.AsType[*url.Error](err)
	_, notJSON := errors.AsType[*json.SyntaxError](err)
	switch {
	case failure != nil && failure.Timeout():
		return fmt.Errorf("%s did not answer within %s", to.URL.Host, to.Timeout)
	case hasStatus(err, http.StatusUnauthorized):
		return fmt.Errorf("%w; give a service account's token with --grafana-token", err)
	case hasStatus(err, http.StatusForbidden):
		return fmt.Errorf("%w; the account needs the Admin role", err)
	case notJSON, hasStatus(err, http.StatusNotFound, http.StatusMovedPermanently, http.StatusFound,
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect):
		return fmt.Errorf("%w; check that --grafana-url is Grafana's own address, with its scheme and any sub-path",
			err)
	}
	return err
}
