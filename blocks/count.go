package blocks

import (
	"database/sql"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/db"
)

// longInbox is how many pending messages give a block a row in inbox_counts, which triggers then keep right.
const longInbox = 16

// updateCounts has a block's counts follow a change to its inbox, at a cost that does not depend on how many messages wait.
func (b *Block) updateCounts(tx *db.Tx) error {
	p := &b.Private
	err := tx.QueryRowx(`SELECT queued, held, scheduled FROM inbox_counts WHERE block_id = ?`, b.ID).
		Scan(&p.QueuedMessages, &p.HeldMessages, &p.ScheduledMessages)
	if err == nil {
		return b.findNextScheduled(tx)
	} else if !errors.Is(err, sql.ErrNoRows) {
		return fmt.Errorf("read the message counts of block %s: %w", b.ID, err)
	}
	if err := b.countMessages(tx); err != nil || p.QueuedMessages+p.HeldMessages+p.ScheduledMessages < longInbox {
		return err
	}
	return db.While("store the counts of a long inbox", tx.Do(`INSERT INTO inbox_counts (block_id, queued, held, scheduled) VALUES (?, ?, ?, ?)`,
		b.ID, p.QueuedMessages, p.HeldMessages, p.ScheduledMessages))
}

func (b *Block) countMessages(r db.Reader) error {
	p := &b.Private
	if err := r.QueryRowx(`SELECT count(*) FILTER (WHERE state = 'queued'), count(*) FILTER (WHERE state = 'held'), count(*) FILTER (WHERE state = 'scheduled')
		FROM messages WHERE block_id = ? AND state IN ('queued', 'held', 'scheduled')`, b.ID).
		Scan(&p.QueuedMessages, &p.HeldMessages, &p.ScheduledMessages); err != nil {
		return fmt.Errorf("count the messages of block %s: %w", b.ID, err)
	}
	return b.findNextScheduled(r)
}

func (b *Block) findNextScheduled(r db.Reader) (err error) {
	b.Private.NextScheduled = nil
	if b.Private.ScheduledMessages > 0 {
		b.Private.NextScheduled, err = firstScheduledIn(r, b.ID)
	}
	return err
}
