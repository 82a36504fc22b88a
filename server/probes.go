package server

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/wording"
)

const (
	probeInterval = 3 * time.Second
	// A ClickHouse that takes longer than this to give its free space is frozen.
	probeTimeout = 5 * time.Second
	// A spool that has not shrunk for this long is not being replayed.
	replayPatience = 10 * time.Second
)

// Probe puts the state of ClickHouse, the disks and the spool on the health board.
func (s *Server) Probe(ctx context.Context) error {
	s.health.Report("spool", s.spoolProbe.problems(s.spool.Backlog(), s.options.SpoolBytes, s.options.Now())...)
	s.health.Report("damaged spool files", s.damagedSpoolProblems()...)

	probing, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	began := time.Now()
	free, size, err := s.options.DB.Disk(probing)
	if ctx.Err() != nil {
		return nil
	}
	s.reads.setFrozen(err != nil && time.Since(began) >= probeTimeout)
	var problems []health.Problem
	if err != nil {
		problems = append(problems, health.Problem{
			Cause: health.StorageUnavailable, Critical: true,
			Summary:      "ClickHouse does not answer, so no agent is being watched. Posted logs wait in the spool.",
			SuggestedFix: "Bring ClickHouse back; the service's log has the error.",
		})
	} else if s.options.Engine == nil {
		problems = health.Disk{Free: free, Size: size}.Problems("ClickHouse's disk")
	}
	s.health.Report("storage", append(problems, s.localDiskProblems()...)...)
	return nil
}

func (s *Server) localDiskProblems() []health.Problem {
	if s.options.Engine != nil {
		if disk, err := s.options.Engine.Disk(); err == nil {
			return disk.Problems("The data directory's disk")
		}
		return nil
	}
	disk, err := health.DiskOf(s.options.SpoolDir)
	if err != nil {
		return nil
	}
	problems := disk.Problems("The spool's disk")
	for i := range problems {
		problems[i].Critical = problems[i].Critical && s.spool.Backlog() > 0 // or else ClickHouse takes posts
	}
	return problems
}

func (s *Server) damagedSpoolProblems() []health.Problem {
	files := s.spool.Damaged()
	if files == 0 {
		return nil
	}
	return []health.Problem{{
		Cause:        health.DataDamaged,
		Summary:      wording.Plural(files, "spool file") + " could not be read back, so counts are too low.",
		SuggestedFix: "Send the logs of that time again, and then delete spool/*.damaged in the data directory.",
	}}
}

// spoolProbe tells a spool that is being replayed from one that is stuck or growing.
type spoolProbe struct {
	lastSize int64
	shrankAt time.Time
}

func (p *spoolProbe) problems(size, limit int64, now time.Time) (problems []health.Problem) {
	if size > 0 && size < p.lastSize {
		p.shrankAt = now
	}
	if p.lastSize = size; size == 0 {
		return nil
	}
	waiting := humanize.IBytes(uint64(size)) + " of requests wait in the spool"
	if now.Sub(p.shrankAt) <= replayPatience {
		return []health.Problem{{
			Cause: health.SpoolBacklog, Summary: waiting + " and are being replayed. Until then counts are too low.",
			SuggestedFix: "This passes by itself.",
		}}
	}
	problems = append(problems, health.Problem{
		Cause: health.SpoolBacklog, Critical: true, SuggestedFix: seeTheLog,
		Summary: waiting + ", uncounted, because ClickHouse does not take them.",
	})
	if size > limit/2 {
		problems = append(problems, health.Problem{
			Cause: health.CapReached, Critical: true,
			SuggestedFix: "Raise --spool-size if ClickHouse will not be back soon.",
			Summary: fmt.Sprintf("The spool is %s full, and posts are refused once it is.",
				wording.Percent(float64(size)/float64(limit))),
		})
	}
	return problems
}
