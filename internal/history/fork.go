package history

import (
	"context"
	"errors"
	"fmt"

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
	return h.staged(fork, func() error { return h.copyWhole(ctx, source, fork, create) })
}

// ForkAt is Fork with only the past up to the end of a turn, which may have been rewound since.
func (h *History) ForkAt(ctx context.Context, source, fork *blocks.Block, at Boundary, create func(*db.Tx) error) error {
	return h.staged(fork, func() error {
		from, err := h.prefixAt(ctx, source, at, at.Seq)
		if err != nil {
			return fmt.Errorf("find the turn in the agent's conversation: %w", err)
		}
		if err := h.deps.Files.CopyLog(ctx, source.ID, fork.ID, at.Seq); err != nil {
			return err
		}
		past, err := h.shorten(ctx, source, fork, from, at.Seq, uuid.NewString(), h.deps.DB.Write)
		if err != nil {
			return err
		}
		fork.SwitchConversation(past.conversation)
		fork.LastSeq = at.Seq
		return h.deps.DB.Write(func(tx *db.Tx) error {
			if err := inherit(tx, source.ID, fork, past); err != nil {
				return err
			}
			return create(tx)
		})
	})
}

// staged lets fill write the rows of a block that does not exist yet, and discards them if it fails.
func (h *History) staged(fork *blocks.Block, fill func() error) error {
	if err := h.deps.DB.Write(func(tx *db.Tx) error { return filestore.Stage(tx, fork.ID) }); err != nil {
		return err
	}
	err := fill()
	if err != nil {
		err = errors.Join(err, h.deps.DB.Write(func(tx *db.Tx) error { return filestore.DiscardStaged(tx, fork.ID) }))
	}
	return err
}

func (h *History) copyWhole(ctx context.Context, source, fork *blocks.Block, create func(*db.Tx) error) error {
	var from *mirror
	err := h.withMirror(ctx, source.ID, "", func(m *mirror) error {
		if err := m.updateIfReadable(ctx); err != nil {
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
		if to, err = from.forkInto(ctx, fork, uuid.NewString(), h.deps.DB.Write); err != nil {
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

// forkInto copies a mirror to a new session of some block. It returns nil if there is no conversation in it.
func (m *mirror) forkInto(ctx context.Context, fork *blocks.Block, sessionID string, commit committer) (*mirror, error) {
	if usable, err := m.usable(ctx); err != nil || !usable {
		return nil, err
	}
	to := &mirror{site: m.site, deps: m.deps, block: fork, sessionID: sessionID}
	to.state = state{Cwd: m.Cwd, BlockCwd: m.BlockCwd, Lacks: m.Lacks, Unplaced: true}
	var err error
	if to.Files, err = m.entriesFor(ctx, agent.SessionRef{ID: to.sessionID, Cwd: m.Cwd}); err != nil {
		return nil, err
	}
	if err := m.rekeyInto(ctx, to, commit); err != nil {
		return nil, err
	}
	now := mirror{deps: m.deps, block: m.block, sessionID: m.sessionID}
	if err := now.load(); err != nil || now.Generation == m.Generation {
		return to, err
	}
	return nil, fault.New(fault.Conflict, "block_changed", "the block was moved or deleted while it was being forked: try again")
}

// finishFork ends, in the fork's log, the requests and the turn that were open in its source.
func (h *History) finishFork(tx *db.Tx, source, fork *blocks.Block, to *mirror) error {
	var ending filestore.Batch
	for _, request := range source.Requests {
		ending.Add(event.Event{Type: event.TypeRequestResolved, RequestID: request.RequestID, Outcome: event.Expired})
	}
	if source.Private.Turn != nil {
		ending.Add(event.BareResult(event.CutShort(event.StatusCancelled, "This fork was made during the turn, which went on only in the original.")))
	}
	var err error
	if fork.LastSeq, err = h.deps.Files.AppendBatch(tx, fork.ID, &ending); err != nil {
		return err
	}
	return inherit(tx, source.ID, fork, &Shortened{mirror: to})
}

// inherit makes what has been copied a fork's own.
func inherit(tx *db.Tx, sourceID string, fork *blocks.Block, past *Shortened) error {
	if _, err := blocks.StateOf(tx, sourceID); err != nil {
		return err // it was deleted under the copy
	}
	if err := past.store(tx, fork.LastSeq); err != nil {
		return err
	}
	if err := copyDropped(tx, sourceID, fork.ID, fork.LastSeq); err != nil {
		return err
	}
	return filestore.Unstage(tx, fork.ID)
}
