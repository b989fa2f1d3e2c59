package blocks

import (
	"database/sql"
	"fmt"
	"time"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
)

// dueAtOnce bounds the scheduled messages that one commit queues.
const dueAtOnce = 100

func (in Inbox) storeTime(m *Message, waiting bool) error {
	if waiting {
		in.block.Emit(fact.MessageScheduled{Block: in.block.Ref()})
		if in.block.hasUnseenFailure() { // a message answers it, whenever it is to go
			in.block.Meta.Set(MetaResultDismissed, true)
		}
	}
	if err := in.tx.Do(`INSERT INTO message_times (message, block_id, not_before, waiting) SELECT n, block_id, ?, ? FROM messages WHERE block_id = ? AND id = ?`,
		m.NotBefore.UnixMilli(), waiting, in.block.ID, m.ID); err != nil {
		return fmt.Errorf("store a message's not_before: %w", err)
	}
	return nil
}

func firstScheduledIn(r db.Reader, blockID string) (*time.Time, error) {
	return earliest(r, `SELECT min(not_before) FROM message_times WHERE waiting AND block_id = ?`, blockID)
}

// FirstScheduled returns the earliest not_before that any block's message waits for, or nil.
func FirstScheduled(r db.Reader) (*time.Time, error) {
	return earliest(r, `SELECT min(not_before) FROM message_times WHERE waiting`)
}

func earliest(r db.Reader, query string, args ...any) (*time.Time, error) {
	var first sql.NullInt64
	if err := r.Get(&first, query, args...); err != nil {
		return nil, fmt.Errorf("find the next scheduled message: %w", err)
	}
	if !first.Valid {
		return nil, nil
	}
	return new(time.UnixMilli(first.Int64).UTC()), nil
}

// QueueDue deals with some of the scheduled messages whose time has come.
func (s *Store) QueueDue(tx *db.Tx) error {
	var due []struct {
		N       int64  `db:"message"`
		BlockID string `db:"block_id"`
	}
	if err := tx.Select(&due, `SELECT message, block_id FROM message_times
		WHERE waiting AND not_before <= ? ORDER BY not_before, message LIMIT ?`, db.Now().UnixMilli(), dueAtOnce); err != nil {
		return fmt.Errorf("find the messages that are due: %w", err)
	}
	for _, m := range due {
		_, err := s.UpdateInbox(tx, m.BlockID, func(_ *Block, inbox Inbox) error { return inbox.fallDue(m.N) })
		if err != nil {
			return fmt.Errorf("queue a scheduled message of block %s: %w", m.BlockID, err)
		}
	}
	return nil
}

// fallDue queues a message as if a person had just sent it. But nobody has looked at the
// block since: so it waits out a usage limit, and is held behind work that was interrupted.
func (in Inbox) fallDue(n int64) error {
	in.block.Archived = false // what works, or needs a person, is not hidden
	if err := in.tx.Do(`UPDATE messages SET state = 'queued' WHERE n = ?`, n); err != nil {
		return err
	}
	cut := in.block.Private.Cut
	interrupted := cut != nil && !cut.Limited && !cut.Capped
	if interrupted || in.block.AwaitsReset() {
		return in.Hold()
	}
	in.block.Private.FellDue = true
	return in.requeue()
}
