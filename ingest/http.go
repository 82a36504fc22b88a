package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/cespare/xxhash/v2"
	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/reach"
)

const (
	codeTooLarge   = "body_too_large"
	codeUnreadable = "unreadable_body"
	codeOverloaded = "overloaded"
	codeSpoolFull  = "spool_full"
)

// Mount adds the ingest endpoints.
func (in *Intake) Mount(routes gin.IRoutes) {
	routes.POST("/v1/requests", in.postRequests)
	routes.HEAD("/v1/requests", func(*gin.Context) {}) // Vector's health check
	in.mountOTLP(routes)
}

func (in *Intake) postRequests(c *gin.Context) {
	result, failure := in.take(c, (*format.Decoder).Decode)
	switch {
	case failure != nil:
		failure.Write(c.Writer)
	case result.Unusable() && !result.fromGateway: // which cannot correct its lines, and may stall retrying them
		first := result.Errors[0]
		c.JSON(http.StatusBadRequest, struct {
			*apierror.Error
			Result
		}{apierror.New(http.StatusBadRequest, "no_usable_records",
			fmt.Sprintf("no line could be used; line %d: %s", first.Line, first.Message),
			"correct the lines that `errors` lists, and send them again"), result})
	default:
		if result.Accepted+result.Skipped+result.Rejected == 0 && len(result.Warnings) == 0 {
			result.Warnings = []string{"the body is empty, so nothing was stored; with curl, " +
				"send a file as --data-binary @FILE"}
		}
		c.JSON(http.StatusOK, result)
	}
}

// A decodeFunc reads an uncompressed body into a sink. An *apierror.Error from it becomes the reply.
type decodeFunc func(*format.Decoder, io.Reader, format.Defaults, format.Sink) error

// take stores a request's body. It is all or nothing: with a failure, the
// sender can send the same body again.
func (in *Intake) take(c *gin.Context, decode decodeFunc) (Result, *apierror.Error) {
	s := in.settings.Load()
	result, err := in.decodeAndStore(c.Request, s, decode)
	if err == nil {
		in.count(result)
		if c.GetHeader("X-First-Line") == "" { // unlike a shipper, `agentvitals send` reads and shows it all
			result = result.brief()
		}
		return result, nil
	}
	failure, refused := errors.AsType[*apierror.Error](err)
	if refused {
		c.Header("Connection", "close") // or net/http would hold the reply back until more of the body has come
	} else {
		_ = c.Error(err) // for the log
		failure = storageFailure(err)
	}
	in.refusals.WithLabelValues(failure.Code).Inc()
	return Result{}, failure
}

func (in *Intake) decodeAndStore(r *http.Request, s *settings, decode decodeFunc) (Result, error) {
	source, err := sourceOf(r)
	if err != nil {
		return Result{}, err
	}
	memory := &claim{pool: &in.memory, limit: s.limits.memory()}
	defer memory.release()
	body, err := openBody(r, s.limits, memory)
	if err != nil {
		return Result{}, err
	}
	defer body.Close()

	p := in.newPost(source, s, func(p *post) error { return memory.holdRows(p.batch.size()) })
	digest := xxhash.New()
	if err := decode(s.decoder, io.TeeReader(body, digest), p.source.Defaults, p); err != nil {
		in.recycle(p.batch)
		return Result{}, readFailure(err, s.limits)
	}
	memory.doneReading()
	p.identifyByBody(digest.Sum64())
	sealed := p.seal(nil)
	in.remarks.note(p.source.Arrived, p.service(), p.Result)
	return p.Result, in.store(sealed)
}

