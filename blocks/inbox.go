package blocks

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
)

// Inbox changes a block's messages inside an Update of that block, so that the
// two are written as one change.
type Inbox struct {
	store *Store
	tx    *db.Tx
	block *Block
}

// UpdateInbox is Update with access to the block's messages.
func (s *Store) UpdateInbox(tx *db.Tx, id string, change func(*Block, Inbox) error) (*Block, error) {
	return s.Update(tx, id, func(b *Block) error {
		if err := change(b, Inbox{store: s, tx: tx, block: b}); err != nil {
			return err
		}
		s.announce(tx, b) // a message may have changed where the block has not
		return b.updateCounts(tx)
	})
}

// Post puts a message in a block's inbox: see Inbox.Post.
func (s *Store) Post(tx *db.Tx, blockID string, message Message) (posted *Message, err error) {
	_, err = s.UpdateInbox(tx, blockID, func(_ *Block, inbox Inbox) error {
		posted, err = inbox.Post(message)
		return err
	})
	return posted, err
}

// PostToNew gives a block its first message, which is to start at once. Create must follow in the same transaction.
func (s *Store) PostToNew(tx *db.Tx, b *Block, message Message) error {
	if _, err := (Inbox{store: s, tx: tx, block: b}).Post(message); err != nil {
		return err
	}
	b.Private.QueuedMessages = 1
	return nil
}

// Post adds a message, giving it an id unless it has one. The same message again
// returns the first; another under its id is a conflict. In a block that was
// cut, a person's message releases the held ones, and any other joins them.
// A message whose NotBefore is yet to come does that only then.
func (in Inbox) Post(m Message) (*Message, error) {
	var files filestore.Batch
	m.ID, m.Mode = cmp.Or(m.ID, NewID()), cmp.Or(m.Mode, ModeQueue)
	m.Attachments = files.Attach(m.Attachments)
	if m.NotBefore != nil { // rounded up, so that it is never early
		m.NotBefore = new(m.NotBefore.Add(time.Millisecond - 1).Truncate(time.Millisecond).UTC())
	}
	m.digest = m.requestDigest()
	switch first, err := GetMessage(in.tx, in.block.ID, m.ID); {
	case err == nil && first.digest == m.digest:
		return first, nil
	case err == nil:
		return nil, fault.New(fault.Conflict, "id_conflict", "id: a different message was already sent as %q", m.ID)
	case !fault.Is(err, fault.NotFound):
		return nil, err
	}

	m.State, m.Result, m.Seq, m.CreatedAt = MessageQueued, nil, 0, db.Now()
	m.Urgent = m.Urgent || m.Mode == ModeNow
	if len(m.Attachments) > 0 {
		in.block.Private.HasAttachments = true
	}
	stored := MessageQueued
	switch {
	case m.NotBefore != nil && m.NotBefore.After(m.CreatedAt):
		stored = messageScheduled
	case m.From == "":
		if err := in.Release(); err != nil {
			return nil, err
		}
	case in.block.Private.Cut != nil:
		stored, m.State = MessageHeld, MessageHeld
	}
	if _, err := in.store.files.AppendBatch(in.tx, in.block.ID, &files); err != nil {
		return nil, fmt.Errorf("store a message's attachments: %w", err)
	}
	if err := in.tx.Do(`INSERT INTO messages (block_id, id, digest, state, mode, urgent, sender, created_at, attachments, text)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, '')`, in.block.ID, m.ID, m.digest, stored, m.Mode, m.Urgent, m.From,
		m.CreatedAt.UnixMilli(), db.JSON(m.Attachments)); err != nil {
		return nil, fmt.Errorf("store a message: %w", err)
	}
	if err := in.tx.Do(`INSERT INTO message_texts (message, text) VALUES (last_insert_rowid(), ?)`, m.Text); err != nil {
		return nil, fmt.Errorf("store a message's text: %w", err)
	}
	if m.NotBefore == nil {
		return &m, nil
	}
	return &m, in.storeTime(&m, stored == messageScheduled)
}

// requestDigest counts a field that a later release added only if it is set, so
// that a message which an earlier one accepted is still known again.
func (m *Message) requestDigest() string {
	request := []any{m.Text, m.Mode, m.From, m.Attachments}
	if m.NotBefore != nil {
		request = append(request, map[string]any{"not_before": m.NotBefore.UnixMilli()})
	}
	return Digest(request)
}

// Digest identifies a request, so that a retry can be told from another request under the same id.
func Digest(request any) string {
	sum := sha256.Sum256(event.JSON(request))
	return hex.EncodeToString(sum[:16])
}

// Start marks a queued message as given to the agent, and writes its user
// event. It fails with a conflict if the message was withdrawn meanwhile.
func (in Inbox) Start(id string) (*Message, error) {
	m, err := in.notStarted(id)
	if err != nil {
		return nil, err
	}
	ev, err := in.store.files.Append(in.tx, in.block.ID, event.Event{
		Type: event.TypeUser, MessageID: m.ID, Text: event.TextOf(m.Text), Attachments: m.Attachments, From: m.From,
	})
	if err != nil {
		return nil, fmt.Errorf("log message %s: %w", id, err)
	}
	m.State, m.Seq = MessageRunning, ev.Seq
	return m, db.While("start a message", in.tx.Do(`UPDATE messages SET state = ?, seq = ? WHERE block_id = ? AND id = ?`, m.State, m.Seq, in.block.ID, id))
}

// Finish gives a message its result.
func (in Inbox) Finish(id string, result event.Result) error {
	return db.While("finish a message", in.tx.Do(`UPDATE messages SET state = 'done', result = ? WHERE block_id = ? AND id = ?`,
		db.JSON(result), in.block.ID, id))
}

// Withdraw cancels a message that has not started.
func (in Inbox) Withdraw(id string) error {
	if _, err := in.notStarted(id); err != nil {
		return err
	}
	return in.Finish(id, event.CutShort(event.StatusCancelled, "The message was withdrawn before it started."))
}

func (in Inbox) notStarted(id string) (*Message, error) {
	m, err := GetMessage(in.tx, in.block.ID, id)
	if err == nil && m.State != MessageQueued && m.State != MessageHeld {
		err = fault.New(fault.Conflict, "message_started", "message %q is already %s", id, m.State)
	}
	return m, err
}
