package history

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
)

// Fork stores a new block with the past of another. On the same driver it gets
// its own copy of the CLI's session; otherwise its first process is given the
// continuation record. Nothing of it is visible until all of it is there:
// create stores the block, in the last transaction.
func (h *History) Fork(ctx context.Context, source, fork *blocks.Block, create func(*db.Tx) error) error {
	if err := h.deps.DB.Write(func(tx *db.Tx) error { return filestore.Stage(tx, fork.ID) }); err != nil {
		return err
	}
	err := h.fill(ctx, source, fork, create)
	if err != nil {
		err = errors.Join(err, h.deps.DB.Write(func(tx *db.Tx) error { return filestore.DiscardStaged(tx, fork.ID) }))
	}
	return err
}

func (h *History) fill(ctx context.Context, source, fork *blocks.Block, create func(*db.Tx) error) error {
	var from *mirror
	err := h.withMirror(ctx, source.ID, "", func(m *mirror) error {
		if err := m.update(ctx, beforeResume); err != nil && !isFileFault(ctx, err) {
			return err
		}
		from = m
		return m.measure()
	})
	if err != nil {
		return err
	}
	if source, err = blocks.Get(h.deps.DB.Read, source.ID); err != nil {
		return err
	}
	// The source is free again from here on: what is read of it no longer changes.
	if err := h.deps.Files.CopyLog(ctx, source.ID, fork.ID, source.LastSeq); err != nil {
		return err
	}
	var to *mirror
	if from != nil && h.sameDriver(source, fork) {
		if to, err = from.forkInto(ctx, fork); err != nil {
			return err
		}
	}
	if to != nil {
		fork.CopyConversation(source, to.sessionID)
	} else if record, err := h.Continuation(ctx, source, source.LastSeq+1); err != nil {
		return err
	} else if record != "" {
		fork.LoseConversation("")
	}
	fork.LastAction = source.LastAction
	return h.deps.DB.Write(func(tx *db.Tx) error {
		if err := h.finishFork(tx, source, fork, to); err != nil {
			return err
		}
		return create(tx)
	})
}

// measure fixes how much of each copy is read from now on, whatever is added to it meanwhile.
func (m *mirror) measure() (err error) {
	for _, c := range m.Files {
		if c.limit, err = m.copyOf(c).Size(m.deps.DB.Read); err != nil {
			return err
		}
	}
	return nil
}

// forkInto copies a mirror to a new session of another block. It returns nil if there is no conversation in it.
func (m *mirror) forkInto(ctx context.Context, fork *blocks.Block) (*mirror, error) {
	if usable, err := m.usable(ctx); err != nil || !usable {
		return nil, err
	}
	to := &mirror{site: m.site, deps: m.deps, block: fork, sessionID: uuid.NewString()}
	to.state = state{Cwd: m.Cwd, BlockCwd: m.BlockCwd, Lacks: m.Lacks, Unplaced: true}
	var err error
	if to.Files, err = m.entriesFor(ctx, agent.SessionRef{ID: to.sessionID, Cwd: m.Cwd}); err != nil {
		return nil, err
	}
	if err := m.rekeyInto(ctx, to, m.deps.DB.Write); err != nil {
		return nil, err
	}
	now := mirror{deps: m.deps, block: m.block, sessionID: m.sessionID}
	if err := now.load(); err != nil || now.Generation == m.Generation {
		return to, err
	}
	return nil, fault.New(fault.Conflict, "block_changed", "the block was moved or deleted while it was being forked: try again")
}

func (h *History) finishFork(tx *db.Tx, source, fork *blocks.Block, to *mirror) error {
	if _, err := blocks.Get(tx, source.ID); err != nil {
		return err // it was deleted under the copy
	}
	var ending filestore.Batch
	for _, request := range source.Requests {
		ending.Add(event.Event{Type: event.TypeRequestResolved, RequestID: request.RequestID, Outcome: event.Expired})
	}
	if source.Private.Turn != nil {
		cut := event.CutShort(event.StatusCancelled, "This fork was made during the turn, which went on only in the original.")
		ending.Add(event.Event{Type: event.TypeResult, Status: cut.Status, Error: cut.Error, MessageIDs: []string{}, Usage: &event.Usage{}})
	}
	var err error
	if fork.LastSeq, err = h.deps.Files.AppendBatch(tx, fork.ID, &ending); err != nil {
		return err
	}
	if to != nil {
		to.Covered, to.Audited.Seq = fork.LastSeq, fork.LastSeq
		if err := to.storeState(tx); err != nil {
			return err
		}
	}
	return filestore.Unstage(tx, fork.ID)
}
