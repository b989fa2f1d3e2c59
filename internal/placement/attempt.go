package placement

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/setup"
	"github.com/belay/belay/internal/workspace"
)

// probeSize is how much a disk must have room for in order not to count as full.
const probeSize = 256 << 10

// Attempt says where one attempt of a run works: in a worktree, or with Copy in a copy, that is made from Source.
type Attempt struct {
	Checkout
	Copy   bool
	Source string
}

// CheckAttempt refuses now what OpenAttempt would refuse later.
func (p *Placer) CheckAttempt(ctx context.Context, d *Draft, a Attempt) error {
	if !a.Copy {
		return p.CheckWorktree(ctx, d, a.Checkout)
	}
	_, err := p.workspaces.PlanCopy(ctx, a.plan(d))
	return err
}

// BranchNames returns the branches of the repository that a draft works in.
func (p *Placer) BranchNames(ctx context.Context, d *Draft) (workspace.BranchNames, error) {
	return p.workspaces.BranchNames(ctx, d.Worker, d.Cwd)
}

// OpenAttempt makes a new working tree and moves a stored run there. It reports whether that is still to be set up.
func (p *Placer) OpenAttempt(ctx context.Context, b *blocks.Block, a Attempt) (hasSetup bool, err error) {
	d := &Draft{Block: &blocks.Block{Record: blocks.Record{ID: blocks.NewID(), Worker: b.Worker, Cwd: a.Source, Project: b.Project}}}
	if a.Copy {
		err = p.openCopy(ctx, d, a.Checkout)
	} else {
		err = p.openAttemptWorktree(ctx, d, b.ID, a.Checkout)
	}
	if err == nil {
		hasSetup, err = p.config.Setup.HasCommand(ctx, *d.site)
	}
	if err == nil {
		d.ID, d.site.Done = b.ID, !hasSetup
		err = p.config.DB.Write(func(tx *db.Tx) error { return p.Move(tx, d) })
	}
	if err != nil {
		if d.opened != nil && d.opened.IsCopy() && workspace.IsDiskFull(err) {
			removeNow(d.opened)
		}
		p.Abandon(ctx, d)
	}
	return hasSetup, err
}

func (p *Placer) openCopy(ctx context.Context, d *Draft, checkout Checkout) error {
	c, err := p.workspaces.PlanCopy(ctx, checkout.plan(d))
	if err != nil {
		return err
	}
	source := d.Cwd
	if c.From == c.Top {
		if source, err = setup.SourceOf(p.config.DB.Read, d.Worker, source); err != nil {
			return err
		}
	}
	if err := p.beginOpening(d, &c.Workspace); err != nil {
		return err
	}
	if d.notes, err = p.workspaces.AddCopy(ctx, c); err != nil {
		return err
	}
	d.workspace, d.Cwd = &c.Workspace, c.Path
	d.site = &setup.Site{ID: c.ID, Worker: d.Worker, Project: d.Project, Dir: c.Path, Source: source, Worktree: true, Command: checkout.Setup}
	return nil
}

// openAttemptWorktree names the worktree after the run, unless an earlier one must stay.
func (p *Placer) openAttemptWorktree(ctx context.Context, d *Draft, runID string, checkout Checkout) error {
	if err := p.SetCwd(ctx, d, d.Cwd); err != nil {
		return err
	}
	earlier, err := p.clearWorktree(ctx, runID)
	if err != nil {
		return err
	}
	if earlier == nil {
		d.ID = runID
	} else if earlier.Branch == checkout.Branch {
		checkout.Branch = ""
	}
	if err := p.openWorktree(ctx, d, checkout); err != nil || earlier == nil {
		return err
	}
	d.notes = append(d.notes, fmt.Sprintf("An earlier attempt's worktree stays at %s, and this one works on the branch %s.", earlier.Path, d.Worktree.Branch))
	return nil
}

