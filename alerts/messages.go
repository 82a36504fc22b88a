package alerts

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/metrics"
)

// Flag is a rule that holds.
type Flag struct {
	Rule     Rule     `json:"rule"`
	Severity Severity `json:"severity"`
	// Summary is one sentence with the agent's name and the numbers.
	Summary string `json:"summary"`
	// SuggestedFix says who must act, and how.
	SuggestedFix string `json:"suggested_fix"`
	// The requests behind the flag are those of the count Only, as GET /v1/requests takes it, in a window of this length.
	Only   string         `json:"only,omitempty"`
	Window model.Duration `json:"window,omitzero"`
}

// An explanation is a finding in words.
type explanation struct {
	what, fix string
	only      string
}

func (r *rule) flag(o *observation, f finding) Flag {
	e, subject := r.explain(o, f), o.Service
	if o.AgentID != "" {
		subject = o.AgentID + " on " + o.Service
	}
	return Flag{Rule: r.name, Severity: f.severity, Summary: subject + ": " + e.what + ".", SuggestedFix: e.fix, Only: e.only, Window: f.window}
}

func explainDryRunHigh(o *observation, f finding) explanation {
	e := explainBand(o, f, o.policy.Bands.Of(o.phase).High)
	e.fix = "The agent's maker must act: it keeps previewing writes, so it may be stuck or unsure of the API. " +
		"If it is built to preview every write, the API's owner can give it its own band: under alerts.overrides, add its agent_id with " +
		fmt.Sprintf("bands: {%s: {high: %v}}.", o.phase, min(1, max(0.6, math.Ceil(*f.share.Ratio()*10+1)/10)))
	if share := *f.share.Ratio(); share >= 0.4 && share <= 0.6 {
		e.what += " (if it previews every write by design, give it its own band under alerts.overrides)"
	}
	return e
}

func explainDryRunLow(o *observation, f finding) explanation {
	e := explainBand(o, f, o.policy.Bands.Of(o.phase).Low)
	e.fix = "The agent's maker must act: have it send a dry run before each kind of write that it has not made before."
	if o.mayBeOlder() {
		e.what += " (if it is older than this log, mark it as established with `agentvitals phase --existing steady`)"
		e.fix = "The API's owner must act first: this agent appeared when the service's log began, so it may only look new. " +
			"Mark the known agents as established with `agentvitals phase --existing steady`, or give `check` the option `--phase steady`. " +
			"If it really is new, its maker should have it send dry runs first."
	}
	e.only = "writes"
	return e
}

func explainBand(o *observation, f finding, limit float64) explanation {
	noun, only := "write", "dry_runs"
	switch o.policy.DryRunBasis {
	case metrics.BasisDestructive:
		noun, only = "destructive write", "destructive_dry_runs"
	case metrics.BasisAll:
		noun = "request"
	}
	who := "a " + string(o.phase)
	if o.phase == Exploration {
		who = "an exploring"
	}
	band := o.policy.Bands.Of(o.phase)
	healthy := "at or under " + limitText(band.High)
	if band.Low > 0 {
		healthy = "between " + limitText(band.Low) + " and " + limitText(band.High)
	}
	return explanation{only: only, what: fmt.Sprintf("%s of %s in %s were dry runs; %s agent stays %s",
		Percent(*f.share.Ratio(), limit), plural(f.share.Whole, noun), spanText(f.window), who, healthy)}
}

