package send

import (
	"io"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/internal/terminal"
)

const (
	maxProblems = 20 // named for one batch, as the service does
	maxWarnings = 100
	// enoughToDoubt is how many entries without an agent's request suggest that none will come.
	enoughToDoubt = 1000
)

// A report tells the user what became of one log.
type report struct {
	sender *Sender
	name   string
	totals Totals

	// doubts are the warnings on batches that held no agent's request. Such a
	// batch may be all start-up messages, in a log that is otherwise sound.
	doubts []string
}

func (s *Sender) newReport(name string) *report { return &report{sender: s, name: name} }

func (r *report) add(got receipt) {
	r.totals.add(got.Totals)
	r.sender.Totals.add(got.Totals)

	slices.SortStableFunc(got.Errors, func(a, b format.Problem) int { return a.Line - b.Line })
	named := got.Errors[:min(len(got.Errors), maxProblems)]
	for _, problem := range named {
		r.sender.say("%s:%d: %s", r.name, problem.Line, problem.Message)
	}
	if more := got.Rejected - len(named); more > 0 {
		r.sender.say("%s: and %d more rejected in the same batch", r.name, more)
	}

	if got.Accepted > 0 {
		r.warn(got.Warnings)
	} else if len(got.Warnings) > 0 {
		r.doubts = got.Warnings
	}
	if r.totals.Skipped >= enoughToDoubt {
		r.finish()
	}
}

func (r *report) finish() {
	if r.totals.Accepted == 0 {
		r.warn(r.doubts)
	}
}

// warn gives each warning once, and not again for each of a log's rotated files.
func (r *report) warn(warnings []string) {
	for _, warning := range warnings {
		if len(r.sender.warned) < maxWarnings && !slices.Contains(r.sender.warned, warning) {
			r.sender.warned = append(r.sender.warned, warning)
			r.sender.say("%s: warning: %s", r.name, warning)
		}
	}
}

// progress moves a bar on, and does not mind a file that grows past the bar's end.
type progress struct{ bar *progressbar.ProgressBar }

func (p progress) Write(read []byte) (int, error) {
	_ = p.bar.Add(len(read))
	return len(read), nil
}

// newBar returns a bar for size bytes, or a spinner if size is not above 0.
func newBar(w io.Writer, name string, size int64) *progressbar.ProgressBar {
	if size == 0 {
		size = -1
	}
	return progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(w),
		progressbar.OptionSetDescription(terminal.Text(name)),
		progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), // else it draws from a goroutine of its own
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionClearOnFinish(),
	)
}
