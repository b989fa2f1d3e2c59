package batches

import (
	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/limits"
)

// A batch waits for a usage limit as a whole, since its items start in order: an arm on another
// agent that ran ahead would be measured at another time of day, under another load. While
// it is in the limit's line it has no dispatcher, and shows what the keeper tells it.

// admit reports whether no usage limit keeps an item from starting. If one does, the batch joins its line.
func (m *Manager) admit(tx *db.Tx, batchID string, item *blocks.Block) (bool, error) {
	limit, err := limits.Over(tx, item)
	if err != nil {
		return false, err
	}
	_, resumed := m.resumed.Load(batchID)
	tx.OnCommit(func() { m.resumed.Delete(batchID) })
	if limit == nil || resumed {
		return true, nil
	}
	switch hasPass, err := limit.HasPass(tx, batchID); {
	case err != nil:
		return false, err
	case hasPass:
		return true, m.limits.PassOn(tx, limit, batchID, item.ID)
	default:
		return false, m.limits.JoinBatch(tx, limit, batchID)
	}
}

// awaitLimit has a batch wait for the limit that one of its items has met.
func (m *Manager) awaitLimit(tx *db.Tx, batchID, blockID string) error {
	item, err := blocks.Get(tx, blockID)
	if err != nil {
		return err
	}
	limit, err := limits.Over(tx, item)
	if err != nil || limit == nil {
		return err
	}
	return m.limits.JoinBatch(tx, limit, batchID)
}

// OnLimitWaitChanged has a batch show how its limit stands. It is paused for as long as there is a time to wait for.
func (m *Manager) OnLimitWaitChanged(tx *db.Tx, f fact.LimitWaitChanged) error {
	var overdue *Batch
	err := m.updateWaiting(tx, f.BatchID, func(b *Batch) {
		b.State, b.Reason = BatchPaused, &f.Reason
		if f.Reason.Until == nil {
			b.State = BatchRunning
		} else if f.Overdue {
			overdue = b
		}
	})
	if err != nil || overdue == nil {
		return err
	}
	return m.env.Blocks.Facts().Publish(tx, fact.BatchOverdue{Batch: overdue.ref()})
}

// OnLimitWaitEnded lets a batch go on.
func (m *Manager) OnLimitWaitEnded(tx *db.Tx, f fact.LimitWaitEnded) error {
	if f.BlockID != "" {
		return nil
	}
	return m.updateWaiting(tx, f.BatchID, (*Batch).resume)
}

// updateWaiting changes a batch that waits for a limit. One that has ended, or needs a person anyway, leaves the line instead.
func (m *Manager) updateWaiting(tx *db.Tx, id string, change func(*Batch)) error {
	b, err := queryBatch(tx, `visible AND id = ?`, id)
	if fault.OKIfDeleted(err) != nil {
		return err
	}
	if err != nil || b.State == BatchDone || b.halted() {
		return limits.Leave(tx, id)
	}
	return m.updateBatch(tx, id, change)
}
