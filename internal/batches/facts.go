package batches

import (
	"time"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
)

// OnTurnEnded adds what an item's attempt spent to its batch.
func (m *Manager) OnTurnEnded(tx *db.Tx, f fact.TurnEnded) error {
	if f.BatchID == "" || f.Usage == (event.Usage{}) {
		return nil
	}
	return m.updateBatch(tx, f.BatchID, func(b *Batch) { b.Usage = b.Usage.Plus(f.Usage) })
}

// OnDelayed pauses a batch while one item's CLI waits out a rate limit, so that no other walks into it.
func (m *Manager) OnDelayed(tx *db.Tx, f fact.Delayed) error {
	if f.BatchID == "" || f.Reason.Code != event.ReasonRateLimited {
		return nil
	}
	return m.updateBatch(tx, f.BatchID, func(b *Batch) { b.pauseUntil(f.Reason, db.Now().Add(time.Second)) })
}

// OnRunRequeued queues an item again, and pauses its batch if the others would fail as it did.
func (m *Manager) OnRunRequeued(tx *db.Tx, f fact.RunRequeued) error {
	if f.BatchID == "" {
		return nil
	}
	if f.Obstacle != nil {
		if err := m.updateBatch(tx, f.BatchID, func(b *Batch) { b.pauseFor(*f.Obstacle) }); err != nil {
			return err
		}
	}
	var notBefore int64
	if f.NotBefore != nil {
		notBefore = f.NotBefore.UnixMilli()
	}
	return m.moveItem(tx, f.BatchID, f.Item, itemQueued, notBefore)
}

// OnRunFinished gives an item its run's status.
func (m *Manager) OnRunFinished(tx *db.Tx, f fact.RunFinished) error {
	if f.BatchID == "" {
		return nil
	}
	return m.moveItem(tx, f.BatchID, f.Item, string(f.Status), 0)
}

// OnRunDeleted leaves an item that had finished its status, without its answer. Any other is cancelled.
func (m *Manager) OnRunDeleted(tx *db.Tx, f fact.RunDeleted) error {
	if f.BatchID == "" {
		return nil
	}
	if err := setBlock(tx, f.BatchID, f.Item, nil); err != nil || f.Finished {
		return err
	}
	return m.moveItem(tx, f.BatchID, f.Item, string(event.StatusCancelled), 0)
}
