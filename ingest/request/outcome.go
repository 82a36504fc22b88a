package request

import (
	"cmp"
	"net/http"
	"strings"
)

// Outcome is what became of a request. The numbers are stored.
type Outcome uint8

// The outcomes.
const (
	Succeeded Outcome = iota
	Failed
	Uncertain // it may or may not have been applied
)

var outcomeNames = []string{Succeeded: "succeeded", Failed: "failed", Uncertain: "uncertain"}

// String returns the outcome's name in records.
func (o Outcome) String() string { return outcomeNames[o] }

func parseOutcome(word string) (Outcome, bool) {
	i := indexOfWord(outcomeNames, word)
	return Outcome(i), i >= 0
}

const statusClientClosed = 499 // nginx's, and gRPC's for a call that was cancelled

func outcomeOf(status uint16) Outcome {
	switch {
	case 100 <= status && status <= 399:
		return Succeeded
	case status == 0, status == http.StatusRequestTimeout, status == statusClientClosed, 500 <= status && status <= 599:
		return Uncertain
	}
	return Failed
}

// grpcCodes gives each code's name and HTTP equivalent, as in google/rpc/code.proto.
var grpcCodes = []struct {
	name   string
	status uint16
}{
	{"OK", 200}, {"CANCELLED", statusClientClosed}, {"UNKNOWN", 500}, {"INVALID_ARGUMENT", 400},
	{"DEADLINE_EXCEEDED", 504}, {"NOT_FOUND", 404}, {"ALREADY_EXISTS", 409}, {"PERMISSION_DENIED", 403},
	{"RESOURCE_EXHAUSTED", 429}, {"FAILED_PRECONDITION", 400}, {"ABORTED", 409}, {"OUT_OF_RANGE", 400},
	{"UNIMPLEMENTED", 501}, {"INTERNAL", 500}, {"UNAVAILABLE", 503}, {"DATA_LOSS", 500}, {"UNAUTHENTICATED", 401},
}

// grpcCamelNames match NotFound, as Envoy writes it.
var grpcCamelNames = func() (names []string) {
	for _, code := range grpcCodes {
		names = append(names, strings.ReplaceAll(code.name, "_", ""))
	}
	return names
}()

const grpcOK, grpcCancelled, grpcUnknown = 0, 1, 2

// IsGRPCCode reports whether text is a gRPC status, by its number or its name.
func IsGRPCCode(text string) bool {
	_, ok := parseGRPCCode(text)
	return ok
}

// parseGRPCCode reads 5, NOT_FOUND, not_found and NotFound.
func parseGRPCCode(text string) (int, bool) {
	if text == "" {
		return 0, false
	}
	if code, ok := wholeNumber(text); ok {
		return code, 0 <= code && code < len(grpcCodes)
	}
	for code, known := range grpcCodes {
		if strings.EqualFold(text, known.name) || strings.EqualFold(text, grpcCamelNames[code]) {
			return code, true
		}
	}
	return grpcCancelled, strings.EqualFold(text, "canceled")
}

// settleOutcome takes the record's own word, else a gRPC status, else the HTTP status.
func (b *Builder) settleOutcome(named bool) *Fault {
	d, r := &b.Draft, &b.Record
	stated, isStated := Succeeded, false
	if word := d.Fields[OutcomeField]; word != "" {
		if stated, isStated = parseOutcome(word); !isStated {
			b.Ignored = append(b.Ignored, OutcomeField)
		}
	}
	code, isGRPC := parseGRPCCode(d.Fields[GRPCStatus])
	if d.Fields[Status] != "" || !isStated && !isGRPC {
		var fault *Fault
		if r.Status, fault = d.status(); fault != nil {
			return fault
		}
		// A gateway makes a code up from any other HTTP status, and UNKNOWN for a request that is not gRPC.
		isGRPC = isGRPC && r.Status == http.StatusOK && (named || !d.Gateway || code != grpcUnknown)
	} else if !isGRPC {
		r.Logged &^= LogsStatus
	}
	if isGRPC {
		if r.Status = grpcCodes[code].status; code != grpcOK {
			d.Fields[ErrorCode] = cmp.Or(d.Fields[ErrorCode], grpcCodes[code].name)
		}
	}
	if r.Outcome = stated; !isStated {
		r.Outcome = outcomeOf(r.Status)
	}
	return nil
}

func (d *Draft) status() (uint16, *Fault) {
	if d.Fields[Status] == "" {
		return 0, faultf(Status, "is missing; write 0 for a request that got no response, or give an outcome")
	}
	switch n, ok := wholeNumber(d.Fields[Status]); {
	case !ok:
		return 0, faultf(Status, "is not a whole number")
	case n == 0, n == -1 && d.Gateway: // HAProxy's "no response"
		return 0, nil
	case 100 <= n && n <= 599, 600 <= n && n <= 999 && d.Gateway:
		return uint16(n), nil
	case -1000 <= n && n <= 1000:
		return 0, faultf(Status, "%d is not an HTTP status: 100 to 599, or 0 for no response", n)
	}
	return 0, faultf(Status, "is not an HTTP status: 100 to 599, or 0 for no response")
}
