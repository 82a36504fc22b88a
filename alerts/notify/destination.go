package notify

import (
	"fmt"
	"strings"

	"github.com/dchest/siphash"
)

// destination is a configured receiver, with its defaults filled in.
type destination struct {
	Receiver
	// hash stands for its URL, routing key and recipients in the database.
	hash uint64
}

// address is how a stored message names its receiver.
type address struct {
	Receiver    string `ch:"receiver"`
	Type        string `ch:"type"`
	Destination uint64 `ch:"destination"`
}

func (d destination) address() address { return address{d.Name, d.Type, d.hash} }

type destinations []destination

func newDestinations(receivers []Receiver, key [16]byte) destinations {
	var all destinations
	for _, r := range receivers {
		r = r.withDefaults()
		hash := siphash.New(key[:])
		fmt.Fprintf(hash, "%q %q", r.URL.Reveal(), r.RoutingKey.Reveal())
		fmt.Fprint(hash, strings.Join(r.To, ","))
		all = append(all, destination{r, hash.Sum64()})
	}
	return all
}

// find returns the receiver that an address now means: the one of that name, whose
// URL may have been mended, or else the one with that URL, which was renamed.
func (all destinations) find(a address) (found destination, ok bool) {
	for _, d := range all {
		switch {
		case d.Type != a.Type: // it could not read the body
		case d.Name == a.Receiver:
			return d, true
		case d.hash == a.Destination && !ok:
			found, ok = d, true
		}
	}
	return found, ok
}