func explainConfirmations(o *observation, f finding) explanation {
	limit, counts := o.policy.Rules.ConfirmationFailures.MaxShare, o.long
	if f.window != o.policy.Windows.Long {
		counts = o.short
	}
	type reason struct {
		name  string
		count uint64
		fix   string
	}
	unknown := "The agent's maker must act: it presents tokens that were never issued. It must pass on the token from step 1 unchanged."
	if o.serviceCounts[metrics.WithTokenIssued] == 0 { // then every token looks unknown
		unknown = "The API's owner must act first: its log shows no token being issued, so only the error code can say why these fail. " +
			"Log the X-Confirmation-Token response header."
	}
	reasons := slices.DeleteFunc([]reason{
		{"foreign", counts[metrics.FailedForeign], "The agent's maker must act: it presents tokens that were issued to other agents. Each agent must ask for its own, under the same X-Agent-ID."},
		{"reused", counts[metrics.FailedReused], "The agent's maker must act: it presents tokens that it has already spent. It must ask for a new token for each write."},
		{"expired", counts[metrics.FailedExpired], "The agent's maker must act: it waits too long between the two steps. It must confirm sooner, or ask for a new token."},
		{"unknown", counts[metrics.FailedUnknown], unknown},
		{"rejected", counts[metrics.FailedRejected], "The agent's maker must act: the API refuses its confirmations although their tokens are fresh and its own. The error code says why."},
		{"interrupted", counts[metrics.FailedInterrupted], "The API's owner must act: the confirmations met server errors, timeouts or rate limits, which is not the agent's doing."},
	}, func(r reason) bool { return r.count == 0 })
	slices.SortStableFunc(reasons, func(a, b reason) int { return cmp.Compare(b.count, a.count) })

	e := explanation{only: "confirmation_failures"}
	var parts []string
	for _, r := range reasons {
		parts = append(parts, fmt.Sprintf("%d %s", r.count, r.name))
		// Interruptions never make the flag critical, so then they are not what to mend.
		if e.fix == "" && (r.name != "interrupted" || f.severity != Critical) {
			e.fix = r.fix
		}
	}
	failed := metrics.Fraction{Part: counts[metrics.ConfirmationFailures], Whole: counts[metrics.Confirmations]}
	e.what = fmt.Sprintf("%d of %s in %s failed (%s: %s)", failed.Part, plural(failed.Whole, "confirmation"),
		spanText(f.window), Percent(*failed.Ratio(), limit), strings.Join(parts, ", "))
	if f.severity == Critical {
		e.only = "agent_failures"
		if f.share.Part < failed.Part {
			e.what += fmt.Sprintf(", %d of them neither interrupted nor retries", f.share.Part)
		}
	}
	e.what += "; a healthy agent stays at or under " + limitText(limit)
	return e
}

func explainTokenMisuse(_ *observation, f finding) explanation {
	accepted := fmt.Sprintf("the API accepted %s in %s with a token that ", plural(f.share.Part, "confirmation"), spanText(f.window))
	if f.severity == Critical {
		return explanation{only: "tokens_misused", what: accepted + "was already spent or was issued to another agent",
			fix: "The API's owner must act: accept each token once, and only from the agent that it was issued to. Then review what these requests changed."}
	}
	return explanation{only: "tokens_unverified", what: accepted + "the log shows being issued to nobody",
		fix: "The API's owner must act: check that the API verifies tokens, and that the log holds every response that hands one out."}
}

func explainConsumption(o *observation, f finding) explanation {
	limit := o.policy.Rules.LowTokenConsumption.MinShare
	return explanation{only: "tokens_issued",
		what: fmt.Sprintf("it used %d of the %s issued to it in %s (%s); a healthy agent uses %s or more",
			f.share.Part, plural(f.share.Whole, "confirmation token"), spanText(f.window), Percent(*f.share.Ratio(), limit), limitText(limit)),
		fix: "The agent's maker must act: it starts writes that need confirming and does not finish them. Check that it reads the token from the response and sends step 2."}
}

func explainRunawayLoop(o *observation, f finding) explanation {
	t := &o.policy.Rules.RunawayLoop
	e := explanation{only: "destructive_writes", what: fmt.Sprintf("%s in %s", plural(f.share.Part, "destructive write"), spanText(f.window)),
		fix: "The API's owner must act now: suspend the agent's credentials unless this is planned, and review what it removed. " +
			"Its maker must then find why it did not stop."}
	switch before := fmt.Sprintf("the %s that ended %s ago", spanText(t.Baseline), spanText(t.BaselineGap)); {
	case o.lacksHistory():
		e.what += fmt.Sprintf(", %s of its real writes; there is no history to compare with yet", Percent(*destructiveShare(o.short).Ratio(), t.LoopShare))
	case o.busiestHour == 0:
		e.what += "; it made none in " + before
	default:
		e.what += fmt.Sprintf("; its busiest hour in %s had %d", before, o.busiestHour)
	}
	if f.severity == Warning {
		e.fix = "The API's owner must act: most of the agent's writes are not destructive, so it may be merely busy. Check that this many are expected of it."
	}
	return e
}

