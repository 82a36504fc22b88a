package metrics

// Fraction is a part of a whole, kept as two counts so that it stays exact.
type Fraction struct {
	Part, Whole uint64
}

// Ratio returns the fraction's value, at most 1, or nil if the whole is zero.
func (f Fraction) Ratio() *float64 {
	if f.Whole == 0 {
		return nil
	}
	return new(min(1, float64(f.Part)/float64(f.Whole)))
}

// Ratio declares one count as a share of the sum of others.
type Ratio struct {
	Part Count
	// Less are taken from the part, down to zero. No ratio of the views has any.
	Less  []Count
	Whole []Count
}

// The ratios that do not depend on the configuration. Nothing changes them.
var (
	TokenConsumption         = Ratio{Part: TokensConsumed, Whole: []Count{TokensIssued}}
	ConfirmationFailureShare = Ratio{Part: ConfirmationFailures, Whole: []Count{Confirmations}}
	RetryShare               = Ratio{Part: Retries, Whole: []Count{Requests}}

	// GuessedShare leaves out as many unknown ids as an agent had reason to ask for: it waited for one, it looked
	// before creating one, or it was deleting, and found one gone.
	GuessedShare = Ratio{
		Part: UnknownIDs, Less: []Count{IDsFound, Creations, DestructiveApplied}, Whole: []Count{Requests},
	}
)

// namedRatios returns them under their names in the views.
func namedRatios() map[string]Ratio {
	return map[string]Ratio{
		"token_consumption":          TokenConsumption,
		"confirmation_failure_share": ConfirmationFailureShare,
		"retry_share":                RetryShare,
	}
}

// Basis is what dry runs are taken as a share of.
type Basis string

// The choices of dry_run_basis.
const (
	BasisWrites      Basis = "writes"
	BasisDestructive Basis = "destructive"
	BasisAll         Basis = "all"
)

// Bases returns every basis, the default first.
func Bases() []Basis { return []Basis{BasisWrites, BasisDestructive, BasisAll} }

var (
	dryRunsOfWrites      = Ratio{Part: DryRuns, Whole: []Count{Writes}}
	dryRunsOfDestructive = Ratio{Part: DestructiveDryRuns, Whole: []Count{DestructiveDryRuns, DestructiveWrites}}
	dryRunsOfAll         = Ratio{Part: DryRuns, Whole: []Count{Requests}}
)

// DryRunShare returns the ratio that the basis chooses.
func (b Basis) DryRunShare() Ratio {
	switch b {
	case BasisDestructive:
		return dryRunsOfDestructive
	case BasisAll:
		return dryRunsOfAll
	default:
		return dryRunsOfWrites
	}
}

// Of returns the ratio's two numbers.
func (r Ratio) Of(counts *Counts) Fraction {
	f := Fraction{Part: counts[r.Part]}
	for _, c := range r.Less {
		f.Part -= min(f.Part, counts[c])
	}
	for _, c := range r.Whole {
		f.Whole += counts[c]
	}
	return f
}

// Needs returns the fields without which the ratio cannot be known.
func (r Ratio) Needs() Fields {
	needs := r.Part.Needs()
	for _, c := range r.Whole {
		needs |= c.Needs()
	}
	return needs
}

// Visible reports whether the ratio can be known from a log that lacks the hidden fields.
func (r Ratio) Visible(hidden Fields) bool { return !hidden.Has(r.Needs()) }
