package blocks

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

// A notice of unsent messages quotes the beginnings of the first few.
const (
	quotedMessages = 10
	quotedBytes    = 80
)

// Hold keeps the queued messages from starting. Scheduled ones still go at their time.
func (in Inbox) Hold() error {
	return db.While("hold the queued messages", in.tx.Do(`UPDATE messages SET state = 'held' WHERE block_id = ? AND state = 'queued'`, in.block.ID))
}

// HoldFor is Hold, and says what was cut. Messages that are not a person's are held too from now on.
func (in Inbox) HoldFor(cut Cut) error {
	in.block.Private.Cut = &cut
	return in.Hold()
}

// Release queues the held messages again, and puts any interruption in the past. They are tried despite a usage limit.
func (in Inbox) Release() error {
	in.block.Private.AskedAt = new(db.Now())
	return in.requeue()
}

func (in Inbox) requeue() error {
	in.block.Private.Cut, in.block.Private.LimitedTurn = nil, nil
	return db.While("release the held messages", in.tx.Do(`UPDATE messages SET state = 'queued' WHERE block_id = ? AND state = 'held'`, in.block.ID))
}

// Return takes back running messages that the model never got, and says so in the transcript.
func (in Inbox) Return(ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	state := MessageQueued
	if in.block.Private.Cut != nil {
		state = MessageHeld
	}
	if err := in.tx.Do(`UPDATE messages SET state = ?, seq = 0 WHERE block_id = ? AND id IN (SELECT value FROM json_each(?))`,
		state, in.block.ID, db.JSON(ids)); err != nil {
		return fmt.Errorf("return messages to the queue: %w", err)
	}
	return in.logNotice(event.Returned, "The turn ended before the model got this, so it is back in the queue:", ids)
}

// Stop gives up all the block's work that has not started, and says in the transcript which messages that was.
func (in Inbox) Stop() error {
	var ids []string
	if err := in.tx.Select(&ids, `SELECT id FROM messages INDEXED BY messages_by_state
		WHERE block_id = ? AND state IN ('queued', 'held', 'scheduled') ORDER BY n`, in.block.ID); err != nil {
		return fmt.Errorf("find the pending messages: %w", err)
	}
	in.block.Private.Cut, in.block.Private.LimitedTurn = nil, nil
	return in.Drop(ids)
}

// Drop cancels messages that the model never got because of a stop, and says so in the transcript.
func (in Inbox) Drop(ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	if err := in.tx.Do(`UPDATE messages SET state = 'done', seq = 0, result = ? WHERE block_id = ? AND id IN (SELECT value FROM json_each(?))`,
		db.JSON(stoppedFirst()), in.block.ID, db.JSON(ids)); err != nil {
		return fmt.Errorf("cancel messages: %w", err)
	}
	return in.logNotice(event.NotSent, "Not sent, because the block was stopped:", ids)
}

// CancelPending cancels every message that has not started, without a word in the transcript.
func (in Inbox) CancelPending() error {
	return db.While("end the pending messages", in.tx.Do(`UPDATE messages SET state = 'done', result = ? WHERE block_id = ? AND state IN ('queued', 'held', 'scheduled')`,
		db.JSON(stoppedFirst()), in.block.ID))
}

func stoppedFirst() event.Result {
	return event.CutShort(event.StatusCancelled, "The block was stopped before the message started.")
}

// logNotice says in the transcript what became of some messages.
func (in Inbox) logNotice(outcome event.Outcome, words string, ids []string) error {
	quoted := ids[:min(len(ids), quotedMessages)]
	var beginnings []string // +n keeps SQLite from reading all the block's messages for the sake of the order
	if err := in.tx.Select(&beginnings, `SELECT substr(`+messageText+`, 1, ?) FROM messages WHERE block_id = ? AND id IN (SELECT value FROM json_each(?)) ORDER BY +n`,
		2*quotedBytes, in.block.ID, db.JSON(quoted)); err != nil {
		return fmt.Errorf("quote messages: %w", err)
	}
	lines := []string{words}
	for _, text := range beginnings {
		line := event.Headline(text, quotedBytes)
		if len(text) > quotedBytes {
			line += "…"
		}
		lines = append(lines, "“"+line+"”")
	}
	if more := len(ids) - len(quoted); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	notice := event.Notice(strings.Join(lines, "\n"))
	notice.Outcome, notice.MessageIDs = outcome, ids
	if _, err := in.store.files.Append(in.tx, in.block.ID, notice); err != nil {
		return fmt.Errorf("log the messages that were not sent: %w", err)
	}
	return nil
}
