package placement

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/setup"
	"github.com/belay/belay/internal/workspace"
)

// maxNamings bounds the tries at a branch name that others are after at the same moment.
const maxNamings = 50

// Checkout says which files a new block works on. Its zero value means those in its directory, as they are.
type Checkout struct {
	Worktree   bool   `json:"worktree,omitempty" doc:"Work in a new git worktree, on a new branch."`
	Base       string `json:"base,omitempty" maxLength:"200" doc:"The branch or commit that the worktree is cut from. By default, what cwd has checked out."`
	Branch     string `json:"branch,omitempty" maxLength:"200" doc:"The worktree's branch, which must not exist. By default belay/ID."`
	BranchHint string `json:"branch_hint,omitempty" maxLength:"1000" doc:"Without a branch: words to name it by, as in belay/fix-login. A name that is taken gets a number."`
	Setup      string `json:"setup,omitempty" doc:"A shell command that must succeed there before the first turn. It replaces the project's, and needs no approval."`
	// StartAt is as in workspace.Plan.
	StartAt string `json:"-"`
}

// Check refuses fields that do not go together.
func (c Checkout) Check() error {
	if c.BranchHint != "" && !c.Worktree {
		return fault.Field("branch_hint", "needs worktree: true")
	}
	return cmp.Or(runspec.CheckWorktree(c.Worktree, c.Base, c.Branch), runspec.CheckSetup(c.Setup))
}

func (c Checkout) plan(d *Draft) workspace.Plan {
	return workspace.Plan{ID: d.ID, Worker: d.Worker, Dir: d.Cwd, Base: c.Base, Branch: c.Branch, BranchHint: c.BranchHint, StartAt: c.StartAt}
}

// CheckWorktree refuses now a worktree that Open would refuse later.
func (p *Placer) CheckWorktree(ctx context.Context, d *Draft, checkout Checkout) error {
	if !checkout.Worktree {
		return nil
	}
	_, err := p.workspaces.PlanWorktree(ctx, checkout.plan(d))
	return err
}

// OpenWithoutSnapshot is Open for a subagent, or a run that works in place: it only makes a worktree, if one is asked for.
func (p *Placer) OpenWithoutSnapshot(ctx context.Context, d *Draft, checkout Checkout) error {
	if err := checkout.Check(); err != nil {
		return err
	}
	if !checkout.Worktree {
		if checkout.Setup != "" {
			d.site = &setup.Site{ID: d.ID, Worker: d.Worker, Project: d.Project, Dir: d.Cwd, Source: d.Cwd, Command: checkout.Setup}
		}
		return nil
	}
	err := p.openWorktree(ctx, d, checkout)
	if err != nil {
		p.Abandon(ctx, d)
	}
	return err
}

func (p *Placer) openWorktree(ctx context.Context, d *Draft, checkout Checkout) error {
	cwd, err := p.addWorktree(ctx, d, checkout)
	for tries := 1; workspace.IsBranchTaken(err) && checkout.Branch == "" && checkout.BranchHint != "" && tries < maxNamings; tries++ {
		cwd, err = p.addWorktree(ctx, d, checkout)
	}
	if err != nil {
		return err
	}
	w := d.opened
	from := w.Repository
	if d.workspace != nil {
		from = d.workspace.Path
	}
	source, err := setup.SourceOf(p.config.DB.Read, d.Worker, from)
	if err != nil {
		return err
	}
	if d.notes, err = p.workspaces.Furnish(ctx, w, from, source); err != nil {
		return fmt.Errorf("fill the worktree %s: %w", w.Path, err)
	}
	d.workspace, d.Cwd, d.Project, d.Worktree = w, cwd, w.Repository, describe(w)
	d.site = &setup.Site{ID: w.ID, Worker: w.Worker, Project: w.Repository, Dir: w.Path, Source: source, Worktree: true, Command: checkout.Setup}
	return nil
}

// addWorktree returns the draft's directory in a new worktree.
func (p *Placer) addWorktree(ctx context.Context, d *Draft, checkout Checkout) (cwd string, err error) {
	w, err := p.workspaces.PlanWorktree(ctx, checkout.plan(d))
	if err != nil {
		return "", err
	}
	if err := p.beginOpening(d, w); err != nil {
		return "", err
	}
	cwd, err = p.workspaces.AddWorktree(ctx, w, d.Cwd)
	if !workspace.IsBranchTaken(err) {
		return cwd, err
	}
	d.opened = nil // releasing it would delete another's branch
	return "", errors.Join(err, p.config.DB.Write(func(tx *db.Tx) error { return tx.Do(`DELETE FROM workspaces WHERE id = ?`, w.ID) }))
}

// ProjectSetup returns what would be run in a worktree that was made from a directory.
func (p *Placer) ProjectSetup(ctx context.Context, worker, cwd string) (setup.ProjectSetup, error) {
	w, err := p.repositoryAt(ctx, worker, cwd)
	if err != nil {
		return setup.ProjectSetup{}, err
	}
	source, err := setup.SourceOf(p.config.DB.Read, w.Worker, w.Path)
	if err != nil {
		return setup.ProjectSetup{}, err
	}
	return p.config.Setup.Project(ctx, w.Worker, w.Repository, source)
}

// Branches returns what a worktree that was made from a directory could be cut from.
func (p *Placer) Branches(ctx context.Context, worker, cwd string) (workspace.Branches, error) {
	w, err := p.repositoryAt(ctx, worker, cwd)
	if err != nil {
		return workspace.Branches{}, err
	}
	return p.workspaces.Branches(ctx, w)
}

func (p *Placer) repositoryAt(ctx context.Context, worker, cwd string) (*workspace.Workspace, error) {
	d := Unchecked(Request{Choice: Choice{Worker: worker}})
	if err := p.SetCwd(ctx, d, cwd); err != nil {
		return nil, err
	}
	if d.workspace == nil {
		return nil, fault.New(fault.Conflict, "not_a_repository", "%s is not in a git repository", d.Cwd)
	}
	return d.workspace, nil
}
