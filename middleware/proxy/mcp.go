package proxy

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/agentvitals/agentvitals/internal/mcpspec"
	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/middleware/internal/arguments"
	"github.com/agentvitals/agentvitals/middleware/internal/mcpcall"
)

// An mcpTrip is one HTTP request to an MCP endpoint, with the calls that it carries.
type mcpTrip struct {
	trip
	proxy   *Proxy
	request *http.Request
	session *session
	calls   []*mcpCall
	events  *events // if the reply is a stream
}

func (p *Proxy) serveMCP(w http.ResponseWriter, r *http.Request) {
	hasSession := r.Header.Get("Mcp-Session-Id") != ""
	takesEvents := strings.Contains(r.Header.Get("Accept"), "text/event-stream")
	isMCP := r.Method == http.MethodGet && takesEvents || r.Method == http.MethodDelete && hasSession
	var messages []clientMessage
	var isBatch bool
	if r.Method == http.MethodPost {
		var body []byte
		body, r = p.peekBody(r)
		messages, isBatch = readClientMessages(body, batchLimit(r))
		// With no sign of MCP at all, the path is some other API's.
		if messages == nil && (hasSession || r.Header.Get("Mcp-Protocol-Version") != "") {
			messages = unreadMessage(r)
		}
		isMCP = messages != nil
	}
	if !isMCP {
		p.plain.ServeHTTP(w, r)
		return
	}

	t := &mcpTrip{proxy: p, request: r}
	t.acceptEncoding, t.watch = "identity", t.watchReply
	var announced bool
	t.session, announced = p.mcp.sessionOf(r)
	if refusal := admit(t.begin(messages)); refusal != nil {
		t.refuse(w, messages, isBatch, refusal)
		return
	}
	if r.Method == http.MethodGet && !hasSession && !announced {
		t.session.stream = &sharedStream{ResponseWriter: w}
		defer t.session.stream.close()
		w = t.session.stream
	}
	defer t.end(hasSession || announced)
	p.forward(w, r, &t.trip)
}

// unreadMessage stands for a body that is too large or is not JSON-RPC. From 2026-07-28 headers name the operation.
func unreadMessage(r *http.Request) []clientMessage {
	request := mcpcall.Request{Method: mcpspec.CallTool, Unread: true}
	if r.Header.Get("Mcp-Protocol-Version") >= "2026" && r.Header.Get("Mcp-Method") == mcpspec.CallTool {
		request.Name = r.Header.Get("Mcp-Name")
	}
	return []clientMessage{{request: request}}
}

func (t *mcpTrip) begin(messages []clientMessage) (calls []*middleware.Call) {
	for _, m := range messages {
		asked := m.request
		asked.Client, asked.Endpoint = t.session.name(arguments.Bounded(asked.Client)), t.request.URL.Path
		switch {
		case asked.Method == "":
			t.session.answer(keyOfID(m.id), m.answer)
		case !mcpspec.IsUpkeep(asked.Method):
			asked.Part = len(calls)
			exchange, _ := t.proxy.mcp.observer.Begin(t.request, asked)
			call := &mcpCall{exchange, keyOfID(m.id), arguments.Bounded(asked.Method), asked.Endpoint}
			t.session.add(call)
			t.calls, calls = append(t.calls, call), append(calls, exchange.Call)
		}
	}
	return calls
}

func (t *mcpTrip) refuse(w http.ResponseWriter, all []clientMessage, isBatch bool, why *middleware.Refusal) {
	for _, call := range t.calls {
		t.session.forget(call)
		call.EndUnread(refused)
	}
	var responses []response
	for _, m := range all {
		if m.request.Method != "" && m.id != nil {
			responses = append(responses, refusalOf(m, why))
		}
	}
	switch stream := t.session.stream; {
	case responses != nil && stream == nil:
		writeRefusal(w, responses, isBatch)
	case responses != nil && stream.send(encodeBatch(responses, isBatch)):
		w.WriteHeader(http.StatusAccepted)
	default:
		why.ServeHTTP(w, t.request)
	}
}

func (t *mcpTrip) watchReply(reply *http.Response) watcher {
	// Only the upstream's word makes a session, so that strangers cannot crowd out the real ones.
	id := cmp.Or(reply.Header.Get("Mcp-Session-Id"), t.request.Header.Get("Mcp-Session-Id"))
	switch sessions := t.proxy.mcp.sessions; {
	case id == "" || reply.StatusCode >= http.StatusMultipleChoices:
	case t.request.Method == http.MethodDelete:
		sessions.Remove(keyOfSession(id))
	default:
		sessions.ContainsOrAdd(keyOfSession(id), t.session)
	}
	if !strings.HasPrefix(reply.Header.Get("Content-Type"), "text/event-stream") {
		return t.proxy.gather(reply, t.read)
	}
	t.events = &events{limit: t.proxy.config.MaxBodyBytes, read: t.readEvent}
	return t.events
}

func (t *mcpTrip) readEvent(name string, data []byte) {
	if name != "endpoint" || t.session.stream == nil {
		t.read(data)
	} else if endpoint, err := t.request.URL.Parse(string(data)); err == nil {
		t.proxy.mcp.sessions.Add(keyOfURI(endpoint.RequestURI()), t.session)
	}
}

func (t *mcpTrip) read(body []byte) {
	var own *mcpCall
	if len(t.calls) == 1 {
		own = t.calls[0]
	}
	messages, _ := batchOf[serverMessage](body)
	for _, m := range messages {
		switch {
		case m.Method == mcpcall.ElicitMethod:
			t.session.elicit(keyOfID(m.ID), own)
		case m.Method != "", m.Result == nil && m.Error == nil:
		case own != nil: // whatever its id, which is null for a request that the server could not read
			t.settle(own, &m)
		default:
			if call := t.session.find(keyOfID(m.ID)); call != nil {
				t.settle(call, &m)
			}
		}
	}
}

func (t *mcpTrip) settle(call *mcpCall, m *serverMessage) {
	if call.method == "tools/list" {
		t.proxy.mcp.observer.Learn(call.endpoint, m.Result)
	}
	call.End(m.result(), t.reply.Status, t.reply.Header)
	t.session.forget(call)
	t.proxy.mcp.waiting.Remove(call)
}

// end deals with the calls whose results the reply did not hold.
func (t *mcpTrip) end(inSession bool) {
	reply := t.unread(t.request)
	cutShort := t.events != nil && !t.events.skipped
	comesLater := inSession && (reply.Status == http.StatusAccepted || cutShort && t.events.resumable)
	if cutShort && reply.Status == http.StatusOK {
		reply.Outcome = middleware.Uncertain
	}
	for _, call := range t.calls {
		if comesLater && t.session.find(call.id) == call {
			t.proxy.mcp.waiting.Add(call, t.session)
			continue
		}
		t.session.forget(call)
		call.EndUnread(reply)
	}
}
