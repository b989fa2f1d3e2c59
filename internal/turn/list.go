package turn

import (
	"context"
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/history"
)

// List returns a page of a block's turns, oldest first, and the cursor of the next.
func (e *Env) List(ctx context.Context, blockID string, page blocks.Page) ([]Turn, *string, error) {
	before, err := page.Position(0)
	if err != nil {
		return nil, nil, err
	}
	before = max(before, 0)
	b, err := blocks.Get(e.DB.Read, blockID)
	if err != nil {
		return nil, nil, err
	}
	turns, err := e.turnsAfter(ctx, b, before, page.Limit+1)
	if err != nil {
		return nil, nil, err
	}
	turns, next := blocks.Paginate(page, turns, func(t Turn) int64 { return t.N })
	return turns, next, nil
}

// turnsAfter returns up to limit of the turns that follow the first few.
func (e *Env) turnsAfter(ctx context.Context, b *blocks.Block, before int64, limit int) ([]Turn, error) {
	if err := e.Index(ctx, b); err != nil {
		return nil, err
	}
	dropped, err := history.DroppedBy(e.DB.Read, b.ID, b.LastSeq)
	if err != nil {
		return nil, err
	}
	// A turn that began after the block was read may follow an imported one that has no row yet.
	var rows []row
	if err := e.DB.Read.Select(&rows, `SELECT id, first_seq, last_seq, status, message_ids, model, started_at, ended_at, usage
		FROM turns WHERE block_id = ? AND first_seq <= ? ORDER BY first_seq LIMIT ? OFFSET ?`, b.ID, b.LastSeq, limit, before); err != nil {
		return nil, fmt.Errorf("list the turns of block %s: %w", b.ID, err)
	}
	turns := make([]Turn, len(rows))
	for i, stored := range rows {
		turns[i] = stored.decode(e.DB.Read)
		turns[i].N = before + int64(i) + 1
		turns[i].Rewound = dropped.Has(stored.FirstSeq)
		if stored.Status == statusRunning {
			if err := e.describeRunning(b, &turns[i]); err != nil {
				return nil, err
			}
		}
	}
	return turns, nil
}

func (e *Env) describeRunning(b *blocks.Block, t *Turn) error {
	running, err := blocks.RunningMessages(e.DB.Read, b.ID)
	t.LastSeq, t.MessageIDs = b.LastSeq, []string{}
	for _, m := range running {
		t.MessageIDs = append(t.MessageIDs, m.ID)
	}
	return err
}
