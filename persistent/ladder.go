package persistent

import (
	"context"
	"errors"
	"io/fs"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/turn"
)

// The ladder gets a conversation back after the CLI has rejected its id:
// restore the mirror, else continue from the transcript, else start fresh.
// The rung is stored in Private.Lost, so a Stop or a crash on the way loses
// nothing: the next message climbs on from there.

// plan is how the next process gets the block's past.
type plan struct {
	sessionID string
	preamble  string
	divider   event.Outcome // empty when nothing was lost
}

func (m *Manager) plan(ctx context.Context, b *blocks.Block) (plan, error) {
	if err := m.checkCwd(ctx, b); err != nil {
		return plan{}, err
	}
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
	if err != nil {
		return plan{}, err
	} else if len(inHand) > 0 {
		before = inHand[0].Seq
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

// checkCwd keeps a missing directory from being taken for a lost conversation.
func (m *Manager) checkCwd(ctx context.Context, b *blocks.Block) error {
	host, err := m.env.Hosts.Host(b.Worker)
	if err != nil {
		return err
	}
	dir, err := host.Stat(ctx, b.Cwd)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !dir.IsDir {
		return turn.MissingCwd(b)
	}
	return err
}

// announce stores the rung that a plan has reached. The first rung's divider
// waits until the CLI has accepted the restored file.
func (m *Manager) announce(tx *db.Tx, id string, p plan) error {
	if p.sessionID != "" && p.preamble != "" {
		notice := event.Notice("The agent's own session file lacks part of this conversation, so it is given a shortened record of that part.")
		if _, err := m.env.Files.Append(tx, id, notice); err != nil {
			return err
		}
	}
	if p.divider == "" {
		return nil
	}
	if err := m.env.Blocks.Edit(tx, id, func(b *blocks.Block) { b.Private.Lost = &blocks.Lost{SessionID: p.sessionID} }); err != nil {
		return err
	}
	if p.divider == event.DividerResumed {
		return nil
	}
	return m.divide(tx, id, p.divider)
}

func (m *Manager) divide(tx *db.Tx, id string, outcome event.Outcome) error {
	if outcome != event.DividerFresh {
		m.recovery.ClearResumeFailed(tx, id)
	}
	_, err := m.env.Files.Append(tx, id, event.Divider(outcome))
	return err
}

// hooks move a block along the ladder as its process starts, and is accepted or rejected.
func (m *Manager) hooks(id string, rejectedBefore bool) turn.Hooks {
	return turn.Hooks{
		Started: func(tx *db.Tx, pid int) error {
			m.recovery.MarkActivePID(tx, id, pid)
			return nil
		},
		Ready: func(tx *db.Tx) error {
			restored := false
			if err := m.env.Blocks.Edit(tx, id, func(b *blocks.Block) {
				restored = b.Private.Lost != nil && b.Private.Lost.SessionID != ""
				b.Private.Lost = nil
				if b.HasReason(event.ReasonReconnecting) {
					b.Reason = nil
				}
			}); err != nil || !restored {
				return err
			}
			return m.divide(tx, id, event.DividerResumed)
		},
		Rejected: func(tx *db.Tx) error {
			err := m.env.Blocks.Edit(tx, id, func(b *blocks.Block) {
				next := &blocks.Lost{SessionID: b.SessionID()}
				if rejectedBefore || b.Private.Lost != nil {
					next.SessionID = "" // restoring it has failed
				}
				b.Private.Lost = next
				b.Reason = &event.Reason{Code: event.ReasonReconnecting, Message: "The agent could not find this conversation. Belay is getting it back."}
			})
			m.recovery.MarkResumeFailed(tx, id)
			return err
		},
	}
}
