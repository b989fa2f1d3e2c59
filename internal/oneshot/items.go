package oneshot

import (
	"context"
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/sched"
)

// Item is one of a batch's runs, about to have an attempt.
type Item struct {
	Position int
	Spec     runspec.Spec
	// Draft is where it is to run. A later attempt that stays where the last one was has only the stored block in it.
	Draft *placement.Draft
	// IsFirst says that its block is not stored yet.
	IsFirst bool
}

// StartItem begins an attempt in the slot of lease, which is the run's to release once tx has committed.
// The batch has done any waiting for it.
func (m *Manager) StartItem(tx *db.Tx, item Item, lease *sched.Lease) error {
	id := item.Draft.ID
	var err error
	if item.IsFirst {
		err = m.create(tx, item.Draft, item.Spec, &item.Position, Receipt{})
	} else {
		err = m.reopen(tx, item)
	}
	if err != nil {
		return err
	}
	tx.OnCommit(func() { m.own(id, func(ctx context.Context) { m.attemptIn(ctx, id, lease) }) })
	return m.begin(tx, id)
}

// reopen sees that an item which has run before has its prompt queued.
func (m *Manager) reopen(tx *db.Tx, item Item) error {
	wasDone := false
	b, err := m.env.Blocks.Update(tx, item.Draft.ID, func(b *blocks.Block) error {
		wasDone = b.Private.Finished
		b.ReopenRun()
		return nil
	})
	if err != nil {
		return err
	}
	// A further attempt need not wait for the worker of the last, and leaves the working tree that the last had.
	if b.Worker != item.Draft.Worker || b.Cwd != item.Draft.Cwd {
		if err := m.placer.Move(tx, item.Draft); err != nil {
			return err
		}
	}
	if err := tx.Do(`UPDATE runs SET options = ? WHERE block_id = ?`, optionsOf(item.Spec, item.Draft), b.ID); err != nil {
		return fmt.Errorf("store the options of run %s: %w", b.ID, err)
	}
	if !wasDone {
		return nil
	}
	if err := tx.Do(`UPDATE runs SET attempts = 0, stopped = false WHERE block_id = ?`, b.ID); err != nil {
		return fmt.Errorf("reopen run %s: %w", b.ID, err)
	}
	return m.post(tx, b, item.Spec.Prompt)
}

// StopItem is Stop inside a transaction. It reports whether the run had already finished.
// If not, killed is called after the commit, with a channel that closes once its processes are gone.
func (m *Manager) StopItem(tx *db.Tx, id string, killed func(gone <-chan struct{})) (hadFinished bool, err error) {
	state, err := blocks.StateOf(tx, id)
	if err != nil || state == blocks.Done {
		return true, err
	}
	tx.OnCommit(func() { killed(m.kill(id, stopped())) })
	return false, m.markStopped(tx, id)
}
