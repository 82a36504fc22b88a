package request

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// maxRetryAfter is beyond any look-back, and fits 32 bits of milliseconds.
const maxRetryAfter = 30 * 24 * time.Hour

// Present trims a logged value, and returns "" for the ways of writing "absent".
func Present(value string) string {
	// Nearly every value starts and ends in visible ASCII, and this much is inlined.
	if n := len(value); n > 1 && value[0]-'!' < 0x7f-'!' && value[n-1]-'!' < 0x7f-'!' {
		return value
	}
	return trimmed(value)
}

func trimmed(value string) string {
	if value = strings.TrimSpace(value); value == "-" {
		return ""
	}
	return value
}

// single returns the value of a header that was sent more than once, which gateways log as "a, a".
func single(value string) string {
	first, rest, joined := strings.Cut(value, ",")
	if !joined || first == "" {
		return value
	}
	for other := range strings.SplitSeq(rest, ",") {
		if strings.TrimSpace(other) != first {
			return value
		}
	}
	return first
}

// isRedacted recognises what gateways and shippers write in place of a secret.
// Taken for a token, it would be one token that every agent shares.
func isRedacted(value string) bool {
	if len(value) != len("redacted") && isWordByte(value[0]) && isWordByte(value[len(value)-1]) {
		return false
	}
	word := strings.Trim(value, "[]<>*")
	return word == "" || strings.EqualFold(word, "redacted") || strings.EqualFold(word, "filtered")
}

func isTrue(value string) bool { return isOneOf(value, "true", "1", "yes", "all", "1.0") }

func isFalse(value string) bool { return isOneOf(value, "false", "0", "no", "0.0") }

func isOneOf(value string, words ...string) bool {
	value, _, _ = strings.Cut(value, ",") // a header sent twice
	for _, word := range words {
		if len(value) == len(word) && strings.EqualFold(value, word) {
			return true
		}
	}
	return false
}

// Number reads a finite decimal number.
func Number(value string) (float64, bool) {
	if n, ok := shortDecimal(value); ok {
		return n, true
	}
	n, err := strconv.ParseFloat(value, 64)
	return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}

// shortDecimal reads a number such as 0.014. Its digits and their scale are exact in a float64, so their
// quotient is what strconv would give, in a fraction of the time.
func shortDecimal(value string) (float64, bool) {
	const exactDigits = 15
	digits, scale := 0, 0
	for i := range len(value) {
		switch c := value[i]; {
		case isDigit(c):
			digits, scale = digits*10+int(c-'0'), scale*10
		case c == '.' && scale == 0 && i > 0:
			scale = 1
		default:
			return 0, false
		}
	}
	return float64(digits) / float64(max(scale, 1)), value != "" && len(value) <= exactDigits
}

// wholeNumber also reads 200.0, "000" and "+31".
func wholeNumber(value string) (int, bool) {
	if n, err := strconv.Atoi(value); err == nil {
		return n, -math.MaxInt32 < n && n < math.MaxInt32
	}
	n, ok := Number(value)
	return int(n), ok && n == math.Trunc(n) && math.Abs(n) < math.MaxInt32
}

func byteCount(value string) (uint64, bool) {
	const exact = 1 << 53
	if n, err := strconv.Atoi(value); err == nil {
		return uint64(max(n, 0)), n >= 0
	}
	if n, ok := Number(value); ok && n == math.Trunc(n) && 0 <= n && n < exact {
		return uint64(n), true
	}
	return 0, false
}

// retryCount takes the count from whichever convention the client follows.
func retryCount(count, attempt string) uint32 {
	first := 0
	if count == "" {
		count, first = attempt, 1
		for _, label := range []string{"attempt=", "attempt-count/"} { // AWS, Google
			if _, rest, ok := strings.Cut(attempt, label); ok {
				count = rest
			}
		}
	}
	digits, _ := cutDigits(count)
	if digits == "" {
		return 0
	}
	n, _ := strconv.ParseInt(digits, 10, 32) // the largest, if out of range
	return uint32(max(int(n)-first, 0))
}

// retryAfter reads seconds, with or without a fraction, or a date.
func retryAfter(value string, now time.Time) (time.Duration, bool) {
	if seconds, ok := Number(value); ok {
		return boundedWait(seconds), true
	}
	date, err := http.ParseTime(value)
	if err != nil {
		date, err = time.Parse(time.RFC3339, value)
	}
	if err != nil || now.IsZero() {
		return 0, err == nil
	}
	return boundedWait(date.Sub(now).Seconds()), true
}

func boundedWait(seconds float64) time.Duration {
	return time.Duration(math.Round(min(max(seconds, 0), maxRetryAfter.Seconds())*1000)) * time.Millisecond
}

// rateLimitParameter reads one number of the first policy in a RateLimit
// header, such as `"default";r=50;t=30`.
func rateLimitParameter(header, name string) string {
	for parameter := range strings.SplitSeq(header, ";") {
		if value, ok := strings.CutPrefix(strings.TrimSpace(parameter), name); ok {
			digits, _ := cutDigits(value)
			return digits
		}
	}
	return ""
}

// unquoteKey reads an idempotency key, which the IETF draft quotes and most clients do not.
func unquoteKey(key string) string {
	if strings.HasPrefix(key, `"`) {
		if plain, err := strconv.Unquote(key); err == nil {
			return plain
		}
	}
	return key
}
