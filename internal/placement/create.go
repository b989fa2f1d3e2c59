package placement

import (
	"context"
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/setup"
	"github.com/belay/belay/internal/wake"
	"github.com/belay/belay/internal/workspace"
)

// Open gives a session's draft a workspace of its own: a new worktree, or
// else a snapshot of the changes that are already in its directory.
func (p *Placer) Open(ctx context.Context, d *Draft, checkout Checkout) error {
	if err := p.OpenWithoutSnapshot(ctx, d, checkout); err != nil || checkout.Worktree {
		return err
	}
	return p.snapshot(ctx, d, d.ID)
}

func (p *Placer) snapshot(ctx context.Context, d *Draft, id string) error {
	if d.workspace == nil {
		return nil
	}
	d.workspace = &workspace.Workspace{
		ID: id, Worker: d.Worker, Repository: d.workspace.Repository, Path: d.workspace.Path,
		Origin: workspace.Origin{Commit: d.workspace.Origin.Commit},
	}
	err := p.beginOpening(d, d.workspace)
	if err == nil {
		err = p.workspaces.Snapshot(ctx, d.workspace)
	}
	if err != nil {
		p.Abandon(ctx, d)
	}
	return err
}

// beginOpening stores a workspace before its files are made, so that a crash leaves none that the next server does not know of.
func (p *Placer) beginOpening(d *Draft, w *workspace.Workspace) error {
	if err := p.config.DB.Write(func(tx *db.Tx) error { return insert(tx, w, opening) }); err != nil {
		return err
	}
	d.opened = w
	return nil
}

// Abandon undoes Open, for a draft that could not be stored. What it cannot remove now is removed later.
func (p *Placer) Abandon(ctx context.Context, d *Draft) {
	wake.Up(p.trash) // a fork has rows before it has a block
	if d.opened == nil {
		return
	}
	if err := p.config.DB.Write(func(tx *db.Tx) error { return p.abandon(tx, d.opened.ID) }); err == nil {
		p.RemoveFiles(ctx, []string{d.opened.ID})
	}
}

func (p *Placer) abandon(tx *db.Tx, workspaceID string) error {
	changed, err := tx.Count(`UPDATE workspaces SET state = ?, fate = ? WHERE id = ? AND state = ?`, released, abandoned, workspaceID, opening)
	if err != nil || changed == 0 {
		return db.While("release a workspace that has no block", err)
	}
	return p.config.Blocks.Facts().Publish(tx, fact.WorkspaceReleased{WorkspaceID: workspaceID})
}

// Create stores a draft as a block.
func (p *Placer) Create(tx *db.Tx, d *Draft) error {
	if err := p.config.Blocks.Create(tx, d.Block); err != nil {
		return err
	}
	if err := holdPlace(tx, d); err != nil {
		return err
	}
	return p.register(tx, d)
}

// register stores what is still to be done in a draft's workspace, and says what could not be.
func (p *Placer) register(tx *db.Tx, d *Draft) error {
	for _, note := range d.notes {
		if _, err := p.config.Files.Append(tx, d.ID, event.Notice(note)); err != nil {
			return fmt.Errorf("say what a worktree lacks: %w", err)
		}
	}
	if d.site == nil {
		return nil
	}
	return setup.Register(tx, *d.site)
}

