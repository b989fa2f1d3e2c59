package turnfiles

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/turn"
)

// Work is what a session has done to its working tree from some turn on, less what has been rewound.
// It includes the work there of the subagents that it has started since.
type Work struct {
	// Store is the name of the store that has Changes, which are oldest first. It is empty if there are none.
	Store   string
	Changes []snapshot.ID

	rows    []row
	authors []string
}

// Since returns a block's work from a turn on, or an error that says which turn's is not known.
func (r *Recorder) Since(ctx context.Context, b *blocks.Block, first turn.Turn) (Work, error) {
	rows, err := r.rowsFrom(ctx, b, first.FirstSeq, func(i int) string { return fmt.Sprint("turn ", first.N+int64(i)) })
	if err != nil {
		return Work{}, err
	}
	w := Work{authors: []string{b.ID}}
	if w.Store, err = r.currentStore(ctx, b.ID); err != nil {
		return Work{}, err
	}
	if slices.ContainsFunc(rows, func(t row) bool { return t.Store != w.Store }) {
		return Work{}, fault.New(fault.Conflict, "block_moved", "some of those turns changed files in another directory than the session is in now")
	}

	subtree, err := blocks.Subtree(r.config.DB.Read, b.ID)
	if err != nil {
		return Work{}, err
	}
	for _, below := range subtree {
		if below.ID == b.ID || below.CreatedAt.Before(first.StartedAt) {
			continue
		}
		if store, err := r.currentStore(ctx, below.ID); err != nil {
			return Work{}, err
		} else if store != w.Store {
			continue
		}
		theirs, err := r.rowsFrom(ctx, below, 0, func(i int) string { return fmt.Sprintf("turn %d of the subagent %s", i+1, below.Name) })
		if err != nil {
			return Work{}, err
		}
		rows, w.authors = append(rows, theirs...), append(w.authors, below.ID)
	}

	w.rows = slices.DeleteFunc(rows, func(t row) bool { return t.Store != w.Store })
	slices.SortStableFunc(w.rows, func(a, b row) int { return cmp.Compare(a.BeganAt, b.BeganAt) })
	for _, t := range w.rows {
		w.Changes = append(w.Changes, t.Change)
	}
	return w, nil
}

func (r *Recorder) currentStore(ctx context.Context, blockID string) (name string, err error) {
	w, err := r.config.Placer.Workspace(ctx, blockID)
	if err != nil || w == nil {
		return "", err
	}
	err = r.config.DB.Read.Get(&name, `SELECT coalesce(max(name), '') FROM snapshot_stores WHERE workspace_id = ?`, w.ID)
	return name, db.While("find a store of snapshots", err)
}

// rowsFrom returns the rows of a block's turns, from an event on, that changed files and have not been rewound.
func (r *Recorder) rowsFrom(ctx context.Context, b *blocks.Block, firstSeq int64, name func(i int) string) (rows []row, err error) {
	if err := r.Settle(ctx, b.ID); err != nil {
		return nil, err
	}
	var ids []int64
	if err := r.config.DB.Read.Select(&ids, `SELECT id FROM turns WHERE block_id = ? AND first_seq >= ? ORDER BY first_seq`, b.ID, firstSeq); err != nil {
		return nil, fmt.Errorf("list the turns of block %s: %w", b.ID, err)
	}
	for i, id := range ids {
		t, err := rowOf(r.config.DB.Read, b, id)
		if err != nil {
			return nil, err
		}
		if t.RewoundBy != 0 {
			continue
		}
		if err := t.unusable(name(i)); err != nil {
			return nil, err
		}
		if t.Files > 0 {
			rows = append(rows, t)
		}
	}
	return rows, nil
}

// MarkRewound records that a rewind has undone some work.
func (w Work) MarkRewound(tx *db.Tx, rewindID int64) error {
	for _, t := range w.rows {
		if err := tx.Do(`UPDATE turn_files SET rewound_by = ? WHERE turn = ?`, rewindID, t.Turn); err != nil {
			return fmt.Errorf("mark a turn's files as rewound: %w", err)
		}
	}
	return nil
}

// UnmarkRewound records that a rewind has been undone.
func UnmarkRewound(tx *db.Tx, rewindID int64) error {
	return db.While("mark turns' files as no longer rewound", tx.Do(`UPDATE turn_files SET rewound_by = 0 WHERE rewound_by = ? AND rewound_by != 0`, rewindID))
}
