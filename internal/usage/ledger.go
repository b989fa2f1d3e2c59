// Package usage is the ledger of tokens and cost.
package usage

import (
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

// Record enters what one turn spent. It belongs inside the Update of b that
// ends the turn: it raises b's totals in place, and its ancestors' in the store.
// turnID is 0 for a turn that has no row yet.
func Record(tx *db.Tx, store *blocks.Store, b *blocks.Block, turnID int64, spend event.Spend) error {
	if len(spend) == 0 {
		return nil
	}
	for _, model := range slices.Sorted(maps.Keys(spend)) {
		u := spend[model]
		if err := tx.Do(`INSERT INTO ledger (time, block_id, block_name, agent, model, input_tokens, output_tokens,
			cache_read_tokens, cache_write_tokens, cost_usd, estimated, incomplete) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			db.Now().UnixMilli(), b.ID, b.Name, b.Agent, model, u.InputTokens, u.OutputTokens,
			u.CacheReadTokens, u.CacheWriteTokens, u.CostUSD, u.Estimated, u.Incomplete); err != nil {
			return fmt.Errorf("enter usage in the ledger: %w", err)
		}
		if err := tx.Do(`INSERT INTO ledger_turns (turn, entry) SELECT ?1, last_insert_rowid() WHERE ?1 != 0`, turnID); err != nil {
			return fmt.Errorf("name the turn of a ledger row: %w", err)
		}
	}

	total := spend.Total()
	b.Usage.Own = b.Usage.Own.Plus(total)
	b.Usage.Subtree = b.Usage.Subtree.Plus(total)
	for above := b.ParentID; above != nil; {
		if err := store.Edit(tx, *above, func(ancestor *blocks.Block) {
			ancestor.Usage.Subtree = ancestor.Usage.Subtree.Plus(total)
			above = ancestor.ParentID
		}); err != nil {
			return err
		}
	}
	return nil
}
