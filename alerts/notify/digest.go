package notify

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/internal/wording"
)

// DigestSchedule says when the daily digest of notices is sent.
type DigestSchedule struct {
	At       string `yaml:"at"`
	TimeZone string `yaml:"time_zone"`
}

const clockLayout = "15:04"

func (s DigestSchedule) validate() error {
	if _, err := time.Parse(clockLayout, s.At); err != nil {
		return fmt.Errorf(`at is %.20q; it must be a time of day such as "09:00"`, s.At)
	}
	if _, err := time.LoadLocation(s.TimeZone); err != nil {
		return fmt.Errorf("time_zone %.40q is not a zone such as UTC or Asia/Seoul", s.TimeZone)
	}
	return nil
}

// Latest returns the day that the last digest to have come due covers. The schedule must be valid.
func (s DigestSchedule) Latest(now time.Time) (from, to time.Time) {
	at, _ := time.Parse(clockLayout, s.At)
	zone, _ := time.LoadLocation(s.TimeZone)
	year, month, day := now.In(zone).Date()
	due := func(day int) time.Time { return time.Date(year, month, day, at.Hour(), at.Minute(), 0, 0, zone) }
	if now.Before(due(day)) {
		day--
	}
	return due(day - 1), due(day)
}

// Notice is an alert of the severity notice, as a digest lists it.
type Notice struct {
	Subject
	Rule    string
	Summary string
	Open    bool
}

// digestLineBytes holds a summary with an agent id of the greatest length.
const digestLineBytes = 600

// Digest queues one message for each receiver that takes digests and has any of the notices within its
// patterns. from and to are those of DigestSchedule.Latest. It does nothing if that date's digest was ever queued.
func (o *Outbox) Digest(ctx context.Context, from, to time.Time, notices []Notice) error {
	notices = slices.Clone(notices)
	slices.SortStableFunc(notices, func(a, b Notice) int {
		return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.Rule, b.Rule),
			cmp.Compare(a.caller(), b.caller()), cmp.Compare(a.state(), b.state()))
	})
	// An alert that came and went twice in the day is told once.
	notices = slices.CompactFunc(notices, func(a, b Notice) bool { return a.Subject == b.Subject && a.Rule == b.Rule })
	slices.SortStableFunc(notices, func(a, b Notice) int { return cmp.Compare(a.state(), b.state()) })

	date := to.Format(time.DateOnly)
	link := "/alerts?" + url.Values{
		"tab": {"history"}, "from": {from.UTC().Format(time.RFC3339)}, "to": {to.UTC().Format(time.RFC3339)},
	}.Encode()
	return o.stored.announce(ctx, "digest/"+date, func(r Receiver) (Announcement, bool) {
		own := slices.DeleteFunc(slices.Clone(notices), func(n Notice) bool { return !r.matches(n.Subject, n.Rule) })
		return Announcement{
			kind: "digest", Title: fmt.Sprintf("Daily digest, %s: %s", date, wording.Plural(len(own), "notice")),
			Text: listNotices(own, r.traits().announcementBytes), Link: link,
		}, len(own) > 0 && r.wantsDigest()
	})
}

func (n Notice) state() string {
	if n.Open {
		return "open"
	}
	return "over"
}

// listNotices gives each notice a line while they fit in limit, and counts the rest by rule.
func listNotices(notices []Notice, limit int) string {
	var text strings.Builder
	for len(notices) > 0 && text.Len()+2*digestLineBytes < limit {
		n := notices[0]
		line := oneLine(fmt.Sprintf("%s (%s): %s", n.Rule, n.state(), n.Summary))
		text.WriteString(shorten(line, digestLineBytes) + "\n")
		notices = notices[1:]
	}
	if len(notices) > 0 {
		byRule := map[string]uint64{}
		for _, n := range notices {
			byRule[n.Rule]++
		}
		var rules []string
		for _, rule := range slices.Sorted(maps.Keys(byRule)) {
			rules = append(rules, wording.Number(byRule[rule])+" "+rule)
		}
		fmt.Fprintf(&text, "And %s more: %s.", wording.Number(len(notices)), wording.List(rules, 10))
	}
	return strings.TrimSpace(text.String())
}
