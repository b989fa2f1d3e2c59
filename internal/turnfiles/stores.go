package turnfiles

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/snapshot"
)

// Store is a workspace's store of snapshots.
type Store struct {
	snapshot.Store
	Name, Worker string
}

var errNoRepository = errors.New("the block has no workspace")

// storeFor returns the store of the workspace that a block is in. Its row comes before its files, so that none are forgotten.
func (r *Recorder) storeFor(ctx context.Context, blockID string) (Store, error) {
	w, err := r.config.Placer.Workspace(ctx, blockID)
	if err != nil {
		return Store{}, err
	} else if w == nil {
		return Store{}, errNoRepository
	}
	var name string
	err = r.config.DB.Read.Get(&name, `SELECT name FROM snapshot_stores WHERE workspace_id = ?`, w.ID)
	if errors.Is(err, sql.ErrNoRows) {
		err = r.config.DB.Write(func(tx *db.Tx) error {
			if _, err := blocks.StateOf(tx, blockID); err != nil {
				return err
			}
			return tx.Get(&name, `INSERT INTO snapshot_stores (name, workspace_id, worker, path) VALUES (?, ?, ?, ?)
				ON CONFLICT DO UPDATE SET name = name RETURNING name`, blocks.NewID(), w.ID, w.Worker, w.Path)
		})
	}
	if err != nil {
		return Store{}, fmt.Errorf("find the store of snapshots for %s: %w", w.Path, err)
	}
	return r.Store(ctx, name)
}

// Store returns a store by its name. One whose workspace has gone is not found.
func (r *Recorder) Store(ctx context.Context, name string) (Store, error) {
	s := Store{Name: name}
	err := r.config.DB.Read.QueryRowx(`SELECT worker, path FROM snapshot_stores WHERE name = ?`, name).Scan(&s.Worker, &s.Top)
	if errors.Is(err, sql.ErrNoRows) {
		return s, fault.New(fault.NotFound, "not_found", "the snapshots have gone with their workspace")
	} else if err != nil {
		return s, fmt.Errorf("read the store of snapshots %s: %w", name, err)
	}
	if s.Host, err = r.config.Hosts.Host(s.Worker); err != nil {
		return s, err
	}
	s.Dir, err = storeDir(ctx, s.Host, name)
	return s, err
}

func storeDir(ctx context.Context, host proc.Host, name string) (string, error) {
	info, err := host.Info(ctx)
	return filepath.Join(info.DataDir, "snapshots", "turns-"+name), err
}

func (r *Recorder) tidySoon(name string) {
	r.inBackground(func(ctx context.Context) { r.tidy(ctx, name) })
}

// tidy packs a store, and has the turns whose snapshots are past its limit say so.
func (r *Recorder) tidy(ctx context.Context, name string) {
	unlock, err := r.tidying.Lock(ctx, name)
	if err != nil {
		return
	}
	defer unlock()
	store, err := r.Store(ctx, name)
	var dropped []snapshot.ID
	if err == nil {
		defer r.removeIfReleased(store)
		dropped, err = store.Tidy(ctx, r.config.Limit)
	}
	if len(dropped) > 0 {
		err = r.config.DB.Write(func(tx *db.Tx) error {
			return tx.Do(`WITH dropped AS (SELECT value FROM json_each(?)) UPDATE turn_files SET state = 'missing', code = ?, message = ?
				WHERE store = ? AND state = 'kept' AND (finish IN dropped OR change IN dropped)`, db.JSON(dropped), snapshot.CodeGone,
				fmt.Sprintf("Its snapshots were the oldest, and went when the workspace's passed %d MiB (--snapshot-limit).", r.config.Limit>>20), name)
		})
	}
	if fault.OKIfDeleted(err) != nil && ctx.Err() == nil {
		r.config.Log.Warn().Err(err).Str("store", store.Dir).Msg("a store of snapshots could not be tidied")
	}
}

// OnDeleted releases the stores of the workspaces that no other block holds, and keeps what other blocks' turns must know of this one's.
func (r *Recorder) OnDeleted(tx *db.Tx, f fact.Deleted) error {
	var released []fact.SnapshotsReleased
	if err := tx.Select(&released, `DELETE FROM snapshot_stores WHERE workspace_id IN (SELECT workspace_id FROM workspace_holds WHERE block_id = ?1)
		AND NOT EXISTS (SELECT 1 FROM workspace_holds WHERE workspace_id = snapshot_stores.workspace_id AND block_id != ?1)
		RETURNING name, worker`, f.BlockID); err != nil {
		return fmt.Errorf("release the snapshots of block %s: %w", f.BlockID, err)
	}
	for _, each := range released {
		if err := r.config.Blocks.Facts().Publish(tx, each); err != nil {
			return err
		}
	}
	return noteNeighbours(tx, f.BlockID)
}

// RemoveReleased removes a store from its host. It is safe to repeat.
func (r *Recorder) RemoveReleased(ctx context.Context, f fact.SnapshotsReleased) error {
	r.slow.Delete(f.Name)
	host, err := r.config.Hosts.Host(f.Worker)
	if err != nil {
		return nil //nolint:nilerr // on a worker that was removed, nothing is touched
	}
	dir, err := storeDir(ctx, host, f.Name)
	if err != nil {
		return err
	}
	return host.RemoveAll(ctx, dir)
}

// removeIfReleased follows each use of a store, which makes it again if it has just been removed.
func (r *Recorder) removeIfReleased(store Store) {
	if _, err := r.Store(r.ctx, store.Name); fault.Is(err, fault.NotFound) {
		_ = r.RemoveReleased(r.ctx, fact.SnapshotsReleased{Name: store.Name, Worker: store.Worker}) // only disk is lost
	}
}
