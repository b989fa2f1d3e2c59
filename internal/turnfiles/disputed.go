package turnfiles

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/snapshot"
)

// Disputed returns the files of some work that another block may have changed instead, since its turn ran in the
// same working tree at the same time. If that turn has snapshots, only the files that both show are in doubt.
func (r *Recorder) Disputed(ctx context.Context, w Work) (disputed []snapshot.Path, err error) {
	if len(w.rows) == 0 {
		return nil, nil
	}
	store, err := r.Store(ctx, w.Store)
	if err != nil {
		return nil, err
	}
	var others []otherTurn
	if err := r.config.DB.Read.Select(&others, `SELECT id, block_id, started_at, coalesce(ended_at, 1 << 62) AS ended_at FROM turns
		WHERE coalesce(ended_at, 1 << 62) > ? AND block_id IN (SELECT block_id FROM workspace_holds
			WHERE block_id NOT IN (SELECT value FROM json_each(?)) AND workspace_id IN (SELECT id FROM workspaces WHERE worker = ? AND path = ?))`,
		w.rows[0].BeganAt, db.JSON(w.authors), store.Worker, store.Top); err != nil {
		return nil, fmt.Errorf("find who else has worked in %s: %w", store.Top, err)
	}
	for _, t := range w.rows {
		theirs, known, err := r.changedMeanwhile(ctx, store, t, others)
		if err != nil {
			return nil, err
		}
		if known && len(theirs) == 0 {
			continue
		}
		paths, err := store.Paths(ctx, t.Change)
		if err != nil {
			return nil, err
		}
		disputed = append(disputed, slices.DeleteFunc(paths, func(path snapshot.Path) bool { return known && !theirs[path] })...)
	}
	slices.Sort(disputed)
	return slices.Compact(disputed), nil
}

// otherTurn is a turn of another block in the same working tree.
type otherTurn struct {
	ID        int64  `db:"id"`
	BlockID   string `db:"block_id"`
	StartedAt int64  `db:"started_at"`
	EndedAt   int64  `db:"ended_at"`
}

// changedMeanwhile returns the files that some other turns show, of those that overlap t. known is false if any has no snapshots.
func (r *Recorder) changedMeanwhile(ctx context.Context, own Store, t row, others []otherTurn) (paths map[snapshot.Path]bool, known bool, err error) {
	if crowded, err := isCrowded(r.config.DB.Read, own, t.Turn); err != nil || crowded {
		return nil, false, err
	}
	byStore, known, err := overlapping(r.config.DB.Read, t, others)
	if !known {
		return nil, false, err
	}
	paths = map[snapshot.Path]bool{}
	for name, changes := range byStore {
		store, err := r.Store(ctx, name)
		if err != nil {
			return nil, false, err
		}
		if store.Top != own.Top { // its block had moved away
			continue
		}
		theirs, err := store.Paths(ctx, changes...)
		if err != nil {
			return nil, false, err
		}
		for _, path := range theirs {
			paths[path] = true
		}
	}
	return paths, true, nil
}

// overlapping returns the changes of those of some other turns that overlap t.
func overlapping(r db.Reader, t row, others []otherTurn) (byStore map[string][]snapshot.ID, known bool, err error) {
	byStore = map[string][]snapshot.ID{}
	for _, other := range others {
		if other.StartedAt >= t.EndedAt || other.EndedAt <= t.BeganAt {
			continue
		}
		switch theirs, err := getRow(r, other.ID); {
		case fault.Is(err, fault.NotFound):
			if inherited, err := other.isInherited(r); !inherited {
				return nil, false, err
			}
		case err != nil, theirs.State == open, theirs.State == missing:
			return nil, false, err
		case theirs.Files > 0:
			byStore[theirs.Store] = append(byStore[theirs.Store], theirs.Change)
		}
	}
	return byStore, true, nil
}

// isInherited reports whether the turn is older than its block. Such a turn of a fork is only a copy of the original's.
func (t otherTurn) isInherited(r db.Reader) (bool, error) {
	b, err := blocks.Get(r, t.BlockID)
	return err == nil && time.UnixMilli(t.StartedAt).Before(b.CreatedAt), err
}
