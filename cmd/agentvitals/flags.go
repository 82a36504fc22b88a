package main

import (
	"context"
	"encoding/json"
	"io"
	"net/url"

	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/client"
)

// serverFlags are embedded in each command that calls a running service.
type serverFlags struct {
	Server string `default:"http://127.0.0.1:4480" placeholder:"URL" help:"The service's address (default: ${default})."`
	Token  string `placeholder:"SECRET" help:"An access token, if the service has any."`
}

func (f serverFlags) client() (*client.Client, error) { return client.New(f.Server, f.Token) }

type apiCall struct {
	method, path string
	query        url.Values
	body         any
}

// call makes one call, decodes the answer into reply, and prints it as JSON or else with show.
func (f serverFlags) call(ctx context.Context, c *console, call apiCall, reply any, asJSON bool, show func()) error {
	remote, err := f.client()
	if err != nil {
		return err
	}
	if err := remote.JSON(ctx, call.method, call.path, call.query, call.body, reply); err != nil {
		return err
	}
	if asJSON {
		return printJSON(c.stdout, reply)
	}
	show()
	return nil
}

// identifyFlag is embedded in each command that reads logs.
type identifyFlag struct {
	IdentifyBy request.IdentifyBy `placeholder:"LIST" help:"Tell agents apart by the first of these that a line has: agent-id (the default), user-agent, principal, address."`
}

// scopeFlags are embedded in each command that asks about some agents over some time.
type scopeFlags struct {
	Service string `placeholder:"NAME" help:"Only this service."`
	Agent   string `placeholder:"ID" help:"Only this agent."`
	From    string `placeholder:"TIME" help:"Start of the range: a date or a time, in UTC unless it says, or how long ago, such as 7d (default: 24 hours before its end)."`
	To      string `placeholder:"TIME" help:"End of the range (default: now)."`
}

func (f scopeFlags) query() url.Values {
	return url.Values{"service": {f.Service}, "agent_id": {f.Agent}, "from": {f.From}, "to": {f.To}}
}

// printJSON is what every --json flag prints with.
func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