// clearWorktree removes what is left of the worktree that is named after a run. It returns one that has to stay:
// when a finished item is run again, a person may have worked in its worktree meanwhile.
func (p *Placer) clearWorktree(ctx context.Context, runID string) (stays *row, err error) {
	kept, err := find(p.config.DB.Read, `WHERE id = ? AND state = 'held'`, runID)
	if err != nil {
		return nil, err
	}
	for _, w := range kept {
		if losses, err := p.workspaces.Losses(ctx, &w.Workspace); err != nil || losses.Unsaved() != "" {
			return w, ctx.Err()
		}
		if err := p.config.DB.Write(func(tx *db.Tx) error { return p.discard(tx, runID, w) }); err != nil {
			return nil, err
		}
	}
	if err := p.RemoveReleased(ctx, fact.WorkspaceReleased{WorkspaceID: runID}); err != nil {
		p.config.Log.Warn().Err(err).Str("block", runID).Msg("an earlier attempt's worktree could not be removed yet")
	}
	left, err := find(p.config.DB.Read, `WHERE id = ?`, runID)
	if len(left) == 0 {
		return nil, err
	}
	return left[0], nil
}

// AttemptTree returns the copy or the worktree that OpenAttempt made for a run, or nil if it has none now.
func AttemptTree(r db.Reader, runID string) (*workspace.Workspace, error) {
	w, err := currentOf(r, runID)
	if w == nil || !w.IsWorktree() && !w.IsCopy() {
		return nil, err
	}
	return w, nil
}

// StartFromHere leaves what a set-up has done out of a run's patch.
func (p *Placer) StartFromHere(ctx context.Context, runID string) error {
	w, err := AttemptTree(p.config.DB.Read, runID)
	if w == nil {
		return err
	}
	if err := p.workspaces.Restart(ctx, w); err != nil {
		return err
	}
	return p.storeOrigin(w)
}

// Patch returns what an attempt has changed: see workspace.Manager.WholePatch.
func (p *Placer) Patch(ctx context.Context, w *workspace.Workspace) (patch []byte, cut bool, err error) {
	return p.workspaces.WholePatch(ctx, w)
}

// DiscardAttempt ends a run's hold on its AttemptTree, whose files then go unless another block works there.
func (p *Placer) DiscardAttempt(tx *db.Tx, runID string) error {
	w, err := AttemptTree(tx, runID)
	if w == nil {
		return err
	}
	return p.discard(tx, runID, &row{Workspace: *w})
}

func (p *Placer) discard(tx *db.Tx, runID string, w *row) error {
	if err := tx.Do(`DELETE FROM workspace_holds WHERE block_id = ? AND workspace_id = ?`, runID, w.ID); err != nil {
		return fmt.Errorf("let go of %s: %w", w.Path, err)
	}
	released, err := p.releaseIfUnheld(tx, w)
	if err == nil && released {
		err = tx.Do(`UPDATE workspaces SET fate = ? WHERE id = ? AND fate != ?`, Discard, w.ID, Keep)
	}
	if err != nil {
		return fmt.Errorf("release %s: %w", w.Path, err)
	}
	if !w.IsWorktree() {
		return nil
	}
	return p.config.Blocks.Edit(tx, runID, func(b *blocks.Block) { b.Worktree, b.Git = nil, nil })
}

// DiskIsFull reports whether the disk on which a worker keeps its copies and worktrees has no room.
func (p *Placer) DiskIsFull(ctx context.Context, worker string) bool {
	host, info, err := p.host(ctx, worker)
	if err != nil {
		return false
	}
	probe := filepath.Join(info.DataDir, "probe-"+blocks.NewID())
	return workspace.IsDiskFull(errors.Join(host.WriteAt(ctx, probe, 0, make([]byte, probeSize)), host.Remove(ctx, probe)))
}

// FreeAttempt removes the files of a run's AttemptTree at once, if they are on the database's disk and nobody else
// works there. It reports whether it did. It is for a disk so full that their release cannot be stored.
func (p *Placer) FreeAttempt(runID string) bool {
	w, _ := AttemptTree(p.config.DB.Read, runID)
	if w == nil {
		return false
	}
	var holders int
	if err := p.config.DB.Read.Get(&holders, `SELECT count(*) FROM workspace_holds WHERE workspace_id = ?`, w.ID); err != nil || holders != 1 {
		return false
	}
	return removeNow(w)
}

// removeNow does without a host, which can start no process on a full disk. Whatever it leaves goes with the release.
func removeNow(w *workspace.Workspace) bool {
	if w.Worker != "" {
		return false
	}
	_ = os.RemoveAll(w.Path)
	return true
}

// EmptyDir returns a directory on a worker that holds nothing of any project.
func (p *Placer) EmptyDir(ctx context.Context, worker string) (string, error) {
	host, info, err := p.host(ctx, worker)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(info.DataDir, "empty")
	return dir, host.WriteAt(ctx, filepath.Join(dir, ".keep"), 0, nil)
}
