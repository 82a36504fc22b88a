package format

import "slices"

var (
	// listKeys hold the records of an object that is a whole file or reply: CloudTrail's, CloudWatch's,
	// Elasticsearch's, Cloud Logging's and that of Kubernetes' audit webhook.
	listKeys = []string{"Records", "Events", "events", "logEvents", "hits", "entries", "items"}
	// preambleKeys are all that may come before one. Any other marks a message, which may be quoting a stranger.
	preambleKeys = []string{
		"messageType", "owner", "logGroup", "logStream", "subscriptionFilters", "policyLevel",
		"nextToken", "NextToken", "nextBackwardToken", "nextForwardToken", "searchedLogStreams", "nextPageToken",
		"took", "timed_out", "terminated_early", "_shards", "_scroll_id", "pit_id", "total", "max_score",
		"kind", "apiVersion", "metadata",
	}
)

// A list is an array of records that the framer has entered.
type list struct {
	objects int // around it; 0 if there is no list
	arrays  int // around those
}

// listStart returns where the first record of such an object begins, and how many objects are open there.
// It needs only the object's start, and returns zeros for any other object.
func listStart(object []byte) (offset, objects int) {
	c := cursor{text: borrow(object), maxOpened: len(object)}
	for objects = 1; objects <= 2 && c.open('{', '}'); objects++ {
		name := c.name()
		for slices.Contains(preambleKeys, name) {
			c.skip()
			c.need(c.take(","))
			name = c.name()
		}
		if c.need(slices.Contains(listKeys, name)); c.take("[") {
			return c.at, objects
		}
	}
	return 0, 0
}

// enterList moves to the first record of the object that starts here, if it holds a list of them.
// They are then entries like those of any array, so the object may be of any size.
func (f *framer) enterList(object []byte, startsLine bool) bool {
	if f.list.objects > 0 && !startsLine {
		return false
	}
	offset, objects := listStart(object)
	if offset == 0 {
		return false
	}
	if f.list.objects > 0 {
		f.warn(cutInArray)
		f.arrays = f.list.arrays
	}
	f.list = list{objects, f.arrays}
	f.arrays++
	f.advance(offset)
	return true
}

// leaveList passes over what follows the list in its object.
func (f *framer) leaveList() {
	scan := scanner{depth: f.list.objects, last: ']'}
	f.list = list{}
	for scan.state == scanning && (f.start < len(f.buffer) || f.fill()) {
		unread := f.buffer[f.start:]
		if !f.midLine && unread[0] == '{' { // it was cut off, and the next record begins
			return
		}
		if n := scan.advance(unread[:min(lineLength(unread)+1, len(unread))]); n > 0 {
			f.midLine, f.indent = unread[n-1] != '\n', 0
			f.advance(n)
		}
	}
}
