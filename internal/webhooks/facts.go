package webhooks

import (
	"cmp"
	"errors"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
)

// briefPause is one that a batch sits out without telling anyone.
const briefPause = time.Minute

// OnCameToRest tells how the work of a run, a session or a whole tree has ended, unless a person ended it.
func (m *Manager) OnCameToRest(tx *db.Tx, f fact.CameToRest) error {
	if m.unused() || f.BatchID != "" || f.Cause != fact.ByWork {
		return nil
	}
	b, err := blocks.Get(tx, f.BlockID)
	if err != nil {
		return err
	}
	kind, code := ending(b)
	if kind == "" || b.IsJudge() {
		return nil
	}
	notice := blockNotice(kind, b)
	notice.Data.Code = code
	return m.notify(tx, notice)
}

// ending returns the type of notice for a block at rest, or "" for none. A limit has had its notice by then.
func ending(b *blocks.Block) (kind Type, code string) {
	cut := b.Private.Cut
	switch {
	case b.HeldByLimit(), b.Private.LimitedChildren > 0:
		return "", ""
	case cut != nil && cut.Capped:
		return BlockFailed, event.CodeBudget
	case b.Standing().Cut:
		return BlockInterrupted, ""
	case b.Result == nil || b.Result.Status == event.StatusCancelled || metLimit(b.Result):
		return "", ""
	case b.Result.Status == event.StatusOK:
		return BlockDone, ""
	case b.Result.Status == event.StatusInterrupted:
		return BlockInterrupted, ""
	default:
		return BlockFailed, b.Result.Error.Code
	}
}

func metLimit(result *event.Result) bool {
	return result.Error != nil && result.Error.Code == event.CodeRateLimited
}

// OnTurnEnded makes the next limit worth a notice again, once a turn in a tree or batch has succeeded.
func (m *Manager) OnTurnEnded(tx *db.Tx, f fact.TurnEnded) error {
	if m.unused() || f.Status != event.StatusOK {
		return nil
	}
	b, err := blocks.Get(tx, f.BlockID)
	if err != nil {
		return err
	}
	return forgetLimit(tx, cmp.Or(f.BatchID, b.Private.RootID))
}

// OnBatchPaused tells of a pause that is not brief, and of a limit only once until an item has succeeded again.
func (m *Manager) OnBatchPaused(tx *db.Tx, f fact.BatchPaused) error {
	if m.unused() || f.Reason.Until != nil && time.Until(*f.Reason.Until) < briefPause {
		return nil
	}
	notice := batchNotice(BatchPaused, f.Batch)
	notice.Data.Code, notice.Data.Until = f.Reason.Code, f.Reason.Until
	if f.Reason.Until == nil {
		return m.notify(tx, notice)
	}
	return m.notifyLimit(tx, f.BatchID, notice)
}

// OnBatchFinished tells of a batch's end, unless it was cancelled.
func (m *Manager) OnBatchFinished(tx *db.Tx, f fact.BatchFinished) error {
	if err := forgetLimit(tx, f.BatchID); err != nil || f.Cancelled {
		return err
	}
	return m.notify(tx, batchNotice(BatchDone, f.Batch))
}

// OnDeleted forgets what was noted of a block.
func (m *Manager) OnDeleted(tx *db.Tx, f fact.Deleted) error {
	return errors.Join(forgetLimit(tx, f.BlockID), tx.Do(`DELETE FROM questions WHERE block_id = ?`, f.BlockID))
}
