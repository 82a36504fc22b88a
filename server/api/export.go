package api

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/internal/sheet"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// exportPage is how many requests an export holds in memory.
const exportPage = 10_000

// MountExport adds GET /v1/requests/export: any number of requests as one file.
func MountExport(r endpoint.Router, reader *metrics.Reader) {
	r.Read.GET("/v1/requests/export", func(c *gin.Context) {
		err := export(c, reader, r.Now())
		switch {
		case err == nil:
		case !c.Writer.Written():
			endpoint.Fail(c, err)
		default:
			// The reply must not end as a whole one does, or a part of the file would pass for all of it.
			_ = c.Error(err)
			_ = http.NewResponseController(c.Writer).SetWriteDeadline(time.Unix(1, 0)) // net/http can
		}
	})
}

func export(c *gin.Context, reader *metrics.Reader, now time.Time) error {
	q, err := endpoint.RequestQuery(c, now)
	if err != nil {
		return err
	}
	format, err := choice("format", cmp.Or(c.Query("format"), "csv"), []string{"csv", "json"})
	if err != nil {
		return err
	}
	wanted, err := endpoint.Limit(c, math.MaxInt32, math.MaxInt32)
	if err != nil {
		return err
	}
	var file requestFile
	for {
		q.Limit = min(wanted, exportPage)
		requests, next, err := reader.Requests(c.Request.Context(), q)
		if err == nil && file == nil {
			file, err = beginFile(c, format)
		}
		if err != nil {
			return err
		}
		wanted -= len(requests)
		last := next == nil || wanted == 0
		if err := file.write(requests, last); err != nil || last {
			return err
		}
		c.Writer.Flush()
		q.After = *next
	}
}

// A requestFile takes requests a page at a time.
type requestFile interface {
	write(requests []metrics.Request, last bool) error
}

func beginFile(c *gin.Context, format string) (requestFile, error) {
	c.Header("Content-Disposition", `attachment; filename="agentvitals-requests.`+format+`"`)
	c.Header("Cache-Control", "no-store")
	if format == "json" {
		c.Header("Content-Type", "application/json; charset=utf-8")
		_, err := io.WriteString(c.Writer, `{"next":null,"requests":[`)
		return &jsonFile{out: bufio.NewWriter(c.Writer)}, err
	}
	c.Header("Content-Type", "text/csv; charset=utf-8")
	out, err := sheet.New(c.Writer, []string{
		"time", "service", "agent_id", "principal", "operation", "target", "effect", "outcome", "status", "error_code",
		"method", "path", "request_id", "trace_id", "user_agent", "duration_ms", "retry_count", "counted_as",
	})
	return csvFile{out}, err
}

type csvFile struct{ out *sheet.Writer }

func (f csvFile) write(requests []metrics.Request, _ bool) error {
	for i := range requests {
		r := &requests[i]
		f.out.Row([]string{
			r.Time.Format(time.RFC3339Nano), r.Service, r.AgentID, r.Principal, r.Operation, r.Target, r.Effect,
			r.Outcome, strconv.Itoa(int(r.Status)), r.ErrorCode, r.Method, r.Path, r.RequestID, r.TraceID, r.UserAgent,
			strconv.FormatFloat(r.DurationMS, 'f', -1, 64), strconv.Itoa(int(r.RetryCount)),
			strings.Join(r.CountedAs, " "),
		})
	}
	return f.out.Flush()
}

// jsonFile writes a RequestsPage, with a request on each line.
type jsonFile struct {
	out       *bufio.Writer // which keeps the first error for Flush
	separator string
}

func (f *jsonFile) write(requests []metrics.Request, last bool) error {
	for i := range requests {
		line, err := json.Marshal(&requests[i])
		if err != nil {
			return err
		}
		_, _ = f.out.WriteString(f.separator + "\n")
		_, _ = f.out.Write(line)
		f.separator = ","
	}
	if last {
		_, _ = f.out.WriteString("\n]}\n")
	}
	return f.out.Flush()
}
