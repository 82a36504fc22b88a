package request

// HeldCode is the error code of a request that the brake refused. Such a request never reached the
// API, so it is neither the agent's damage nor the API's error, and counts only as a request.
const HeldCode = "agent_held"

// refusedByBrake needs the outcome.
func (b *Builder) refusedByBrake() bool {
	return b.Record.Outcome == Failed && b.Draft.Fields[ErrorCode] == HeldCode
}
