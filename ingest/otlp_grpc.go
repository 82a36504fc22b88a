package ingest

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/gin-gonic/gin"
	"google.golang.org/genproto/googleapis/rpc/code"

	"github.com/agentvitals/agentvitals/internal/apierror"
)

// An export over gRPC is one POST over HTTP/2, with five bytes before the message and the
// status in trailers. Serving it as such gives it the port, access control and limits of any other post.
const (
	grpcTraces = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
	grpcLogs   = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"

	grpcContentType = "application/grpc"
	grpcPrefixBytes = 5 // whether the message is compressed, and its length
)

func (in *Intake) postGRPC() gin.HandlerFunc {
	remarks := newOTLPRemarks()
	return func(c *gin.Context) {
		if kind := c.ContentType(); kind != grpcContentType && kind != grpcContentType+"+proto" {
			apierror.New(http.StatusUnsupportedMediaType, "unsupported_media_type",
				fmt.Sprintf("Content-Type %.60q is not gRPC", kind),
				"send OTLP/HTTP to /v1/traces or /v1/logs").Write(c.Writer)
			return
		}
		c.Header("Content-Type", grpcContentType)
		c.Header("Grpc-Accept-Encoding", "gzip,zstd")
		var result Result
		failure := unframe(c.Request)
		if failure == nil {
			result, failure = in.take(c, otlpDecoder(otlpProtobuf))
		}
		if failure != nil { // a reply with no message has its status in the headers
			c.Header("Grpc-Status", strconv.Itoa(int(grpcCode(failure))))
			c.Header("Grpc-Message", url.PathEscape(failure.Error()))
			c.Status(http.StatusOK)
			return
		}
		response := exportResponse(result.Rejected, remarks.about(result))
		c.Header("Trailer", "Grpc-Status")
		_, _ = c.Writer.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(response))), response...))
		c.Header("Grpc-Status", "0")
	}
}

// unframe turns a gRPC request into a post of its message.
func unframe(r *http.Request) *apierror.Error {
	var prefix [grpcPrefixBytes]byte
	if _, err := io.ReadFull(r.Body, prefix[:]); err != nil {
		return readFailure(err, Limits{})
	}
	r.ContentLength = int64(binary.BigEndian.Uint32(prefix[1:]))
	message := &io.LimitedReader{R: r.Body, N: r.ContentLength}
	r.Body = io.NopCloser(wholeMessage{message})
	r.Header.Del("Content-Encoding")
	if compressed := prefix[0] != 0; compressed {
		r.Header.Set("Content-Encoding", r.Header.Get("Grpc-Encoding"))
	}
	return nil
}

// wholeMessage fails if the stream ends early, since protobuf that is cut between two fields still parses.
type wholeMessage struct{ *io.LimitedReader }

func (m wholeMessage) Read(p []byte) (int, error) {
	n, err := m.LimitedReader.Read(p)
	if err == io.EOF && m.N > 0 { // only a bare EOF is the end
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// grpcCode gives UNAVAILABLE to all that is worth sending again. Exporters drop a batch on most other codes.
func grpcCode(failure *apierror.Error) code.Code {
	switch {
	case failure.Transient():
		return code.Code_UNAVAILABLE
	case failure.Status == http.StatusRequestEntityTooLarge:
		return code.Code_RESOURCE_EXHAUSTED
	case failure.Status == http.StatusUnsupportedMediaType:
		return code.Code_UNIMPLEMENTED
	}
	return code.Code_INVALID_ARGUMENT
}