func explainRetryStorm(o *observation, f finding) explanation {
	t := &o.policy.Rules.RetryStorm
	limit := t.MaxShare
	if f.severity == Critical {
		limit = t.CriticalShare
	}
	e := explanation{only: "retries",
		what: fmt.Sprintf("%d of %s in %s were retries (%s), over the limit of %s",
			f.share.Part, plural(f.share.Whole, "request"), spanText(f.window), Percent(*f.share.Ratio(), limit), limitText(limit)),
		fix: "The agent's maker must act: limit the attempts, back off with jitter, heed Retry-After, and never retry a permanent error."}
	if 2*o.short[metrics.ServerErrors] > f.share.Part {
		e.fix = fmt.Sprintf("The API's owner must act first: it answered this agent with %s. ", plural(o.short[metrics.ServerErrors], "server error")) +
			"The agent's maker should limit the attempts and back off with jitter."
	}
	return e
}

func explainUnsafeRetry(_ *observation, f finding) explanation {
	return explanation{only: "unsafe_retries",
		what: fmt.Sprintf("%s in %s repeated a write that may already have been applied, without the first attempt's idempotency key",
			plural(f.share.Part, "request"), spanText(f.window)),
		fix: "The agent's maker must act: send the same Idempotency-Key with every attempt, or read the resource back before trying again. " +
			"The API's owner should look for writes that were applied twice."}
}

func explainIngestSilent(o *observation, _ finding) explanation {
	return explanation{
		what: fmt.Sprintf("no agent's request has arrived for %s or more (the last was at %s), so its agents are not being watched",
			spanText(o.policy.Rules.IngestSilent.After), o.service.lastRequest.UTC().Format("2006-01-02 15:04 UTC")),
		fix: "The API's owner must act: check the log shipper, and that the log still holds X-Agent-ID. " +
			"If the service is retired or has quiet hours, turn ingest_silent off for it under alerts.overrides."}
}

// Percent writes a share to a tenth of a percent, or as much finer as it takes to
// leave it on its own side of 0%, of 100% and of each limit: 10.04% is not "10%" beside a limit of 10%.
func Percent(share float64, limits ...float64) string {
	limits = append([]float64{0, 1}, limits...)
	for scale := 1e3; scale < 1e15; scale *= 10 {
		rounded := math.Round(share*scale) / scale
		if !slices.ContainsFunc(limits, func(limit float64) bool { return cmp.Compare(rounded, limit) != cmp.Compare(share, limit) }) {
			return limitText(rounded)
		}
	}
	return limitText(share)
}

// limitText writes a share in full, but for the noise that multiplying by 100 adds.
func limitText(share float64) string {
	return strconv.FormatFloat(math.Round(share*1e14)/1e12, 'f', -1, 64) + "%"
}

// String writes the band as "30–60%".
func (b Band) String() string {
	return strings.TrimSuffix(limitText(b.Low), "%") + "–" + limitText(b.High)
}

func plural(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func spanText(span model.Duration) string {
	switch minutes := time.Duration(span) / time.Minute; {
	case time.Duration(span)%time.Minute != 0:
		return span.String()
	case minutes > 24*60 && minutes%(24*60) == 0:
		return fmt.Sprintf("%d days", minutes/(24*60))
	case minutes < 60:
		return fmt.Sprintf("%d min", minutes)
	case minutes%60 == 0:
		return fmt.Sprintf("%d h", minutes/60)
	default:
		return fmt.Sprintf("%d h %d min", minutes/60, minutes%60)
	}
}
