package proxy

import (
	"encoding/json"
	"fmt"

	"github.com/agentvitals/agentvitals/internal/mcpspec"
	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/middleware/internal/mcpcall"
)

// A clientMessage is a request, a notification, or an answer to a request of the server's.
type clientMessage struct {
	id      json.RawMessage
	request mcpcall.Request // has no method if it is an answer
	answer  mcpcall.Answer
}

// readClientMessages returns none unless all of the body is JSON-RPC.
func readClientMessages(body []byte, limit int) (messages []clientMessage, isBatch bool) {
	objects, isBatch := batchOf[object](body)
	if len(objects) > limit {
		return nil, isBatch
	}
	for _, o := range objects {
		if member[string](o, "jsonrpc") != "2.0" {
			return nil, isBatch
		}
		messages = append(messages, clientMessage{
			id: o["id"], request: requestOf(o), answer: answerOf(member[object](o, "result")),
		})
	}
	return messages, isBatch
}

func requestOf(o object) mcpcall.Request {
	params := member[object](o, "params")
	meta := member[object](params, "_meta")
	client := member[object](meta, "io.modelcontextprotocol/clientInfo")
	if client == nil {
		client = member[object](params, "clientInfo")
	}
	request := mcpcall.Request{
		Method: member[string](o, "method"), Name: member[string](params, "name"), URI: member[string](params, "uri"),
		RequestState: member[string](params, "requestState"),
		Client:       member[string](client, "name"), Traceparent: member[string](meta, "traceparent"),
	}
	switch {
	case request.Method == mcpspec.CallTool:
		request.Arguments = params["arguments"]
	case !mcpspec.Reads(request.Method): // a method of the server's own
		request.Name, request.URI, request.Arguments = "", "", o["params"]
	}
	for _, response := range member[map[string]object](params, "inputResponses") {
		if answer := answerOf(response); answer.Action != "" {
			request.Answers = append(request.Answers, answer)
		}
	}
	return request
}

func answerOf(o object) mcpcall.Answer {
	return mcpcall.Answer{Action: member[string](o, "action"), Content: member[map[string]any](o, "content")}
}

// A serverMessage is a response, or a request or notification of the server's.
type serverMessage struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Result json.RawMessage `json:"result"`
	Error  *mcpcall.Error  `json:"error"`
}

func (m *serverMessage) result() mcpcall.Result {
	var wire struct {
		IsError       bool   `json:"isError"`
		ResultType    string `json:"resultType"`
		RequestState  string `json:"requestState"`
		InputRequests map[string]struct {
			Method string `json:"method"`
		} `json:"inputRequests"`
		StructuredContent json.RawMessage `json:"structuredContent"`
		Content           [1]struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	_ = json.Unmarshal(m.Result, &wire) // what is absent or of another type says nothing
	result := mcpcall.Result{
		Error: m.Error, IsError: wire.IsError, Output: wire.StructuredContent,
		NeedsInput: wire.ResultType == "input_required", RequestState: wire.RequestState,
	}
	for _, input := range wire.InputRequests {
		result.Elicits = result.Elicits || input.Method == mcpcall.ElicitMethod
	}
	if result.Output == nil {
		result.Output = []byte(wire.Content[0].Text)
	}
	return result
}

// An idKey is the same for an id however it is written: a server may answer 1.0 with 1.
type idKey string

func keyOfID(id json.RawMessage) idKey {
	var value any
	_ = json.Unmarshal(id, &value) // no id is null
	return idKey(digest(fmt.Sprintf("%#v", value)))
}

type (
	response struct {
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Result  *toolFailure    `json:"result,omitempty"`
		Error   *mcpcall.Error  `json:"error,omitempty"`
	}
	toolFailure struct {
		ResultType string        `json:"resultType"`
		IsError    bool          `json:"isError"`
		Content    []textContent `json:"content"`
	}
	textContent struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
)

// refusalOf answers a tool's call with a result, since that is what a client shows its model.
func refusalOf(m clientMessage, refusal *middleware.Refusal) response {
	r := response{Version: "2.0", ID: m.id}
	if m.request.Method == mcpspec.CallTool {
		r.Result = &toolFailure{"complete", true, []textContent{{"text", refusal.Error()}}}
	} else {
		r.Error = &mcpcall.Error{Code: -32000, Message: refusal.Error()}
	}
	return r
}
