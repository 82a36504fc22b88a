package metrics

// NotVisible returns the fields that no counted request could hold. Visibility replaces it.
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
