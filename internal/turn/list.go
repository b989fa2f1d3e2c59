package turn

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/history"
)

// Query asks for some of a block's turns.
type Query struct {
	blocks.Page
	FromSeq int64 `query:"from_seq" minimum:"1" doc:"Leave out the turns that ended before this event."`
	ToSeq   int64 `query:"to_seq" minimum:"1" doc:"Leave out the turns that began after this event."`
}

// List returns a page of a block's turns, oldest first, and the cursor of the next.
func (e *Env) List(ctx context.Context, blockID string, q Query) ([]Turn, *string, error) {
	cursor, err := q.Position(0)
	if err != nil {
		return nil, nil, err
	}
	b, err := blocks.Get(e.DB.Read, blockID)
	if err != nil {
		return nil, nil, err
	}
	if err := e.Index(ctx, b); err != nil {
		return nil, nil, err
	}
	var ended int64
	if err := e.DB.Read.Get(&ended, `SELECT count(*) FROM turns WHERE block_id = ?1 AND first_seq < ?2 AND last_seq < ?2`, b.ID, q.FromSeq); err != nil {
		return nil, nil, fmt.Errorf("count the turns of block %s: %w", b.ID, err)
	}
	turns, err := e.turnsAfter(b, max(cursor, ended), cmp.Or(q.ToSeq, b.LastSeq), q.Limit+1)
	if err != nil {
		return nil, nil, err
	}
	turns, next := blocks.Paginate(q.Page, turns, func(t Turn) int64 { return t.N })
	return turns, next, nil
}

// turnsAfter returns up to limit of the turns that begin by the event upTo, leaving out the first skip of them. Before it, call Index.
func (e *Env) turnsAfter(b *blocks.Block, skip, upTo int64, limit int) ([]Turn, error) {
	dropped, err := history.DroppedBy(e.DB.Read, b.ID, b.LastSeq)
	if err != nil {
		return nil, err
	}
	// A turn that began after the block was read may follow an imported one that has no row yet.
	var rows []row
	if err := e.DB.Read.Select(&rows, `SELECT id, first_seq, last_seq, status, message_ids, model, started_at, ended_at, usage
		FROM turns WHERE block_id = ? AND first_seq <= ? ORDER BY first_seq LIMIT ? OFFSET ?`, b.ID, min(upTo, b.LastSeq), limit, skip); err != nil {
		return nil, fmt.Errorf("list the turns of block %s: %w", b.ID, err)
	}
	turns := make([]Turn, len(rows))
	for i, stored := range rows {
		turns[i] = stored.decode(e.DB.Read)
		turns[i].N = skip + int64(i) + 1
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
