package limits

import (
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
)

// waiter is a session, a run or a batch in a limit's line. It may since have been
// stopped, or taken up by a person: that is found out when its turn comes.
type waiter struct {
	ID      string `db:"id"`
	IsBatch bool   `db:"is_batch"`
	Pass    int64  `db:"pass"`
}

func (w waiter) batch() fact.Block { return fact.Block{BatchID: w.ID} }

func waiters(r db.Reader, clauses string, args ...any) (found []waiter, err error) {
	err = r.Select(&found, `SELECT id, is_batch, pass FROM limit_line `+clauses, args...)
	return found, db.While("read what waits for a usage limit", err)
}

// firstOutside returns the one that has waited longest, if any, in the lines of all limits but some. It reads only the head of each line.
func firstOutside(r db.Reader, limitIDs []string) ([]waiter, error) {
	return waiters(r, `WHERE n = (WITH RECURSIVE lines(id) AS (
		SELECT min(limit_id) FROM limit_line
		UNION ALL SELECT (SELECT min(limit_id) FROM limit_line WHERE limit_id > lines.id) FROM lines WHERE id IS NOT NULL
	) SELECT min((SELECT min(n) FROM limit_line WHERE limit_id = lines.id)) FROM lines WHERE id NOT IN (SELECT value FROM json_each(?)))`, db.JSON(limitIDs))
}

// lastTold returns the highest revision that anything in a limit's line shows. The line may have outlived an earlier limit.
func (l *Limit) lastTold(r db.Reader) (revision int, err error) {
	err = r.Get(&revision, `SELECT coalesce(max(told), 0) FROM limit_line WHERE limit_id = ? AND pass = 0`, l.id())
	return revision, db.While("read what the line of a usage limit shows", err)
}

// IsWaiting reports whether a block or a batch is in a line, and has no pass.
func IsWaiting(r db.Reader, id string) (bool, error) {
	found, err := waiters(r, `WHERE id = ? AND pass = 0`, id)
	return len(found) > 0, err
}

// HasPass reports whether a block or a batch has been let go first.
func (l *Limit) HasPass(r db.Reader, id string) (bool, error) {
	found, err := waiters(r, `WHERE id = ? AND limit_id = ? AND pass > 0`, id, l.id())
	return len(found) > 0, err
}

// Leave takes a block or a batch out of any line.
func Leave(tx *db.Tx, id string) error {
	return db.While("stop waiting for a usage limit", tx.Do(`DELETE FROM limit_line WHERE id = ?`, id))
}

// OnDeleted takes a block out of any line.
func OnDeleted(tx *db.Tx, f fact.Deleted) error { return Leave(tx, f.BlockID) }

// PassOn gives the pass of a batch to the item that is about to start. The batch keeps its place.
func (k *Keeper) PassOn(tx *db.Tx, l *Limit, batchID, blockID string) error {
	if err := enter(tx, l, waiter{ID: blockID}); err != nil {
		return err
	}
	if err := givePass(tx, blockID); err != nil {
		return err
	}
	return k.JoinBatch(tx, l, batchID)
}

func givePass(tx *db.Tx, id string) error {
	return db.While("let one go first", tx.Do(`UPDATE limit_line SET pass = ? WHERE id = ?`, db.Now().UnixMilli(), id))
}

// Join has a block wait for a limit. A run is then the Keeper's, until LimitWaitEnded or LimitGivenUp.
func (k *Keeper) Join(tx *db.Tx, l *Limit, blockID string) error {
	return k.join(tx, l, waiter{ID: blockID})
}

// JoinBatch is Join for a batch.
func (k *Keeper) JoinBatch(tx *db.Tx, l *Limit, batchID string) error {
	return k.join(tx, l, waiter{ID: batchID, IsBatch: true})
}

func (k *Keeper) join(tx *db.Tx, l *Limit, w waiter) error {
	if err := enter(tx, l, w); err != nil {
		return err
	}
	k.wakeAfter(tx)
	return k.tell(tx, l, w)
}

// enter leaves one that is in a line already its place, and takes any pass from it.
func enter(tx *db.Tx, l *Limit, w waiter) error {
	if err := tx.Do(`INSERT INTO limit_line (limit_id, id, is_batch, told, pass) VALUES (?1, ?2, ?3, 0, 0)
		ON CONFLICT (id) DO UPDATE SET limit_id = ?1, pass = 0`, l.id(), w.ID, w.IsBatch); err != nil {
		return fmt.Errorf("have %s wait for a usage limit: %w", w.ID, err)
	}
	return nil
}

// tell has a waiter show how its limit stands.
func (k *Keeper) tell(tx *db.Tx, l *Limit, w waiter) error {
	if err := tx.Do(`UPDATE limit_line SET told = ? WHERE id = ?`, l.Revision, w.ID); err != nil {
		return fmt.Errorf("tell %s of its usage limit: %w", w.ID, err)
	}
	switch {
	case w.IsBatch:
		return k.blocks.Facts().Publish(tx, fact.LimitWaitChanged{Block: w.batch(), Reason: l.reasonForBatch(), Overdue: l.Tries >= maxTries})
	case l.GaveUp != "":
		return k.giveUp(tx, l, w)
	default:
		return k.edit(tx, w, func(b *blocks.Block, _ blocks.Inbox) error {
			b.ShowLimit(l.reasonFor(b))
			return nil
		})
	}
}
