package oneshot

import (
	"context"
	"errors"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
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
		return err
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
			if err := m.env.DB.Write(func(tx *db.Tx) error { return m.settle(tx, b.ID, turn.EndWith(interrupted())) }); err != nil {
				return err
			}
		}
		if b.BatchID == nil {
			lease := m.leaseIfDue(b)
			m.own(b.ID, func(ctx context.Context) { m.drive(ctx, b.ID, lease) })
		}
	}
	return m.recoverBatches()
}

// leaseIfDue keeps the runs that only waited for a slot in the order in which they came.
func (m *Manager) leaseIfDue(b *blocks.Block) *sched.Lease {
	if b.State != blocks.Queued || b.HasReason(event.ReasonRetrying) {
		return nil
	}
	return m.request(b)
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
	lease := m.request(b)
	m.own(b.ID, func(ctx context.Context) {
		if r, ok := m.load(b.ID); ok && (r.stopped || pump.Ending()) {
			pump.Kill(stopped()) // the last server's kill may not have reached it
		}
		m.follow(ctx, b.ID, pump)
		lease.Release()
		if b.BatchID == nil {
			m.drive(ctx, b.ID, nil)
		}
	})
	return true
}

func (m *Manager) recoverBatches() error {
	var live, remains []string
	if err := errors.Join(
		m.env.DB.Read.Select(&live, `SELECT id FROM batches WHERE visible AND state != 'done' ORDER BY n`),
		m.env.DB.Read.Select(&remains, `SELECT id FROM batches WHERE NOT visible`),
	); err != nil {
		return err
	}
	for _, id := range live {
		b, err := m.Batch(id)
		if err != nil {
			return err
		}
		if b.cancelling() {
			m.cancelItems(b) // before serving, or it could undo a retry
		}
		m.wakeBatch(id)
	}
	m.running.Go(func() {
		for _, id := range remains {
			m.insist(id, func() error { return m.purge(id) })
		}
	})
	return nil
}
