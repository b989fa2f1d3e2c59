package history

import (
	"context"
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
)

// A rewind changes no mirror. It copies the beginning of one to a new session, as a fork
// does, and leaves the old one for an undo, or for a fork of a dropped turn.

// Shortened is a conversation up to a boundary, that no block has yet.
type Shortened struct {
	conversation blocks.Conversation
	mirror       *mirror // nil if the agent is to be given a record, or nothing
}

// Shorten prepares a rewind of a block that has no process. Its rows are those of
// a new session with the given id: DiscardSession removes them if Drop does not follow.
func (h *History) Shorten(ctx context.Context, blockID string, at Boundary, sessionID string) (*Shortened, error) {
	b, err := h.UpToDate(ctx, blockID)
	if err != nil {
		return nil, err
	}
	from, err := h.prefixAt(ctx, b, at, at.Seq+1)
	if err != nil {
		return nil, fmt.Errorf("find the turn in the agent's conversation: %w", err)
	}
	return h.shorten(ctx, b, b, from, at.Seq, sessionID, h.deps.committerFor(blockID))
}

// UpToDate returns a block once its mirror and its transcript have all that can be read of its CLI's files.
func (h *History) UpToDate(ctx context.Context, blockID string) (*blocks.Block, error) {
	if err := h.withMirror(ctx, blockID, "", func(m *mirror) error { return m.updateIfReadable(ctx) }); err != nil {
		return nil, err
	}
	return blocks.Get(h.deps.DB.Read, blockID)
}

// shorten copies a prefix of source's conversation, which has its events up to last, for a block.
func (h *History) shorten(ctx context.Context, source, to *blocks.Block, from prefix, last int64, sessionID string, commit committer) (*Shortened, error) {
	s := &Shortened{}
	var err error
	if m := from.mirror; m != nil && h.sameDriver(source, to) {
		if m.Lacks != nil && *m.Lacks >= last {
			m.Lacks = nil
		}
		if s.mirror, err = m.forkInto(ctx, to, sessionID, commit); err != nil {
			return nil, fmt.Errorf("copy the agent's conversation: %w", err)
		}
	}
	if s.mirror != nil {
		s.conversation = blocks.Conversation{SessionID: sessionID, Memo: from.Memo, Context: from.Context, Todos: from.Todos}
		return s, nil
	}
	record, err := h.Continuation(ctx, source, last+1)
	if record != "" {
		s.conversation.Lost = &blocks.Lost{}
	}
	return s, err
}

// store completes the new mirror, for a log that ends at last.
func (s *Shortened) store(tx *db.Tx, last int64) error {
	if s.mirror == nil {
		return nil
	}
	s.mirror.Covered, s.mirror.Audited.Seq = last, last
	return s.mirror.storeState(tx)
}

// Drop gives a block its shortened conversation, and drops the events from first up to a divider.
func (h *History) Drop(tx *db.Tx, blockID string, s *Shortened, first, divider int64) error {
	var former blocks.Conversation
	if err := h.deps.Blocks.Edit(tx, blockID, func(b *blocks.Block) {
		former = b.Conversation()
		b.SwitchConversation(s.conversation)
	}); err != nil {
		return err
	}
	if err := s.store(tx, divider); err != nil {
		return err
	}
	return db.While("drop the events", tx.Do(`INSERT INTO dropped_events (block_id, divider_seq, first_seq, former) VALUES (?, ?, ?, ?)`,
		blockID, divider, first, db.JSON(former)))
}

// IsRecord reports whether the agent would be given a record of the conversation, and not the thing itself.
func (s *Shortened) IsRecord() bool { return s.conversation.Lost != nil }

// Retract gives a block its conversation from before a last turn that the model never got. That turn stays in the transcript.
func (h *History) Retract(tx *db.Tx, blockID string, s *Shortened) error {
	last, err := filestore.LastSeq(tx, blockID)
	if err != nil {
		return err
	}
	if err := h.deps.Blocks.Edit(tx, blockID, func(b *blocks.Block) { b.RetractRefused(s.conversation) }); err != nil {
		return err
	}
	return s.store(tx, last)
}

// Undrop takes back a block's latest Drop, which no turn has followed.
func (h *History) Undrop(tx *db.Tx, blockID string, divider int64) error {
	former, err := formerConversation(tx, blockID, divider)
	if err != nil {
		return err
	}
	var shortened string
	if err := h.deps.Blocks.Edit(tx, blockID, func(b *blocks.Block) {
		shortened = sessionOf(b.Conversation())
		b.SwitchConversation(former)
		if !h.canRead(b, former.Agent) {
			b.LeaveConversation()
		}
	}); err != nil {
		return err
	}
	if err := DiscardSession(tx, blockID, shortened); err != nil {
		return err
	}
	return db.While("take up the dropped events", tx.Do(`DELETE FROM dropped_events WHERE block_id = ? AND divider_seq = ?`, blockID, divider))
}

// DiscardSession removes a block's mirror of a session. An empty id is none.
func DiscardSession(tx *db.Tx, blockID, sessionID string) error {
	if sessionID == "" {
		return nil
	}
	m := mirror{block: &blocks.Block{Record: blocks.Record{ID: blockID}}, sessionID: sessionID}
	return db.While("remove a mirror", filestore.RemoveFiles(tx, blockID, m.stateFile().Name))
}
