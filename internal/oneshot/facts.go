package oneshot

import (
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/usage"
)

// OnSpendSeen kills an attempt once what it is seen to have spent reaches the run's cap.
func (m *Manager) OnSpendSeen(tx *db.Tx, f fact.SpendSeen) error {
	b, err := blocks.Get(tx, f.BlockID)
	if err != nil || b.Kind != blocks.Run || !b.InTurn() {
		return err
	}
	spent := b.Private.Turn.Spent
	if a, err := m.env.Agents.Get(b.Agent); err == nil {
		spent = a.Price(spent)
	}
	if usage.Reached(b.MaxCostUSD, b.Usage.Own.Plus(spent.Total())) {
		tx.OnCommit(func() { m.kill(b.ID, usage.OverBudget(b)) })
	}
	return nil
}

// OnDeleted forgets a run, and kills any attempt that has begun since it was stopped.
func (m *Manager) OnDeleted(tx *db.Tx, f fact.Deleted) error {
	var items []int
	if err := tx.Select(&items, `DELETE FROM runs WHERE block_id = ? RETURNING coalesce(item, 0)`, f.BlockID); err != nil {
		return fmt.Errorf("forget run %s: %w", f.BlockID, err)
	}
	if len(items) == 0 {
		return nil
	}
	tx.OnCommit(func() { m.kill(f.BlockID, stopped()) })
	if err := m.deleteJudges(tx, f.BlockID); err != nil {
		return err
	}
	state, err := blocks.StateOf(tx, f.BlockID)
	if err != nil {
		return err
	}
	return m.env.Blocks.Facts().Publish(tx, fact.RunDeleted{Block: f.Block, Item: items[0], Finished: state == blocks.Done})
}
