package oneshot

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/limits"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/sched"
	"github.com/belay/belay/internal/turn"
)

// Recover takes over the processes that outlived the last server, interrupts
// the attempts whose processes did not, and carries on with what was queued.
// It runs before serving.
func (m *Manager) Recover(ctx context.Context) error {
	unsettled, err := blocks.Unsettled(m.env.DB.Read, blocks.Run)
	if err != nil {
		return fmt.Errorf("find the runs to recover: %w", err)
	}
	// Survivors go first, since they already use their slots.
	var others []*blocks.Block
	for _, b := range unsettled {
		if !m.attach(ctx, b) {
			others = append(others, b)
		}
	}
	for _, b := range others {
		if b.State != blocks.Queued {
			err := m.env.DB.Write(func(tx *db.Tx) error { return m.interrupt(tx, b.ID) })
			if db.IsMachinesFault(err) {
				return fmt.Errorf("recover run %s: %w", b.ID, err)
			} else if err != nil {
				m.env.Log.Error().Err(err).Str("block", b.ID).Msg("a run could not be recovered, and is left as it is")
				continue
			}
		}
		inLine, err := limits.IsWaiting(m.env.DB.Read, b.ID)
		if err != nil {
			return fmt.Errorf("recover run %s: %w", b.ID, err)
		}
		if b.State != blocks.Queued {
			m.own(b.ID, func(ctx context.Context) { m.carryOn(ctx, b) })
		} else if b.BatchID == nil && !inLine {
			lease := m.leaseIfDue(b)
			m.own(b.ID, func(ctx context.Context) { m.drive(ctx, b.ID, lease) })
		}
	}
	return nil
}

// carryOn ends an attempt of the last server's, and takes a run outside a batch through any others.
func (m *Manager) carryOn(ctx context.Context, b *blocks.Block) {
	m.assess(ctx, b.ID)
	if b.BatchID == nil {
		m.drive(ctx, b.ID, nil)
	}
}

// leaseIfDue keeps the runs that only waited for a slot in the order in which they came.
func (m *Manager) leaseIfDue(b *blocks.Block) *sched.Lease {
	if b.HasReason(event.ReasonRetrying) {
		return nil
	}
	return m.RequestSlot(b)
}

func (m *Manager) attach(ctx context.Context, b *blocks.Block) bool {
	if b.Private.Process == "" {
		return false
	}
	pump, err := m.env.Attach(ctx, b, turn.Hooks{})
	if err != nil {
		if !errors.Is(err, proc.ErrGone) {
			m.env.Log.Error().Err(err).Str("block", b.ID).Msg("an agent could not be attached again")
		}
		return false
	}
	lease := m.RequestSlot(b)
	m.own(b.ID, func(ctx context.Context) {
		if r, ok := m.load(b.ID); ok && (r.stopped || r.IsJudge() || pump.Ending()) {
			pump.Kill(stopped()) // the last server's kill may not have reached it, and nothing waits for a judge any more
		}
		m.follow(ctx, b.ID, pump)
		lease.Release()
		if b.BatchID == nil {
			m.drive(ctx, b.ID, nil)
		}
	})
	return true
}
