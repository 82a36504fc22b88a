package metrics

import (
	"encoding/json"
	"fmt"
)

// Numbers are counts as people get them: together with the fields that their log lacks.
//
// In JSON each count is a member. A struct that embeds Numbers inherits its
// JSON methods, so it needs its own, which package flatjson writes.
type Numbers struct {
	Counts     Counts
	NotVisible Fields
}

// Visible reports whether a count is known.
func (n *Numbers) Visible(c Count) bool { return c.Visible(n.NotVisible) }

// Ratio returns a ratio's value, or nil if it is not visible or is a share of nothing.
func (n *Numbers) Ratio(r Ratio) *float64 {
	if !r.Visible(n.NotVisible) {
		return nil
	}
	return r.Of(&n.Counts).Ratio()
}

// numbersExtras are the JSON members of Numbers that are not single counts.
type numbersExtras struct {
	FailureReasons   map[string]uint64 `json:"failure_reasons"`
	NotVisible       Fields            `json:"not_visible"`
	NotVisibleCounts []Count           `json:"not_visible_counts"`
}

// MarshalJSON writes each count as a number, even one that is not visible.
// The failure reasons are set apart, and those that are zero left out.
func (n Numbers) MarshalJSON() ([]byte, error) {
	extras := numbersExtras{map[string]uint64{}, n.NotVisible, []Count{}}
	object := []byte{'{'}
	for _, c := range AllCounts() {
		if c.Reason() == "" {
			object = fmt.Appendf(object, "%q:%d,", c, n.Counts[c])
		} else if n.Counts[c] > 0 {
			extras.FailureReasons[c.Reason()] = n.Counts[c]
		}
		if !n.Visible(c) {
			extras.NotVisibleCounts = append(extras.NotVisibleCounts, c)
		}
	}
	rest, err := json.Marshal(extras)
	if err != nil {
		return nil, err
	}
	return append(object, rest[1:]...), nil
}

// UnmarshalJSON reads what MarshalJSON wrote, and passes over other members.
func (n *Numbers) UnmarshalJSON(object []byte) error {
	var members map[string]json.RawMessage
	var extras numbersExtras
	for _, into := range []any{&members, &extras} {
		if err := json.Unmarshal(object, into); err != nil {
			return err
		}
	}
	*n = Numbers{NotVisible: extras.NotVisible}
	for _, c := range AllCounts() {
		if c.Reason() != "" {
			n.Counts[c] = extras.FailureReasons[c.Reason()]
		} else if number, ok := members[c.String()]; ok {
			if err := json.Unmarshal(number, &n.Counts[c]); err != nil {
				return fmt.Errorf("%s: %w", c, err)
			}
		}
	}
	return nil
}
