// Package usage is the ledger of tokens and cost.
package usage

import (
	"maps"
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

// Record enters what one turn spent. It belongs inside the Update of b that
// ends the turn: it raises b's totals in place, and its ancestors' in the store.
func Record(tx *db.Tx, store *blocks.Store, b *blocks.Block, spend event.Spend) error {
	if len(spend) == 0 {
		return nil
	}
	for _, model := range slices.Sorted(maps.Keys(spend)) {
		u := spend[model]
		if err := tx.Do(`INSERT INTO ledger (time, block_id, block_name, agent, model, input_tokens, output_tokens,
			cache_read_tokens, cache_write_tokens, cost_usd, estimated, incomplete) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			db.Now().UnixMilli(), b.ID, b.Name, b.Agent, model, u.InputTokens, u.OutputTokens,
			u.CacheReadTokens, u.CacheWriteTokens, u.CostUSD, u.Estimated, u.Incomplete); err != nil {
			return err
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
