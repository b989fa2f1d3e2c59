package oneshot

import (
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/gate"
)

// checkGate asks the gate of a run's next attempt. Only a run with retries waits for a usage limit: a batch does the
// waiting for its items, and any other run is tried at once. So is a retry, after its own pause, if no reset was named.
func checkGate(from db.Reader, r *run) (gate.Verdict, error) {
	verdict, err := gate.Check(from, r.Block)
	if err != nil || !verdict.Limited() {
		return verdict, err
	}
	hasRetries := r.BatchID == nil && r.options.Retries != nil && *r.options.Retries > 0
	limit := verdict.Limit
	isOwnPause := r.attempts > 0 && limit.Until != nil && !limit.Named && limit.Tries == 0
	if hasRetries && limit.GaveUp == "" && !isOwnPause {
		return verdict, nil
	}
	return gate.CheckDespiteLimit(from, r.Block)
}

// joinLine hands a run over to the keeper of its limit, and reports whether it did: the limit may just have lifted.
func (m *Manager) joinLine(id string) (joined bool) {
	m.retryWrite(id, func(tx *db.Tx) error {
		r, err := loadRun(tx, id)
		if err != nil {
			return err
		}
		verdict, err := checkGate(tx, r)
		joined = err == nil && verdict.Limited() && !r.Private.Finished
		if !joined {
			return err
		}
		return m.limits.Join(tx, verdict.Limit, id)
	})
	return joined
}

// OnLimitWaitEnded gives a run an owner again. It asks for its slot before the next in line is let go.
func (m *Manager) OnLimitWaitEnded(tx *db.Tx, f fact.LimitWaitEnded) error {
	if f.BatchID != "" {
		return nil
	}
	b, err := blocks.Get(tx, f.BlockID)
	if err != nil {
		return err
	}
	tx.OnCommit(func() {
		lease := m.RequestSlot(b)
		m.own(b.ID, func(ctx context.Context) { m.drive(ctx, b.ID, lease) })
	})
	return nil
}

// OnLimitGivenUp ends a run that waited.
func (m *Manager) OnLimitGivenUp(tx *db.Tx, f fact.LimitGivenUp) error {
	r, err := loadRun(tx, f.BlockID)
	if err != nil {
		return fault.OKIfDeleted(err) // it is a session
	}
	return m.endUnstarted(tx, r, event.Failed(event.CodeRateLimited, "%s.", f.Reason.Message))
}
