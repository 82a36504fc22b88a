package reports

import (
	"cmp"
	"context"
	"slices"

	"github.com/agentvitals/agentvitals/contract"
	"github.com/agentvitals/agentvitals/internal/wording"
)

// operationsAdvised is how many operations of each service a report ranks, and errorsListed how many of an
// agent's errors its table shows.
const operationsAdvised, errorsListed = 20, 3

// readContract leaves the advice out of a vendor's report, since it names other agents.
func (d *draft) readContract(ctx context.Context) (err error) {
	if d.report.Advice = []contract.Advice{}; !d.report.forVendor() {
		if d.report.Advice, err = d.Contract.Advice(ctx, d.Service, d.over, operationsAdvised); err != nil {
			return err
		}
	}
	conduct, err := d.Contract.Conduct(ctx, d.Filter, d.over)
	d.report.Conduct = keep(conduct, func(c contract.Conduct) bool { return d.covers(c.AgentKey) })
	return err
}

func (r *Report) wordContract(s *section) {
	for _, advice := range r.Advice {
		s.heading("What to change in " + advice.Service)
		t := foldingTable("Operation", "What the log shows", "#Requests", "What to change")
		for _, op := range advice.Operations {
			for _, trouble := range op.Troubles {
				t.add(cell{Text: op.Name, Class: "code"},
					cell{Text: trouble.Title + ". " + trouble.Evidence, Notes: []string{trouble.Who()}},
					figure(trouble.Requests, ""), cell{Text: trouble.Remedy})
			}
		}
		s.table(t, "Its log shows nothing to change.")
		if len(advice.NotChecked) > 0 {
			s.note(append([]string{"Not checked, since its log cannot show it."}, advice.NotChecked...)...)
		}
	}

	s.heading("What each agent ran into")
	if r.Coverage.RequestsExpired {
		s.note("This is from the requests that are still kept.")
	}
	failures := func(c contract.Conduct) (n uint64) {
		for _, e := range c.Errors {
			n += e.Requests
		}
		return n
	}
	t := foldingTable("Agent", "Most frequent errors", "#Lowest headroom", "The API's capabilities")
	for _, c := range slices.SortedStableFunc(slices.Values(r.Conduct), func(a, b contract.Conduct) int {
		return cmp.Compare(failures(b), failures(a))
	}) {
		t.add(r.conductRow(&c)...)
	}
	s.table(t, "There are no requests to show.")
}

func (r *Report) conductRow(c *contract.Conduct) []cell {
	errors, headroom := cell{Text: "none", Class: "muted"}, cell{Text: "–", Class: "muted"}
	for i, e := range c.Errors[:min(len(c.Errors), errorsListed)] {
		if i == 0 {
			errors = cell{Text: e.String()}
		} else {
			errors.Notes = append(errors.Notes, e.String())
		}
	}
	for _, guesses := range c.UnknownIDs {
		errors.Notes = append(errors.Notes, guesses.Text)
	}
	if c.Headroom != nil {
		headroom = cell{Text: wording.Number(c.Headroom.Remaining)}
	}
	return []cell{r.nameCell(c.AgentKey, Ownership{}), errors, headroom, {Text: c.Capabilities.String()}}
}
