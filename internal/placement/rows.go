package placement

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/workspace"
)

// The states of a workspace.
const (
	opening  = "opening"  // its files are being made, for a block that is not yet stored
	held     = "held"     // by at least one block
	released = "released" // its files are being removed
)

// row is a workspace as it is stored.
type row struct {
	workspace.Workspace
	Fate Fate
}

func find(r db.Reader, clauses string, args ...any) ([]*row, error) {
	var stored []struct {
		ID, Worker, Repository, Path, Branch, Base string
		Origin                                     []byte
		Fate                                       Fate
	}
	if err := r.Select(&stored, `SELECT id, worker, repository, path, branch, base, origin, fate FROM workspaces `+clauses, args...); err != nil {
		return nil, fmt.Errorf("read workspaces: %w", err)
	}
	rows := make([]*row, len(stored))
	for i, s := range stored {
		rows[i] = &row{workspace.Workspace{ID: s.ID, Worker: s.Worker, Repository: s.Repository, Path: s.Path, Branch: s.Branch, Base: s.Base}, s.Fate}
		db.Stored{Source: "workspaces.origin", Key: s.ID, Data: s.Origin}.Decode(r, &rows[i].Origin)
	}
	return rows, nil
}

// insert adds a workspace, or completes one that was opening. One that is held stays as it is.
func insert(tx *db.Tx, w *workspace.Workspace, state string) error {
	if err := tx.Do(`INSERT INTO workspaces (id, worker, repository, path, branch, base, origin, state) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET origin = excluded.origin, state = excluded.state WHERE state = 'opening'`,
		w.ID, w.Worker, w.Repository, w.Path, w.Branch, w.Base, db.JSON(w.Origin), state); err != nil {
		return fmt.Errorf("store the workspace %s: %w", w.Path, err)
	}
	return nil
}

func (p *Placer) storeOrigin(w *workspace.Workspace) error {
	return p.config.DB.Write(func(tx *db.Tx) error {
		return db.While("store a workspace's origin", tx.Do(`UPDATE workspaces SET origin = ? WHERE id = ?`, db.JSON(w.Origin), w.ID))
	})
}

func hold(tx *db.Tx, blockID, workspaceID string, isCurrent bool) error {
	if err := tx.Do(`INSERT INTO workspace_holds (block_id, workspace_id, is_current) VALUES (?, ?, ?)
		ON CONFLICT DO UPDATE SET is_current = is_current OR excluded.is_current`, blockID, workspaceID, isCurrent); err != nil {
		return fmt.Errorf("give block %s its workspace: %w", blockID, err)
	}
	return nil
}

// Workspace returns the workspace that a block works in, or nil outside a repository.
func (p *Placer) Workspace(ctx context.Context, blockID string) (*workspace.Workspace, error) {
	if err := p.AwaitReady(ctx); err != nil {
		return nil, err
	}
	return currentOf(p.config.DB.Read, blockID)
}

func currentOf(r db.Reader, blockID string) (*workspace.Workspace, error) {
	rows, err := find(r, `WHERE id = (SELECT workspace_id FROM workspace_holds WHERE block_id = ? AND is_current)`, blockID)
	if len(rows) == 0 {
		return nil, err
	}
	return &rows[0].Workspace, nil
}

// worktreeAround returns the worktree of Belay's that any of some directories is in, or nil.
func worktreeAround(r db.Reader, worker string, dirs ...string) (*row, error) {
	rows, err := find(r, `WHERE branch != '' AND path IN (SELECT value FROM json_each(?)) AND worker = ? AND state = 'held' LIMIT 1`,
		db.JSON(ancestors(dirs...)), worker)
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0], nil
}

// worktreeNamed returns the worktree of Belay's whose name a directory has, or one above it, and which that is.
// It finds a worktree by any path that leads to it, but a copy of one too.
func worktreeNamed(r db.Reader, worker, dir string) (named *row, top string, err error) {
	for _, top := range ancestors(dir) {
		id, ok := workspace.WorktreeID(top)
		if !ok {
			continue
		}
		rows, err := find(r, `WHERE id = ? AND branch != '' AND worker = ? AND state = 'held'`, id, worker)
		if err != nil {
			return nil, "", err
		}
		if len(rows) > 0 && filepath.Base(rows[0].Path) == filepath.Base(top) {
			return rows[0], top, nil
		}
	}
	return nil, "", nil
}

// ancestors returns some directories, and all those above them.
func ancestors(dirs ...string) (all []string) {
	for _, dir := range dirs {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			all = append(all, dir)
		}
	}
	return all
}

// firstHolder returns the block that has held a workspace longest, or "". A subagent counts only in its own.
func firstHolder(r db.Reader, workspaceID string) (id string, err error) {
	err = r.Get(&id, `SELECT block_id FROM workspace_holds hold JOIN blocks ON blocks.id = block_id
		WHERE workspace_id = ? AND (parent_id IS NULL OR block_id = workspace_id) ORDER BY hold.n LIMIT 1`, workspaceID)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("find who holds workspace %s: %w", workspaceID, err)
	}
	return id, nil
}

// shownWorktree returns what a block's record says of its worktree: the one that
// its directory is in, unless another block has held that for longer.
func shownWorktree(r db.Reader, b *blocks.Block) (*blocks.Worktree, error) {
	current, err := currentOf(r, b.ID)
	if err != nil {
		return nil, err
	}
	dirs := []string{b.Cwd}
	if current != nil {
		dirs = append(dirs, current.Path)
	}
	around, err := worktreeAround(r, b.Worker, dirs...)
	if err != nil || around == nil {
		return nil, err
	}
	if first, err := firstHolder(r, around.ID); first != b.ID {
		return nil, err
	}
	return describe(&around.Workspace), nil
}

// showWorktree corrects what a block's record says of its worktree. A record that is
// right is not written, since one from an earlier release would get a new version.
func (p *Placer) showWorktree(tx *db.Tx, blockID string) error {
	b, err := blocks.Get(tx, blockID)
	if err != nil {
		return err
	}
	shown, err := shownWorktree(tx, b)
	if err != nil || reflect.DeepEqual(shown, b.Worktree) {
		return err
	}
	return p.config.Blocks.Edit(tx, blockID, func(b *blocks.Block) { b.Worktree = shown })
}

func describe(w *workspace.Workspace) *blocks.Worktree {
	return &blocks.Worktree{Path: w.Path, Branch: w.Branch}
}