func sourceOf(r *http.Request) (source Source, err error) {
	source.Service = cmp.Or(r.URL.Query().Get("service"), r.Header.Get("X-Service"))
	source.AgentID = r.Header.Get("X-Agent-ID")
	source.Key, source.Reach = r.Header.Get("Idempotency-Key"), reach.Of(r.Context())
	if err := request.CheckName(cmp.Or(source.Service, "default")); err != nil {
		return source, apierror.New(http.StatusBadRequest, "invalid_parameter", "service "+err.Error(),
			"correct ?service= or X-Service")
	}
	if by := r.Header.Get("X-Identify-By"); by != "" && source.IdentifyBy.UnmarshalText([]byte(by)) != nil {
		return source, apierror.Invalid("X-Identify-By", by, "a list of agent-id, user-agent, principal and address")
	}
	firstLine := cmp.Or(r.Header.Get("X-First-Line"), "1")
	if source.FirstLine, err = strconv.Atoi(firstLine); err != nil || source.FirstLine < 1 {
		return source, apierror.Invalid("X-First-Line", firstLine, "a line number, from 1")
	}
	if source.Key == "" {
		return source, nil
	}
	source.Head, source.MayOverlap = r.Header.Get("X-Log-Head"), r.Header.Get("X-May-Overlap") == "true"
	asText := func(key string) (string, error) { return key, nil }
	if source.LineKeys, err = byLine(r, "X-Line-Keys", asText); err != nil {
		return source, err
	}
	source.Repeats, err = byLine(r, "X-Repeats", strconv.Atoi)
	return source, err
}

// byLine reads a header such as "3=a,17=b", which gives values for some lines of a log.
func byLine[T any](r *http.Request, header string, parse func(string) (T, error)) (map[int]T, error) {
	values := map[int]T{}
	for pair := range strings.FieldsFuncSeq(r.Header.Get(header), func(c rune) bool { return c == ',' }) {
		number, text, _ := strings.Cut(pair, "=")
		line, lineErr := strconv.Atoi(number)
		value, err := parse(text)
		if lineErr != nil || err != nil {
			return nil, apierror.Invalid(header, pair, "a list of LINE=VALUE")
		}
		values[line] = value
	}
	return values, nil
}

// openBody returns the body without its compression, held to the limits.
func openBody(r *http.Request, limits Limits, memory *claim) (io.ReadCloser, error) {
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity", "gzip", "x-gzip", "zstd":
	default:
		return nil, apierror.New(http.StatusUnsupportedMediaType, "unsupported_encoding",
			fmt.Sprintf("Content-Encoding %.40q is not supported", encoding),
			"send the body plain, or with gzip or zstd")
	}
	if r.ContentLength > limits.bodyBytes() {
		return nil, readFailure(&http.MaxBytesError{}, limits)
	}
	if err := memory.holdRead(0); err != nil {
		return nil, err
	}
	plain, err := format.DecompressWithin(http.MaxBytesReader(nil, r.Body, limits.bodyBytes()), limits.bodyBytes())
	if err != nil {
		return nil, readFailure(err, limits)
	}
	return &meteredBody{http.MaxBytesReader(nil, plain, limits.bodyBytes()), memory}, nil
}

func readFailure(err error, limits Limits) *apierror.Error {
	if failure, ok := errors.AsType[*apierror.Error](err); ok {
		return failure
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok || errors.Is(err, format.ErrTooLarge) {
		return apierror.New(http.StatusRequestEntityTooLarge, codeTooLarge,
			fmt.Sprintf("the body is over the limit of %d MiB after decompression, "+
				"so nothing was stored", limits.BodyMiB),
			"send smaller batches; `agentvitals send` splits a file by itself")
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return apierror.New(http.StatusRequestTimeout, "body_timeout",
			"the body came too slowly, so nothing was stored", "send smaller batches")
	}
	return apierror.New(http.StatusBadRequest, codeUnreadable,
		fmt.Sprintf("the body cannot be read to its end, so nothing was stored: %v", err), "send the whole body again")
}

func storageFailure(err error) *apierror.Error {
	const fix = "send the body again later; the service's log says what ClickHouse needs"
	switch {
	case errors.Is(err, errSpoolFull):
		return apierror.New(http.StatusServiceUnavailable, codeSpoolFull,
			"ClickHouse is away and the spool is full", fix)
	case errors.Is(err, syscall.ENOSPC):
		return apierror.New(http.StatusServiceUnavailable, "disk_full", "the disk that holds --data-dir is full",
			"free some space, and send the body again")
	default:
		return apierror.Unavailable()
	}
}
