// Package mcpcall turns MCP requests and their results into records, alike for
// the middleware, which has them from the SDK, and the proxy, which reads them off the wire.
package mcpcall

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agentvitals/agentvitals/internal/mcpspec"
	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/middleware/internal/arguments"
)

// ElicitMethod is how a server asks the user something.
const ElicitMethod = "elicitation/create"

// StatusClientClosed is the status of a request whose client left before its result.
const StatusClientClosed = 499

// An Observer records the requests to MCP servers. It is safe for concurrent use.
type Observer struct {
	recorder *middleware.Recorder
	names    arguments.Names
	tools    *lru.Cache[toolKey, tool]
}

// NewObserver returns an Observer that knows no tools yet.
func NewObserver(recorder *middleware.Recorder, names arguments.Names) *Observer {
	tools, _ := lru.New[toolKey, tool](maxTools) // it fails only for a size below 1
	return &Observer{recorder: recorder, names: names.WithDefaults(), tools: tools}
}

// A Request is what a client asked.
type Request struct {
	Endpoint     string // where its tools were listed
	Part         int    // as in middleware.Message
	Method       string
	Name, URI    string // of the tool or prompt; of the resource
	Arguments    []byte // in JSON
	Unread       bool   // its arguments are not known
	RequestState string
	Answers      []Answer // to the elicitations of the round before

	Client, Principal, Traceparent string
}

// An Answer is the user's, to an elicitation.
type Answer struct {
	Action  string         `json:"action"`
	Content map[string]any `json:"content"`
}

// accepts is false too for a form that was sent back with its "confirm" box unticked.
func (a Answer) accepts() bool {
	for name, value := range a.Content {
		if name = strings.ToLower(name); value == false &&
			(strings.HasPrefix(name, "confirm") || strings.HasPrefix(name, "approve") || name == "proceed") {
			return false
		}
	}
	return a.Action == "accept"
}

// A Result is what the server answered.
type Result struct {
	Error   *Error
	IsError bool
	// NeedsInput means that the client must send the call again, and Elicits that the user must answer first.
	NeedsInput, Elicits bool
	RequestState        string
	Output              []byte // a tool's, in JSON
}

// An Error is JSON-RPC's.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// An Exchange is one request on its way to its result. It is safe for concurrent use.
type Exchange struct {
	*middleware.Call
	names arguments.Names
	// Writes is false for a request that is known to read.
	Writes bool
	// confirmable means that an elicitation is its confirmation: it is a real write with no token of its own.
	confirmable bool
	signature   [sha256.Size]byte // of its tool and arguments
	agent       string

	mu       sync.Mutex
	token    string // of an elicitation within this exchange
	declined bool   // or not yet answered
	ended    bool
}

// Begin starts to record a request that r carried, and returns its handler's context.
func (o *Observer) Begin(r *http.Request, asked Request) (*Exchange, context.Context) {
	m := o.message(asked)
	// Whatever speaks MCP is an agent. Other JSON-RPC may come from a person's browser.
	if asked.Client != "" || asked.Method == mcpspec.CallTool || mcpspec.Reads(asked.Method) {
		m.Client = clientName(asked.Client, r.UserAgent(), asked.Principal)
	}
	e := &Exchange{names: o.names, Writes: m.Effect != middleware.Read}
	e.confirmable = e.Writes && m.ConfirmationToken == "" && (m.DryRun == nil || !*m.DryRun)
	if e.confirmable {
		e.signature = sha256.Sum256(append([]byte(m.Operation+"\x00"), m.Arguments...))
		e.agent = cmp.Or(o.recorder.AgentID(r), m.Client)
	}
	for _, answer := range asked.Answers {
		e.declined = e.declined || e.Writes && !answer.accepts()
	}
	if e.confirmable && len(asked.Answers) > 0 {
		m.ConfirmationToken = e.tokenFor(asked.RequestState)
	}
	var ctx context.Context
	e.Call, ctx = o.recorder.BeginMessage(r, m)
	return e, ctx
}

