package format

import (
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/agentvitals/agentvitals/ingest/request"
)

const subrequestWarning = "nginx logs subrequests, which look like the request that they belong to, and can be " +
	"left out only when both lines come in one post; set log_subrequest off"

// recentLines finds nginx's subrequests. Each is logged before its request, with the same id, method and URI.
// A retry under one id starts after the attempt before it, while a subrequest lies within its request.
type recentLines struct {
	log   uint64 // tells the present log's lines from those that an earlier one left here
	lines [2048]recentLine
}

type recentLine struct {
	key        uint64
	start, end int64 // Unix microseconds
	status     uint16
}

// encloses notes a line whose time is its end, and reports whether an earlier one was its subrequest.
func (l *recentLines) encloses(r *request.Record) bool {
	const generatedID = 32 // hex digits
	if len(r.RequestID) != generatedID {
		return false
	}
	end := r.Time.UnixMicro()
	line := recentLine{
		key:   l.log + xxhash.Sum64String(r.RequestID) ^ xxhash.Sum64String(r.Path),
		start: end - int64(math.Round(r.DurationMS*1000)), end: end, status: r.Status,
	}
	slot := &l.lines[line.key%uint64(len(l.lines))]
	earlier := *slot
	*slot = line
	return earlier.key == line.key && earlier != line && line.start <= earlier.start && earlier.end <= line.end
}
