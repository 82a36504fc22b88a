package ingest

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/time/rate"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/internal/apierror"
)

const (
	otlpProtobuf = "application/x-protobuf"
	otlpJSON     = "application/json"
)

func (in *Intake) mountOTLP(routes gin.IRoutes) {
	routes.POST("/v1/traces", in.postOTLP("rejectedSpans"))
	routes.POST("/v1/logs", in.postOTLP("rejectedLogRecords"))
	routes.POST(grpcTraces, in.postGRPC())
	routes.POST(grpcLogs, in.postGRPC())
}

// postOTLP serves one signal. The signals differ only in the name that their
// JSON reply has for the count of rejections.
func (in *Intake) postOTLP(rejectedKey string) gin.HandlerFunc {
	remarks := newOTLPRemarks()
	return func(c *gin.Context) {
		contentType := strings.ToLower(c.ContentType())
		reply := otlpReply{c, contentType != otlpProtobuf}
		if result, failure := in.take(c, otlpDecoder(contentType)); failure != nil {
			reply.fail(failure)
		} else {
			reply.succeed(rejectedKey, result.Rejected, remarks.about(result))
		}
	}
}

func otlpDecoder(contentType string) decodeFunc {
	return func(d *format.Decoder, body io.Reader, defaults format.Defaults, sink format.Sink) error {
		if contentType != otlpProtobuf && contentType != otlpJSON {
			return apierror.New(http.StatusUnsupportedMediaType, "unsupported_media_type",
				fmt.Sprintf("Content-Type %.60q is not OTLP/HTTP", contentType),
				"send "+otlpProtobuf+" or "+otlpJSON)
		}
		payload, err := io.ReadAll(body)
		if err == nil {
			err = d.DecodeOTLP(payload, contentType == otlpJSON, defaults, sink)
		}
		if malformed, ok := errors.AsType[format.MalformedError](err); ok {
			return apierror.New(http.StatusBadRequest, "malformed_otlp", malformed.Error(),
				"check the exporter's protocol; logs that are not OTLP go to /v1/requests")
		}
		return err
	}
}

// otlpRemarks words the message of a partial success. It rations warnings,
// since an exporter logs each as an error, and exports every few seconds.
type otlpRemarks struct{ warnings rate.Sometimes }

func newOTLPRemarks() *otlpRemarks { return &otlpRemarks{rate.Sometimes{Interval: time.Minute}} }

func (r *otlpRemarks) about(result Result) string {
	var remarks []string
	if result.Rejected > 0 {
		remarks = append(remarks, fmt.Sprintf("%d rejected; the first: %s", result.Rejected, result.Errors[0].Message))
	}
	if len(result.Warnings) > 0 {
		r.warnings.Do(func() { remarks = append(remarks, result.Warnings...) })
	}
	return strings.Join(remarks, ". ")
}

// otlpReply answers in the encoding of the request.
type otlpReply struct {
	*gin.Context
	isJSON bool
}

func (r otlpReply) succeed(rejectedKey string, rejected int, message string) {
	switch {
	case r.isJSON && message == "":
		r.sendJSON(http.StatusOK, gin.H{})
	case r.isJSON:
		partialSuccess := gin.H{rejectedKey: strconv.Itoa(rejected), "errorMessage": message}
		r.sendJSON(http.StatusOK, gin.H{"partialSuccess": partialSuccess})
	default:
		r.Data(http.StatusOK, otlpProtobuf, exportResponse(rejected, message))
	}
}

// exportResponse encodes the reply to an export in protobuf.
func exportResponse(rejected int, message string) []byte {
	if message == "" {
		return nil
	}
	return protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), numberAndMessage(rejected, message))
}

// fail sends a google.rpc.Status.
func (r otlpReply) fail(failure *apierror.Error) {
	status, rpcCode := failure.Status, code.Code_INVALID_ARGUMENT
	if failure.Transient() {
		r.Header("Retry-After", "2")
		if rpcCode = code.Code_RESOURCE_EXHAUSTED; status != http.StatusTooManyRequests {
			status, rpcCode = http.StatusServiceUnavailable, code.Code_UNAVAILABLE // exporters drop a batch on 408
		}
	}
	if r.isJSON {
		r.sendJSON(status, gin.H{"code": int(rpcCode), "message": failure.Error()})
	} else {
		r.Data(status, otlpProtobuf, numberAndMessage(int(rpcCode), failure.Error()))
	}
}

// sendJSON leaves out the charset, since exporters compare the whole Content-Type.
func (r otlpReply) sendJSON(status int, body gin.H) {
	r.Header("Content-Type", otlpJSON)
	r.JSON(status, body)
}

// numberAndMessage encodes a Status or a PartialSuccess, which have the same two fields.
func numberAndMessage(number int, message string) []byte {
	encoded := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(number))
	return protowire.AppendString(protowire.AppendTag(encoded, 2, protowire.BytesType), message)
}
