// Package mcpvitals adapts package middleware to servers of the official Go SDK
// of the Model Context Protocol, over any transport and in every revision.
package mcpvitals

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/time/rate"

	"github.com/agentvitals/agentvitals/internal/mcpspec"
	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/middleware/internal/arguments"
	"github.com/agentvitals/agentvitals/middleware/internal/mcpcall"
)

// Options say what a server's tools call things. An argument is also looked for inside one named "input".
type Options struct {
	// DryRunArguments ask for a preview. Default: dry_run, dryRun, validate_only and validateOnly.
	DryRunArguments []string
	// TokenArguments present a confirmation token, which a result hands out under the same name.
	// Default: confirmation_token, confirmationToken, confirm_token and confirmToken.
	TokenArguments []string
	// KeyArguments hold an idempotency key. Default: idempotency_key and idempotencyKey.
	KeyArguments []string
	// TargetArguments say what a call acts on. They are stored in clear, so there is no default.
	TargetArguments []string
	// Path is where the server is mounted. [middleware.Recorder.Wrap] leaves
	// it alone, so that no call counts twice. Default: /mcp.
	Path string
}

// Record makes the server report its requests. Call it after adding the server's other
// middleware, so that it sees what they refuse. Tools may pass their context to [middleware.From].
func Record(server *mcp.Server, recorder *middleware.Recorder, options Options) {
	recorder.Exclude(cmp.Or(options.Path, "/mcp"))
	h := &hooks{
		observer: mcpcall.NewObserver(recorder, arguments.Names{
			DryRun: options.DryRunArguments, Token: options.TokenArguments,
			Key: options.KeyArguments, Target: options.TargetArguments,
		}),
		listing: rate.Sometimes{Interval: time.Second},
	}
	server.AddReceivingMiddleware(h.receive)
	server.AddSendingMiddleware(send)
}

type hooks struct {
	observer *mcpcall.Observer
	listing  rate.Sometimes // a client can ask for any number of tools that do not exist
}

type exchangeKey struct{}

func (h *hooks) receive(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if mcpspec.IsUpkeep(method) {
			return next(ctx, method, req)
		}
		asked := requestOf(method, req)
		if call, ok := req.(*mcp.CallToolRequest); ok && !h.observer.Knows("", asked.Name) {
			h.listing.Do(func() { h.listTools(ctx, next, call) })
		}
		carrier := &http.Request{URL: &url.URL{}, Header: http.Header{}}
		if extra := req.GetExtra(); extra != nil && extra.Header != nil {
			carrier.Header = extra.Header
		}
		exchange, ctx := h.observer.Begin(carrier.WithContext(ctx), asked)
		// This is the record only if the handler panics.
		defer exchange.EndUnread(middleware.Reply{Status: http.StatusInternalServerError})

		if refusal := exchange.Admit(); refusal != nil {
			exchange.EndUnread(middleware.Reply{Status: http.StatusForbidden})
			if method != mcpspec.CallTool {
				return nil, refusal
			}
			why := &mcp.TextContent{Text: refusal.Error()}
			return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{why}}, nil
		}
		result, err := next(context.WithValue(ctx, exchangeKey{}, exchange), method, req)
		if list, ok := result.(*mcp.ListToolsResult); ok {
			h.learn(list)
		}
		if ctx.Err() != nil {
			exchange.EndUnread(middleware.Reply{Status: mcpcall.StatusClientClosed})
		} else {
			exchange.End(resultOf(result, err, exchange.Writes), http.StatusOK, nil)
		}
		return result, err
	}
}

// send sees a tool ask the user while its call is open.
func send(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		exchange, ok := ctx.Value(exchangeKey{}).(*mcpcall.Exchange)
		if !ok || method != mcpcall.ElicitMethod {
			return next(ctx, method, req)
		}
		exchange.Elicit()
		result, err := next(ctx, method, req)
		if answer, ok := result.(*mcp.ElicitResult); ok && answer != nil {
			exchange.Answer(mcpcall.Answer{Action: answer.Action, Content: answer.Content})
		}
		return result, err
	}
}

// listTools asks the server as a client would, since it has no other way to give its tools' annotations.
func (h *hooks) listTools(ctx context.Context, next mcp.MethodHandler, call *mcp.CallToolRequest) {
	params := &mcp.ListToolsParams{}
	if call.Params != nil {
		params.Meta = call.Params.Meta
	}
	for {
		request := &mcp.ListToolsRequest{Session: call.Session, Params: params, Extra: call.Extra}
		result, _ := next(ctx, "tools/list", request) // without a list, tools go by their names
		list, _ := result.(*mcp.ListToolsResult)
		if h.learn(list); list == nil || list.NextCursor == "" || list.NextCursor == params.Cursor {
			return
		}
		params = &mcp.ListToolsParams{Meta: params.Meta, Cursor: list.NextCursor}
	}
}

func (h *hooks) learn(list *mcp.ListToolsResult) {
	if list == nil {
		return
	}
	if encoded, err := json.Marshal(list); err == nil {
		h.observer.Learn("", encoded)
	}
}

func requestOf(method string, req mcp.Request) mcpcall.Request {
	asked := mcpcall.Request{Method: method}
	if informed, ok := req.(interface{ ClientInfo() *mcp.Implementation }); ok {
		if client := informed.ClientInfo(); client != nil {
			asked.Client = client.Name
		}
	}
	if extra := req.GetExtra(); extra != nil && extra.TokenInfo != nil {
		asked.Principal = extra.TokenInfo.UserID
	}
	if !mcp.HasParams(req) {
		return asked
	}
	asked.Traceparent, _ = req.GetParams().GetMeta()["traceparent"].(string)
	switch params := req.GetParams().(type) {
	case *mcp.CallToolParamsRaw:
		asked.Name, asked.Arguments, asked.RequestState = params.Name, params.Arguments, params.RequestState
		for _, response := range params.InputResponses {
			if answer, ok := response.(*mcp.ElicitResult); ok && answer != nil {
				asked.Answers = append(asked.Answers, mcpcall.Answer{Action: answer.Action, Content: answer.Content})
			}
		}
	case *mcp.GetPromptParams:
		asked.Name = params.Name
	case *mcp.ReadResourceParams:
		asked.URI = params.URI
	}
	return asked
}

func resultOf(result mcp.Result, err error, mayIssueToken bool) mcpcall.Result {
	if err != nil {
		failure := &mcpcall.Error{Message: err.Error()}
		if coded, ok := errors.AsType[*jsonrpc.Error](err); ok {
			failure.Code = int(coded.Code)
		}
		return mcpcall.Result{Error: failure}
	}
	called, _ := result.(*mcp.CallToolResult)
	if called == nil {
		return mcpcall.Result{}
	}
	// The SDK's own NeedsInput is false until the middleware has returned.
	got := mcpcall.Result{
		IsError: called.IsError, RequestState: called.RequestState,
		NeedsInput: called.InputRequests != nil || called.RequestState != "",
	}
	for _, input := range called.InputRequests {
		_, elicits := input.(*mcp.ElicitParams)
		got.Elicits = got.Elicits || elicits
	}
	switch {
	case !mayIssueToken:
	case called.StructuredContent != nil:
		got.Output, _ = json.Marshal(called.StructuredContent) // if it cannot be sent, it hands out nothing
	case len(called.Content) > 0:
		if text, ok := called.Content[0].(*mcp.TextContent); ok {
			got.Output = []byte(text.Text)
		}
	}
	return got
}
