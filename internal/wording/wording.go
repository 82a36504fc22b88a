// Package wording writes numbers, shares, lists and spans of time the same way in every message, page and report.
package wording

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

type integer interface {
	~int | ~int64 | ~uint32 | ~uint64
}

// Number writes 12345 as "12,345".
func Number[N integer](n N) string { return humanize.Comma(int64(n)) }

// Plural writes "1 retry" and "1,200 retries".
func Plural[N integer](n N, noun string) string {
	return Number(n) + " " + english.PluralWord(int(n), noun, "")
}

// List writes "a, b and c". Names past the most that are wanted become "and 4 more".
func List(names []string, most int) string {
	if len(names) > most {
		names = append(names[:most:most], Number(len(names)-most)+" more")
	}
	return english.WordSeries(names, "and")
}

// Percent writes a share to a tenth of a percent, or as much finer as it takes to leave it on its
// own side of 0%, of 100% and of each limit: 10.04% is not "10%" beside a limit of 10%.
func Percent(share float64, limits ...float64) string {
	limits = append([]float64{0, 1}, limits...)
	for scale := 1e3; scale < 1e15; scale *= 10 {
		rounded := math.Round(share*scale) / scale
		crosses := func(limit float64) bool { return cmp.Compare(rounded, limit) != cmp.Compare(share, limit) }
		if !slices.ContainsFunc(limits, crosses) {
			return ExactPercent(rounded)
		}
	}
	return ExactPercent(share)
}

// ExactPercent writes a share in full, but for the noise that multiplying by 100 adds.
func ExactPercent(share float64) string {
	return strconv.FormatFloat(math.Round(share*1e14)/1e12, 'f', -1, 64) + "%"
}

// Span writes a length of time as "45 s", "20 min", "24 h", "1 h 30 min" or "7 days".
func Span[D ~int64](length D) string {
	const day = 24 * 60
	switch minutes := time.Duration(length) / time.Minute; {
	case time.Duration(length)%time.Minute != 0:
		return fmt.Sprintf("%v s", time.Duration(length).Seconds())
	case minutes > day && minutes%day == 0:
		return fmt.Sprintf("%d days", minutes/day)
	case minutes < 60:
		return fmt.Sprintf("%d min", minutes)
	case minutes%60 == 0:
		return fmt.Sprintf("%d h", minutes/60)
	default:
		return fmt.Sprintf("%d h %d min", minutes/60, minutes%60)
	}
}
