package brake

import (
	"context"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
)

const (
	// SyncInterval is how soon a hold that another instance made or released is in force here.
	SyncInterval = time.Second
	syncTimeout  = 10 * time.Second
	// pruneInterval is how often the gate is rid of holds that ended long ago.
	pruneInterval = 10 * time.Minute
)

// SyncHolds stores the holds that this instance has made, and takes up all that are in the change log.
// While it fails, the holds that are known stay in force, and those not yet stored wait.
func (b *Brake) SyncHolds(ctx context.Context) error {
	b.syncing.Lock()
	defer b.syncing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()

	stored, err := b.storeHolds(ctx)
	if err != nil {
		return err
	}
	log, err := b.options.Monitor.HoldLog(ctx)
	if err != nil {
		return err
	}
	now, changed := b.options.Now(), log != b.holdLog
	if changed || stored > 0 || now.Sub(b.syncedAt).Abs() >= pruneInterval {
		b.takeUp(log, stored, now)
	}
	if changed {
		b.options.HoldsChanged()
	}
	return nil
}

// storeHolds returns how many of the first of b.unstored are now in the change log.
func (b *Brake) storeHolds(ctx context.Context) (int, error) {
	b.mu.Lock()
	unstored := slices.Clone(b.unstored)
	b.mu.Unlock()
	if len(unstored) == 0 {
		return 0, nil
	}
	// An insert that seemed to fail may have worked.
	log, err := b.options.Monitor.HoldLog(ctx)
	if err != nil {
		return 0, err
	}
	known := map[string]bool{}
	for i := range log.Holds {
		known[log.Holds[i].ID] = true
	}
	all := len(unstored)
	unstored = slices.DeleteFunc(unstored, func(h rules.Hold) bool { return known[h.ID] })
	return all, b.options.Monitor.StoreHolds(ctx, unstored)
}

// takeUp gives the gate the holds that are in force, and those whose end is still in some window.
func (b *Brake) takeUp(log *alerts.HoldLog, stored int, now time.Time) {
	holds, since := map[rules.Subject][]rules.Hold{}, now.Add(-longestWindow(b.options.Monitor.Config()))
	for _, h := range log.Where(func(h *rules.Hold) bool { return h.End().After(since) }) {
		holds[h.Subject] = append(holds[h.Subject], h)
	}
	b.holdLog, b.syncedAt = log, now

	b.mu.Lock()
	defer b.mu.Unlock()
	b.unstored = slices.Delete(b.unstored, 0, stored)
	for _, h := range b.unstored {
		holds[h.Subject] = append(holds[h.Subject], h)
	}
	b.gate.holds = holds
}

func longestWindow(config alerts.Config) (longest time.Duration) {
	for _, policy := range config.EachPolicy() {
		longest = max(longest, policy.Windows.Lengths()[1])
	}
	return longest
}

// AwaitSync returns when SyncHolds is next due: after an interval, or as soon as there is a hold to store.
func (b *Brake) AwaitSync(ctx context.Context, interval time.Duration) { b.tripped.Wait(ctx, interval) }