func (o *Observer) message(asked Request) middleware.Message {
	m := middleware.Message{
		Operation: arguments.Bounded(asked.Method), Principal: asked.Principal, Part: asked.Part,
		Traceparent: arguments.Bounded(asked.Traceparent),
	}
	switch {
	case asked.Method != mcpspec.CallTool:
		m.Target = arguments.Bounded(cmp.Or(asked.URI, asked.Name))
		if m.Arguments = asked.Arguments; mcpspec.Reads(asked.Method) {
			m.Effect = middleware.Read
		}
	case asked.Name == "":
		m.Effect = middleware.Unknown
	default:
		m.Operation = arguments.Bounded(asked.Name)
		listed, _ := o.tools.Get(toolKey{asked.Endpoint, asked.Name})
		if m.Effect, m.SafeToRepeat = listed.effect, listed.idempotent; !asked.Unread {
			o.names.Fill(&m, arguments.Decode(asked.Arguments))
			m.DryRun = listed.dryRun(m.DryRun)
		}
	}
	return m
}

// tokenFor derives the same token in both rounds of an elicitation, even at two instances.
// The server's state need be neither there nor unique, so the agent and the call are part of it.
func (e *Exchange) tokenFor(requestState string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s%q%s", e.signature, e.agent, requestState)))
}

// Elicit notes that the server asks the user while the request is open, as it does before 2026-07-28.
// What has happened so far is then step 1, and the rest is step 2.
func (e *Exchange) Elicit() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.declined = e.Writes; e.confirmable && e.token == "" && !e.ended {
		e.token = rand.Text()
		e.EndMessage(middleware.Reply{Status: http.StatusOK, TokenIssued: e.token})
		e.SetConfirmationToken(e.token)
	}
}

// Answer notes the user's answer to [Exchange.Elicit].
func (e *Exchange) Answer(answer Answer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.declined = e.Writes && !answer.accepts()
}

// End records the result, with the status and the headers of the HTTP response that carried it.
func (e *Exchange) End(result Result, status int, header http.Header) {
	reply := middleware.Reply{Status: status, Header: header}
	switch {
	case result.NeedsInput && result.Elicits && e.confirmable:
		reply.TokenIssued = e.tokenFor(result.RequestState)
	case result.NeedsInput: // nothing was applied, and it comes again, as after a redirect
		reply.Status = http.StatusTemporaryRedirect
	case result.Error != nil:
		if reply.ErrorCode = strconv.Itoa(result.Error.Code); status < http.StatusMultipleChoices {
			reply.Status = mcpspec.Status(result.Error.Code)
		}
		if result.Error.namesNoTool() {
			reply.Status, reply.ErrorCode = http.StatusNotFound, "unknown_tool"
		}
		if reply.Status < http.StatusMultipleChoices {
			reply.Outcome = middleware.Failed
		}
	case result.IsError:
		reply.Outcome, reply.ErrorCode = middleware.Failed, mcpspec.ToolError
		fallthrough
	default:
		reply.TokenIssued = e.names.TokenIn(result.Output)
	}
	e.end(reply, result.NeedsInput)
}

// namesNoTool knows the SDKs' messages, since MCP gives an unknown tool the code of any invalid parameter.
func (e *Error) namesNoTool() bool {
	message := strings.ToLower(e.Message)
	return strings.Contains(message, "unknown tool") ||
		strings.Contains(message, "tool ") && strings.HasSuffix(message, " not found") && e.Code == -32602
}

// EndUnread records a request whose result is not known.
func (e *Exchange) EndUnread(reply middleware.Reply) { e.end(reply, false) }

// end does nothing after the first time.
func (e *Exchange) end(reply middleware.Reply, comesAgain bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ended {
		return
	}
	e.ended = true
	if comesAgain || e.declined {
		e.SetConfirmationToken("") // it confirmed nothing
	}
	if e.declined && !comesAgain {
		reply.Status, reply.Outcome, reply.ErrorCode = http.StatusOK, middleware.Failed, "declined"
	}
	e.EndMessage(reply)
}
