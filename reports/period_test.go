package reports

import (
	"strings"
	"testing"
	"time"
)

func TestWeeks(t *testing.T) {
	for _, c := range []struct {
		about, week, zone, from, to string
		hours                       float64
	}{
		{"runs into the next year", "2026-W53", "UTC", "2026-12-28T00:00:00Z", "2027-01-04T00:00:00Z", 168},
		{
			"begins in the year before", "2026-W01", "Asia/Seoul", "2025-12-29T00:00:00+09:00",
			"2026-01-05T00:00:00+09:00", 168,
		},
		{"loses an hour", "2026-W13", "Europe/Berlin", "2026-03-23T00:00:00+01:00", "2026-03-30T00:00:00+02:00", 167},
		{
			"gains an hour", "2026-W44", "America/New_York", "2026-10-26T00:00:00-04:00", "2026-11-02T00:00:00-05:00",
			169,
		},
		{
			"is in a half-hour zone", "2026-W52", "Asia/Kolkata", "2026-12-21T00:00:00+05:30",
			"2026-12-28T00:00:00+05:30", 168,
		},
		{
			"loses half an hour", "2026-W40", "Australia/Lord_Howe", "2026-09-28T00:00:00+10:30",
			"2026-10-05T00:00:00+11:00", 167.5,
		},
		{
			"has no Monday midnight", "2021-W12", "Asia/Tehran", "2021-03-22T01:00:00+04:30",
			"2021-03-29T00:00:00+04:30", 167,
		},
		{
			"has no Sunday midnight", "2026-W36", "America/Santiago", "2026-08-31T00:00:00-04:00",
			"2026-09-07T00:00:00-03:00", 167,
		},
	} {
		t.Run(c.about, func(t *testing.T) {
			zone, err := ParseZone(c.zone)
			if err != nil {
				t.Fatal(err)
			}
			w, err := ParseWeek(c.week, zone)
			if err != nil || w.Name != c.week || w.From.Format(time.RFC3339) != c.from ||
				w.To.Format(time.RFC3339) != c.to || w.To.Sub(w.From).Hours() != c.hours {
				t.Fatalf("got %v, %v", w, err)
			}
			if WeekOf(w.From, zone) != w || WeekOf(w.To.Add(-1), zone) != w || w.Next().Previous() != w ||
				w.Previous().To != w.From {
				t.Error("its ends are not in it, or its neighbours do not adjoin it")
			}
			if len(w.days()) != 7 {
				t.Errorf("its days are %v", w.days())
			}
			for i, day := range w.days() {
				if first, last := day.From.In(zone),
					day.To.Add(-1).In(zone); first.Weekday() != time.Weekday((i+1)%7) || first.Day() != last.Day() {
					t.Errorf("day %d is from %s to %s", i, first, last)
				}
			}
		})
	}
}

func TestWhatIsNoWeek(t *testing.T) {
	for name, want := range map[string]string{
		"2025-W53": "2025 has no week 53", "2026-W00": "no week 0", "2026-52": "such as", "2026-W52x": "such as",
		"9999-W01": "such as", "": "such as",
	} {
		if _, err := ParseWeek(name, time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
}

func FuzzParseWeek(f *testing.F) {
	f.Add("2026-W53")
	f.Add("2027w1")
	f.Fuzz(func(t *testing.T, name string) {
		if w, err := ParseWeek(name, time.UTC); err == nil {
			if again, err := ParseWeek(w.Name, time.UTC); err != nil || again != w || w.From.Weekday() != time.Monday {
				t.Errorf("%q is %v, and its name is %v, %v", name, w, again, err)
			}
		}
	})
}

func TestConfigNamesItsMistake(t *testing.T) {
	for want, c := range map[string]Config{
		`time_zone "Mars/Olympus"`: {TimeZone: "Mars/Olympus", At: "06:00"},
		`time_zone "Local"`:        {TimeZone: "Local", At: "06:00"},
		`at is "25:00"`:            {TimeZone: "UTC", At: "25:00"},
	} {
		if err := c.Validate(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
