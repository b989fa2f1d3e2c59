package batches

import (
	"time"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
)

// factsSince returns the facts of a change to a batch.
func (b *Batch) factsSince(was *Batch) []fact.Fact {
	switch {
	case b.State == BatchDone && was.State != BatchDone:
		return []fact.Fact{fact.BatchFinished{Batch: b.ref(), Cancelled: was.cancelling()}}
	case b.State != BatchPaused || b.Reason.Code == reasonPaused || b.cancelling():
		return nil
	case was.State != BatchPaused || was.Reason.Code != b.Reason.Code || was.Reason.Until != b.Reason.Until:
		return []fact.Fact{fact.BatchPaused{Batch: b.ref(), Reason: *b.Reason}}
	default:
		return nil
	}
}

func (b *Batch) ref() fact.Batch {
	counts := map[string]int{}
	for _, status := range []event.Status{
		itemQueued, itemRunning, event.StatusOK, event.StatusError, event.StatusTimeout, event.StatusCancelled, event.StatusInterrupted,
	} {
		counts[string(status)] = *b.Counts.of(string(status))
	}
	return fact.Batch{BatchID: b.ID, Name: b.Name, Counts: counts}
}

// OnTurnEnded adds what an item's attempt spent to its batch.
func (m *Manager) OnTurnEnded(tx *db.Tx, f fact.TurnEnded) error {
	return m.addUsage(tx, f.BatchID, f.Usage)
}

// OnJudged adds what an item's judge spent to its batch.
func (m *Manager) OnJudged(tx *db.Tx, f fact.Judged) error {
	return m.addUsage(tx, f.BatchID, f.Usage)
}

func (m *Manager) addUsage(tx *db.Tx, batchID string, spent event.Usage) error {
	if batchID == "" || spent == (event.Usage{}) {
		return nil
	}
	return m.updateBatch(tx, batchID, func(b *Batch) { b.Usage = b.Usage.Plus(spent) })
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
	if f.Obstacle != nil && f.Obstacle.Code == event.CodeRateLimited {
		if err := m.awaitLimit(tx, f.BatchID, f.BlockID); err != nil {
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
	if err := recordTrial(tx, f.BatchID, f.Item, f.BlockID); err != nil {
		return err
	}
	if err := m.moveItem(tx, f.BatchID, f.Item, string(f.Status), 0); err != nil || f.Status != event.StatusOK || !f.Denied {
		return err
	}
	return m.updateBatch(tx, f.BatchID, func(b *Batch) { b.Denied++ })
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
