package oneshot

import (
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

// observe reacts to what a pump or a client does to a run's block, in the same transaction.
func (m *Manager) observe(tx *db.Tx, before, after *blocks.Block) error {
	switch {
	case before == nil || before.Kind != blocks.Run:
		return nil
	case after == nil:
		return m.forget(tx, before)
	}
	m.enforceCap(tx, after)
	spent := after.Usage.Own != before.Usage.Own
	limited := after.HasReason(event.ReasonRateLimited) && after.Reason != before.Reason
	if after.BatchID == nil || !spent && !limited {
		return nil
	}
	return m.updateBatch(tx, *after.BatchID, func(b *Batch) {
		b.Usage = b.Usage.Plus(increase(before.Usage.Own, after.Usage.Own))
		if limited { // while the CLI waits it out, no other item should walk into it
			b.pauseUntil(*after.Reason, db.Now().Add(time.Second))
		}
	})
}

// enforceCap kills an attempt once what it is seen to have spent reaches the run's cap.
func (m *Manager) enforceCap(tx *db.Tx, b *blocks.Block) {
	if b.MaxCostUSD == nil || b.Private.Turn == nil || len(b.Private.Turn.Spent) == 0 {
		return
	}
	a, err := m.env.Agents.Get(b.Agent)
	if err == nil && reached(b.MaxCostUSD, b.Usage.Own.Plus(a.Price(b.Private.Turn.Spent).Total())) {
		tx.OnCommit(func() { m.kill(b.ID, overBudget(b)) })
	}
}

func increase(from, to event.Usage) event.Usage {
	to.InputTokens -= from.InputTokens
	to.OutputTokens -= from.OutputTokens
	to.CacheReadTokens -= from.CacheReadTokens
	to.CacheWriteTokens -= from.CacheWriteTokens
	if to.CostUSD != nil {
		to.CostUSD = event.Dollars(to.Cost() - from.Cost())
	}
	return to
}

// forget follows the deletion of a run's block. Its item keeps its status, and loses its answer.
func (m *Manager) forget(tx *db.Tx, b *blocks.Block) error {
	var items []int
	if err := tx.Select(&items, `DELETE FROM runs WHERE block_id = ? RETURNING coalesce(item, 0)`, b.ID); err != nil {
		return err
	}
	if len(items) == 0 || b.BatchID == nil {
		return nil
	}
	if err := tx.Do(`UPDATE batch_items SET block_id = NULL WHERE batch_id = ? AND item = ?`, *b.BatchID, items[0]); err != nil || b.Private.Finished {
		return err
	}
	return m.moveItem(tx, *b.BatchID, items[0], string(event.StatusCancelled), 0)
}
