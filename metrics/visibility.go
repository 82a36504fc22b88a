package metrics

// NotVisible returns the fields that no counted request held. Call it on the sum
// over a whole service: one agent that sends no tokens is a finding, while a
// service that shows none has a gap in its log.
func (c *Counts) NotVisible() (hidden Fields) {
	for field, seen := range map[Fields]Count{
		FieldTokenIssued: WithTokenIssued, FieldConfirmationToken: WithConfirmationToken,
		FieldIdempotencyKey: WithIdempotencyKey, FieldBodyHash: WithBodyHash,
	} {
		if c[seen] == 0 {
			hidden |= field
		}
	}
	return hidden
}
