package format

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Go reads a fraction after the seconds whether or not the layout has one.
var (
	isoZones   = []string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " Z0700 MST", " UTC", " GMT"}
	otherZoned = []string{time.RFC1123Z, "Mon, 02 Jan 2006 15:04:05 GMT"}
	otherLocal = []string{"2006/01/02 15:04:05"}
)

// parseTime reads the ways in which logs write a time, and returns it in UTC.
// A time that names no zone is taken in local.
func parseTime(text string, local *time.Location) (t time.Time, zoned, ok bool) {
	if strings.HasPrefix(text, "[") {
		text = strings.Trim(text, "[]")
	}
	switch {
	case text == "":
	case len(text) >= len(commonLogTime) && text[2] == '/':
		t, zoned, ok = parseCommonLog(text, local)
	case len(text) >= len(time.DateTime) && text[4] == '-':
		t, zoned, ok = parseISO(text, local)
	case strings.IndexByte(text, ':') < 0:
		t, ok = parseEpoch(text)
		zoned = true
	case strings.ContainsAny(text, "+-,"):
		t, ok = parseAny(otherZoned, text, time.UTC)
		zoned = true
	default:
		t, ok = parseAny(otherLocal, text, local)
	}
	if !ok || !plausible(t) {
		return time.Time{}, false, false
	}
	return t.UTC(), zoned, true
}

// A clock is parseTime for a run of times, most of which differ from the one before at most in their fraction.
type clock struct {
	before, after []byte // the last time's text, around its fraction
	hadFraction   bool
	second        time.Time
	zoned         bool
}

func (c *clock) parse(text string, local *time.Location) (t time.Time, zoned, ok bool) {
	const dot = len(time.DateTime)
	before, after, fraction := text, "", time.Duration(0) // any other time has to be the same throughout
	if len(text) > dot+1 && text[dot] == '.' && text[4] == '-' && isDigit(text[dot+1]) {
		before, after = text[:dot], text[dot+1:]
		for place := time.Second / 10; after != "" && isDigit(after[0]); place /= 10 {
			fraction += time.Duration(after[0]-'0') * place
			after = after[1:]
		}
	}
	fractional := len(before) < len(text)
	if text != "" && before == string(c.before) && after == string(c.after) && fractional == c.hadFraction {
		return c.second.Add(fraction), c.zoned, true
	}
	if t, zoned, ok = parseTime(text, local); ok {
		c.before, c.after = append(c.before[:0], before...), append(c.after[:0], after...)
		c.second, c.zoned, c.hadFraction = t.Add(-fraction), zoned, fractional
	}
	return t, zoned, ok
}

// hasFraction reports whether a time is written more finely than in seconds, even if with zeros.
func hasFraction(text string) bool {
	const epochSeconds = len("1772442904")
	return strings.IndexByte(text, '.') >= 0 || len(text) > epochSeconds && strings.IndexByte(text, ':') < 0
}

// plausible keeps out unset times and numbers that are no time at all.
func plausible(t time.Time) bool {
	const year1971, year2100 = 31536000, 4102444800
	return year1971 <= t.Unix() && t.Unix() < year2100
}

func parseISO(text string, local *time.Location) (t time.Time, zoned, ok bool) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, true, true
	}
	layout := "2006-01-02T15:04:05"
	if text[10] == ' ' {
		layout = time.DateTime
	}
	text = strings.ToUpper(text)
	if t, err := time.ParseInLocation(layout, text, local); err == nil {
		return t, false, true
	}
	for _, zone := range isoZones {
		if t, err := time.Parse(layout+zone, text); err == nil {
			return t, true, true
		}
	}
	return time.Time{}, false, false
}

const commonLogTime = "02/Jan/2006:15:04:05"

// parseCommonLog reads that layout, perhaps with a fraction and a zone, several times as fast as time.Parse.
func parseCommonLog(text string, local *time.Location) (t time.Time, zoned, ok bool) {
	const months = "JanFebMarAprMayJunJulAugSepOctNovDec"
	ok = text[6] == '/' && text[11] == ':' && text[14] == ':' && text[17] == ':'
	number := func(digits string, most int) (n int) {
		for i := range len(digits) {
			n, ok = n*10+int(digits[i]-'0'), ok && isDigit(digits[i])
		}
		ok = ok && n <= most
		return n
	}
	rest, zone, zoned := strings.Cut(text[len(commonLogTime):], " ")
	var nanoseconds int
	if rest != "" {
		const finest = len("123456789")
		ok = ok && rest[0] == '.' && len(rest) > 1 && len(rest) <= 1+finest
		nanoseconds = number(rest[1:], 1e9) * int(math.Pow10(finest+1-len(rest)))
	}
	var offset time.Duration
	if zoned {
		if len(zone) != len("-0700") || zone[0] != '+' && zone[0] != '-' {
			return t, false, false
		}
		local, offset = time.UTC, time.Duration(number(zone[1:3], 24)*60+number(zone[3:], 59))*time.Minute
		if zone[0] == '-' {
			offset = -offset
		}
	}
	month, day := strings.Index(months, text[3:6]), number(text[:2], 31)
	t = time.Date(number(text[7:11], 9999), time.Month(month/3+1), day,
		number(text[12:14], 23), number(text[15:17], 59), number(text[18:20], 59), nanoseconds, local)
	return t.Add(-offset), zoned, ok && month%3 == 0 && day > 0 && (day <= 28 || t.Day() == day)
}

func parseAny(layouts []string, text string, zone *time.Location) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// parseEpoch tells seconds, milliseconds, microseconds and nanoseconds by their
// size. A fraction has been through a float64, whose digits below the
// microsecond are noise and differ between shippers, so they are rounded away.
func parseEpoch(text string) (time.Time, bool) {
	// An exponent has two digits at most, or the time is not plausible.
	if tail := text[max(0, len(text)-len("e+18")):]; slices.ContainsFunc([]byte(tail), isLetter) {
		n, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return time.Time{}, false
		}
		text = strconv.FormatFloat(n, 'f', -1, 64)
	}
	digits, decimals, _ := strings.Cut(text, ".")
	whole, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || whole < 0 {
		return time.Time{}, false
	}
	unit := time.Second
	for limit := int64(1e11); whole >= limit && unit > time.Nanosecond; limit *= 1000 {
		unit /= 1000
	}
	var fraction time.Duration
	for i, place := 0, unit/10; i < len(decimals); i, place = i+1, place/10 {
		if decimals[i] < '0' || decimals[i] > '9' {
			return time.Time{}, false
		}
		fraction += time.Duration(decimals[i]-'0') * place
	}
	perSecond := int64(time.Second / unit)
	return time.Unix(whole/perSecond, whole%perSecond*int64(unit)).Add(fraction.Round(time.Microsecond)), true
}
