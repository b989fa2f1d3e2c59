package persistent

import (
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/turn"
)

// This is what follows when a CLI refuses to resume a conversation.
//
//  1. Its driver sees the refusal, such as "No conversation found" on Claude Code's
//     stderr, and calls Sink.RejectResume. The pump kills the process, hides what
//     it says, and runs the Rejected hook below.
//  2. That sets session:resume_failed, and notes the conversation as lost.
//  3. The owner keeps the turn open and starts another process, for which planStart climbs
//     a ladder: restore the mirror, else continue from a record of the transcript, else start fresh.
//  4. Once the model has its past again, the Ready hook or storePlan clears the flag.
//
// The rung is stored in Private.Lost, so a stop or a crash on the way loses
// nothing: the next message climbs on from there.

// plan is how the next process gets the block's past.
type plan struct {
	sessionID string
	preamble  string
	divider   event.Outcome // empty when nothing was lost
}

func (m *Manager) planStart(ctx context.Context, b *blocks.Block, refused *refusal) (plan, error) {
	lost := b.Private.Lost
	if lost == nil {
		return m.planResume(ctx, b)
	}
	if lost.SessionID != "" {
		r, err := m.config.History.Restore(ctx, b, lost.SessionID)
		if err != nil || r.Restored {
			return plan{sessionID: lost.SessionID, preamble: r.Missing, divider: event.DividerResumed}, err
		}
	}

	before := b.LastSeq + 1
	inHand, err := blocks.RunningMessages(m.env.DB.Read, b.ID)
	switch {
	case err != nil:
		return plan{}, err
	case len(inHand) > 0:
		before = inHand[0].Seq
	case refused != nil:
		before = refused.seq
	}
	record, err := m.config.History.Continuation(ctx, b, before)
	if record == "" {
		return plan{divider: event.DividerFresh}, err
	}
	return plan{preamble: record, divider: event.DividerContinued}, err
}

func (m *Manager) planResume(ctx context.Context, b *blocks.Block) (plan, error) {
	if b.SessionID() == "" {
		return plan{}, nil
	}
	r, err := m.config.History.Reconcile(ctx, b)
	p := plan{sessionID: b.SessionID(), preamble: r.Missing}
	if r.Restored {
		p.divider = event.DividerResumed
	}
	return p, err
}

// storePlan stores the rung that a plan has reached. The first rung's divider
// waits until the CLI has accepted the restored file.
func (m *Manager) storePlan(tx *db.Tx, id string, p plan) error {
	if p.sessionID != "" && p.preamble != "" {
		notice := event.Notice("The agent's own session file lacks part of this conversation, so it is given a shortened record of that part.")
		if _, err := m.env.Files.Append(tx, id, notice); err != nil {
			return err
		}
	}
	if p.divider == "" {
		return nil
	}
	if err := m.env.Blocks.Edit(tx, id, func(b *blocks.Block) { b.LoseConversation(p.sessionID) }); err != nil {
		return err
	}
	if p.divider == event.DividerResumed {
		return nil
	}
	return m.addDivider(tx, id, p.divider)
}

func (m *Manager) addDivider(tx *db.Tx, id string, outcome event.Outcome) error {
	if outcome != event.DividerFresh {
		m.recovery.ClearResumeFailed(tx, id)
	}
	_, err := m.env.Files.Append(tx, id, event.Divider(outcome))
	return err
}

// hooks move a block along the ladder as its process starts, and is accepted or rejected.
func (m *Manager) hooks(id string, rejectedBefore bool) turn.Hooks {
	return turn.Hooks{
		BeforeResult: func() { m.snapshotAfter(id) },
		Started: func(tx *db.Tx, pid int) error {
			m.recovery.MarkActivePID(tx, id, pid)
			return nil
		},
		Ready: func(tx *db.Tx) error {
			restored := false
			if err := m.env.Blocks.Edit(tx, id, func(b *blocks.Block) {
				restored = b.Private.Lost != nil && b.Private.Lost.SessionID != ""
				b.RegainConversation()
			}); err != nil || !restored {
				return err
			}
			return m.addDivider(tx, id, event.DividerResumed)
		},
		Rejected: func(tx *db.Tx) error {
			err := m.env.Blocks.Edit(tx, id, func(b *blocks.Block) {
				toRestore := b.SessionID()
				if rejectedBefore || b.Private.Lost != nil {
					toRestore = "" // restoring it has failed
				}
				b.RejectConversation(toRestore)
			})
			m.recovery.MarkResumeFailed(tx, id)
			return err
		},
	}
}