// PlanMove returns the draft of a session in another directory, to pass to Move.
// In a working tree that it has been in before, it has the workspace that it had there.
func (p *Placer) PlanMove(ctx context.Context, blockID, cwd string) (*Draft, error) {
	b, err := blocks.Get(p.config.DB.Read, blockID)
	if err != nil {
		return nil, err
	}
	d := &Draft{Block: b}
	if err := p.AwaitReady(ctx); err != nil { // even if it is moving out of every repository
		return nil, err
	}
	if err := p.SetCwd(ctx, d, cwd); err != nil || d.workspace == nil {
		return d, err
	}
	// Its own snapshot of a worktree goes before the worktree's own origin.
	former, err := find(p.config.DB.Read, `WHERE id IN (SELECT workspace_id FROM workspace_holds WHERE block_id = ?)
		AND (path = ? OR branch != '' AND path IN (SELECT value FROM json_each(?))) ORDER BY branch != '' LIMIT 1`,
		b.ID, d.workspace.Path, db.JSON(ancestors(d.Cwd)))
	if err != nil {
		return nil, err
	}
	if len(former) > 0 {
		d.workspace = &former[0].Workspace
		return d, p.restoreOrigin(ctx, d.workspace)
	}
	return d, p.snapshot(ctx, d, blocks.NewID())
}

// restoreOrigin gives a worktree an origin if it has none. Format 1 forgot that of one whose block had moved away.
func (p *Placer) restoreOrigin(ctx context.Context, w *workspace.Workspace) (err error) {
	if !w.IsWorktree() || w.Origin.Commit != "" {
		return nil
	}
	if w.Origin, err = p.workspaces.BranchPoint(ctx, w); err != nil {
		return fmt.Errorf("find where the worktree %s began: %w", w.Path, err)
	}
	return p.storeOrigin(w)
}

// Move puts a stored block where its draft says. It keeps hold of the workspaces that it leaves, but for others' worktrees.
func (p *Placer) Move(tx *db.Tx, d *Draft) error {
	if err := tx.Do(`UPDATE workspace_holds SET is_current = false WHERE block_id = ?`, d.ID); err != nil {
		return fmt.Errorf("move block %s: %w", d.ID, err)
	}
	if err := holdPlace(tx, d); err != nil {
		return err
	}
	if err := p.register(tx, d); err != nil {
		return err
	}
	if err := endVisits(tx, d); err != nil {
		return err
	}
	_, err := p.config.Blocks.Update(tx, d.ID, func(b *blocks.Block) (err error) {
		b.Worker, b.Cwd, b.Project, b.Git = d.Worker, d.Cwd, d.Project, nil
		b.Worktree, err = shownWorktree(tx, b)
		return err
	})
	return err
}

// holdPlace has a block hold its workspace, and the worktree that its directory is in, whoever that was made for.
func holdPlace(tx *db.Tx, d *Draft) error {
	if d.workspace == nil {
		return nil
	}
	if err := insert(tx, d.workspace, held); err != nil {
		return err
	}
	if err := hold(tx, d.ID, d.workspace.ID, true); err != nil {
		return err
	}
	around, err := worktreeAround(tx, d.Worker, d.Cwd, d.workspace.Path)
	if err != nil || around == nil {
		return err
	}
	if around.Fate == Discard { // that was said of the work until now
		if err := tx.Do(`UPDATE workspaces SET fate = '' WHERE id = ?`, around.ID); err != nil {
			return fmt.Errorf("take up the worktree %s: %w", around.Path, err)
		}
	}
	return hold(tx, d.ID, around.ID, false)
}

// endVisits drops a block's holds on the worktrees that it has left. It stays
// answerable for those that it has held longest, so a move never releases one.
func endVisits(tx *db.Tx, d *Draft) error {
	worktrees, err := find(tx, `WHERE branch != '' AND id IN (SELECT workspace_id FROM workspace_holds WHERE block_id = ?)`, d.ID)
	if err != nil {
		return err
	}
	for _, w := range worktrees {
		if w.Worker == d.Worker && (w.Contains(d.Cwd) || d.workspace != nil && w.Contains(d.workspace.Path)) {
			continue
		}
		first, err := firstHolder(tx, w.ID)
		if err != nil {
			return err
		}
		if first == "" || first == d.ID {
			continue
		}
		if err := tx.Do(`DELETE FROM workspace_holds WHERE block_id = ? AND workspace_id = ?`, d.ID, w.ID); err != nil {
			return fmt.Errorf("leave the worktree %s: %w", w.Path, err)
		}
	}
	return nil
}
