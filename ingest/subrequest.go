package ingest

import "slices"

// subrequestReach is how many rows may lie between a subrequest and its request.
const subrequestReach = 4096

// dropSubrequests takes back the rows that the last one has shown to be its subrequests.
func (p *post) dropSubrequests() {
	b := p.batch
	last := len(b.Rows) - 1
	end, start := b.Rows[last].Time, b.Rows[last].Time-int64(b.Rows[last].Duration)
	for i := last - 1; i >= max(0, last-subrequestReach) && b.Rows[i].Time >= start-1e6; i-- {
		within := start <= b.Rows[i].Time-int64(b.Rows[i].Duration) && b.Rows[i].Time <= end
		if within && b.text(i, textRequestID) == b.text(last, textRequestID) && b.agentOf(i) == b.agentOf(last) {
			b.remove(i)
			last--
			p.Accepted--
			p.Skipped++
			p.unstored.current().Skipped++
		}
	}
}

// remove takes out a row of the same agent as the last.
func (b *batch) remove(row int) {
	width := b.textWidth()
	var from uint32
	if row > 0 {
		from = b.Ends[row*width-1]
	}
	to := b.Ends[(row+1)*width-1]
	b.Rows = slices.Delete(b.Rows, row, row+1)
	b.Text = slices.Delete(b.Text, int(from), int(to))
	b.Ends = slices.Delete(b.Ends, row*width, (row+1)*width)
	for i := row * width; i < len(b.Ends); i++ {
		b.Ends[i] -= to - from
	}
	for i := range b.Agents {
		if span := &b.Agents[i]; span.Row == row {
			span.Row = len(b.Rows) - 1
		} else if span.Row > row {
			span.Row--
		}
	}
}
