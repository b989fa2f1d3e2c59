package placement

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/setup"
)

// Pin keeps the files of a group's worktrees in place until unpin is called, even if they are released meanwhile.
func (p *Placer) Pin(ctx context.Context, group Group) (unpin func(), err error) {
	// In one order for everyone, so that two pins never wait for each other.
	worktrees, err := find(p.config.DB.Read, `WHERE `+group.holdsWorktree()+` ORDER BY id`, group.id)
	if err != nil {
		return nil, err
	}
	var unlocks []func()
	unpin = func() {
		for _, unlock := range unlocks {
			unlock()
		}
	}
	for _, w := range worktrees {
		unlock, err := p.removing.Lock(ctx, w.ID)
		if err != nil {
			unpin()
			return nil, err
		}
		unlocks = append(unlocks, unlock)
	}
	return unpin, nil
}

// RemoveFiles removes the files of released workspaces now, so that a client which
// deletes a block finds them gone. The outbox sees to any that this leaves.
func (p *Placer) RemoveFiles(ctx context.Context, workspaceIDs []string) {
	for _, id := range workspaceIDs {
		_ = p.RemoveReleased(context.WithoutCancel(ctx), fact.WorkspaceReleased{WorkspaceID: id})
	}
}

// RemoveReleased removes a released workspace's files, and then its row. It is safe to repeat.
func (p *Placer) RemoveReleased(ctx context.Context, f fact.WorkspaceReleased) error {
	unlock, err := p.removing.Lock(ctx, f.WorkspaceID)
	if err != nil {
		return err
	}
	defer unlock()
	rows, err := find(p.config.DB.Read, `WHERE id = ? AND state = 'released'`, f.WorkspaceID)
	if len(rows) == 0 {
		return err
	}
	w := rows[0]
	if _, err := p.config.Workers.Host(w.Worker); err == nil { // on a worker that was removed, nothing is touched
		if err := p.decideFate(ctx, w); err != nil {
			return err
		}
		if w.IsCopy() || w.IsWorktree() && w.Fate != Keep {
			if err := p.config.Setup.Teardown(ctx, w.ID); err != nil {
				return err
			}
		}
		if err := p.workspaces.Release(ctx, &w.Workspace, w.Fate == Keep); err != nil {
			return err
		}
	}
	return p.config.DB.Write(func(tx *db.Tx) error { return forget(tx, w) })
}

// forget drops a workspace whose files are gone. Worktrees that were cut from its branch take its base instead.
func forget(tx *db.Tx, w *row) error {
	if w.IsWorktree() && w.Fate == Discard && w.Base != "" {
		if err := tx.Do(`UPDATE workspaces SET base = ? WHERE branch != '' AND worker = ? AND repository = ? AND base = ?`,
			w.Base, w.Worker, w.Repository, "refs/heads/"+w.Branch); err != nil {
			return fmt.Errorf("pass on the base of %s: %w", w.Branch, err)
		}
	}
	if err := setup.ForgetWorktree(tx, w.ID); err != nil {
		return err
	}
	return db.While("forget a workspace", tx.Do(`DELETE FROM workspaces WHERE id = ?`, w.ID))
}

// decideFate looks at a worktree for the last time. What it finds is stored
// before anything is removed, since half a worktree would look like unsaved work.
func (p *Placer) decideFate(ctx context.Context, w *row) error {
	if !w.IsWorktree() {
		return nil
	}
	// Format 1 forgot the repository of a worktree whose block had moved away.
	if found, err := p.workspaces.Locate(ctx, w.Worker, w.Path); err != nil {
		return err
	} else if found != nil && filepath.Base(found.Path) == filepath.Base(w.Path) && found.Repository != found.Path {
		w.Repository = found.Repository
	}
	if w.Fate == abandoned {
		// After a crash just before the branch was made, one of that name may be a person's.
		moved, err := p.workspaces.BranchMoved(ctx, &w.Workspace)
		if err != nil {
			return fmt.Errorf("look at the branch %s: %w", w.Branch, err)
		}
		w.Fate = Discard
		if moved {
			w.Fate = Keep
		}
	}
	if w.Fate == "" {
		losses, err := p.workspaces.Losses(ctx, &w.Workspace)
		if err != nil {
			return fmt.Errorf("look for unsaved work in %s: %w", w.Path, err)
		}
		w.Fate = Discard
		if unsaved := losses.Unsaved(); unsaved != "" { // as when its last two blocks are deleted at the same moment
			p.config.Log.Warn().Str("path", w.Path).Str("unsaved", unsaved).Msg("a deleted block's worktree has unsaved work, and is kept")
			w.Fate = Keep
		}
	}
	return p.config.DB.Write(func(tx *db.Tx) error {
		return db.While("store a worktree's fate", tx.Do(`UPDATE workspaces SET fate = ?, repository = ? WHERE id = ?`, w.Fate, w.Repository, w.ID))
	})
}
