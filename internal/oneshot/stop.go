package oneshot

import (
	"context"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/wake"
)

// Stop ends a run as cancelled, with no further attempt, and returns once its
// process tree is gone. It kills even if nothing can be stored.
func (m *Manager) Stop(ctx context.Context, id string) error {
	err := m.env.DB.Write(func(tx *db.Tx) error { return m.markStopped(tx, id) })
	gone := m.kill(id, stopped())
	if err != nil {
		return err
	}
	return wake.Await(ctx, gone)
}

// markStopped ends a run that is queued. One that is under way is left to its owner.
func (m *Manager) markStopped(tx *db.Tx, id string) error {
	r, err := loadRun(tx, id)
	if err != nil || r.Private.Finished {
		return err
	}
	if r.underWay() {
		return db.While("mark a run as stopped", tx.Do(`UPDATE runs SET stopped = true WHERE block_id = ?`, id))
	}
	return m.endUnstarted(tx, r, stopped())
}

// abandon settles a run whose owner was cancelled while it had no process.
// At a shutdown, a queued run stays queued, and one that was detached goes on.
func (m *Manager) abandon(tx *db.Tx, id string, result event.Result) error {
	r, err := loadRun(tx, id)
	switch {
	case err != nil || r.Private.Finished || r.Private.Process != "":
		return err
	case r.underWay():
		return m.settle(tx, id, turn.EndWith(result))
	case result.Status == event.StatusInterrupted:
		return nil
	default:
		return m.endUnstarted(tx, r, result)
	}
}
