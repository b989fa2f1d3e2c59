package webhooks

import (
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
)

// The table limits_notified has the id of each tree or batch whose usage limit has been told of.
// The same id with givenUp after it means that so has the end of waiting for that limit.
const givenUp = "/given up"

// OnLimitMet tells of a usage limit, once for a tree until some turn in it has succeeded again.
func (m *Manager) OnLimitMet(tx *db.Tx, f fact.LimitMet) error {
	if m.unused() || f.BatchID != "" {
		return nil
	}
	return m.notifyTree(tx, f.BlockID, BlockLimited, "", f.Until)
}

// OnHeldByLimit tells of a session that needs a person because of a limit that another has met.
func (m *Manager) OnHeldByLimit(tx *db.Tx, f fact.HeldByLimit) error {
	if m.unused() {
		return nil
	}
	b, err := blocks.Get(tx, f.BlockID)
	if err != nil || !b.HasReason(event.ReasonRateLimited) || b.Limited != blocks.LimitedHeld {
		return err
	}
	return m.notifyTree(tx, b.ID, BlockLimited, "", b.Reason.Until)
}

// OnLimitGivenUp tells, once for a tree, that work which was to go on after a limit will not.
func (m *Manager) OnLimitGivenUp(tx *db.Tx, f fact.LimitGivenUp) error {
	if m.unused() {
		return nil
	}
	return m.notifyTree(tx, f.BlockID, BlockFailed, givenUp, nil)
}

// OnBatchOverdue tells, once, that a batch's limit has not lifted when it should have.
func (m *Manager) OnBatchOverdue(tx *db.Tx, f fact.BatchOverdue) error {
	if m.unused() {
		return nil
	}
	notice := batchNotice(BatchPaused, f.Batch)
	notice.Data.Code = "limit_overdue"
	return m.notifyLimit(tx, f.BatchID+givenUp, notice)
}

func (m *Manager) notifyTree(tx *db.Tx, blockID string, kind Type, suffix string, until *time.Time) error {
	b, err := blocks.Get(tx, blockID)
	if err != nil {
		return err
	}
	top, err := blocks.Get(tx, b.Private.RootID)
	if err != nil {
		return err
	}
	notice := blockNotice(kind, top)
	notice.Data.Code, notice.Data.Until, notice.Data.Limited = event.CodeRateLimited, until, b.Limited
	return m.notifyLimit(tx, top.ID+suffix, notice)
}

// notifyLimit is notify, unless that was done under this id and not forgotten since.
func (m *Manager) notifyLimit(tx *db.Tx, id string, notice Notice) error {
	noted, err := tx.Count(`INSERT OR IGNORE INTO limits_notified (id) VALUES (?)`, id)
	if err != nil || noted == 0 {
		return db.While("note a usage limit", err)
	}
	return m.notify(tx, notice)
}

// forgetLimit makes the next limit that a tree or batch meets worth a notice again.
func forgetLimit(tx *db.Tx, id string) error {
	return db.While("forget a usage limit", tx.Do(`DELETE FROM limits_notified WHERE id IN (?, ?)`, id, id+givenUp))
}
