package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// Plan asks for a worktree.
type Plan struct {
	ID     string
	Worker string
	// Dir is a directory in the repository.
	Dir string
	// Base is a branch or a commit: by default, what Dir has checked out.
	Base string
	// Branch is by default belay/ID.
	Branch string
}

// PlanWorktree returns the workspace of a new worktree, on a new branch. It makes nothing: that is left to AddWorktree.
func (m *Manager) PlanWorktree(ctx context.Context, plan Plan) (*Workspace, error) {
	host, err := m.hosts.Host(plan.Worker)
	if err != nil {
		return nil, err
	}
	repo, err := open(ctx, host, plan.Dir)
	switch {
	case isNotARepository(err):
		return nil, fault.Field("worktree", "%v", err)
	case err != nil:
		return nil, err
	case repo.head == "" && plan.Base == "":
		return nil, fault.Field("worktree", "%s has no commit to start from", repo.dir)
	}
	info, err := host.Info(ctx)
	if err != nil {
		return nil, err
	}
	w := &Workspace{
		ID: plan.ID, Worker: plan.Worker, Repository: repo.project(), Origin: Origin{Commit: repo.head},
		Branch: cmp.Or(plan.Branch, "belay/"+plan.ID),
		Path:   filepath.Join(info.DataDir, "worktrees", filepath.Base(repo.project())+"-"+plan.ID),
	}
	if plan.Base == "" {
		w.Base, err = repo.checkedOut(ctx)
	} else {
		w.Base, w.Origin.Commit, err = repo.resolveBase(ctx, plan.Base)
	}
	if err != nil || plan.Branch == "" {
		return w, err
	}
	if err := repo.checkBranchName(ctx, plan.Branch); err != nil {
		return nil, err
	}
	return w, repo.checkBranchFree(ctx, plan.Branch)
}

// WorktreeID returns the ID that a directory would have by its name, if it were a worktree of Belay's.
func WorktreeID(dir string) (id string, ok bool) {
	name := filepath.Base(dir)
	dash := strings.LastIndexByte(name, '-')
	return name[dash+1:], dash >= 0
}

// Resolve returns a workspace's path without symbolic links, or "" if nothing is there.
func (m *Manager) Resolve(ctx context.Context, w *Workspace) (string, error) {
	host, err := m.hosts.Host(w.Worker)
	if err != nil {
		return "", err
	}
	info, err := host.Stat(ctx, w.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return info.Path, err
}

// BranchPoint returns the last commit that a worktree has in common with its repository's main checkout, or else its present one.
func (m *Manager) BranchPoint(ctx context.Context, w *Workspace) (Origin, error) {
	host, err := m.hosts.Host(w.Worker)
	if err != nil {
		return Origin{}, err
	}
	repo, err := open(ctx, host, w.Path)
	if err != nil {
		return Origin{}, err
	}
	common, err := repo.try(ctx, "merge-base", "HEAD", "main-worktree/HEAD")
	return Origin{Commit: cmp.Or(strings.TrimSpace(string(common.Stdout)), repo.head)}, err
}

// AddWorktree makes the worktree that was planned from dir, and returns the same
// directory in it. After a failure, Release removes whatever of it there is:
// but not after IsBranchTaken, when nothing was made and the branch is another's.
func (m *Manager) AddWorktree(ctx context.Context, w *Workspace, dir string) (string, error) {
	host, err := m.hosts.Host(w.Worker)
	if err != nil {
		return "", err
	}
	source := git{host: host, dir: dir}
	prefix, err := source.run(ctx, "rev-parse", "--show-prefix")
	if err != nil {
		return "", err
	}
	unlock, err := m.lock(ctx, w)
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := source.run(ctx, "branch", "--no-track", w.Branch, w.Origin.Commit); err != nil {
		return "", cmp.Or(source.checkBranchFree(ctx, w.Branch), err)
	}
	if _, err := source.run(ctx, "worktree", "add", "--quiet", w.Path, w.Branch); err != nil {
		return "", err
	}
	inside := filepath.Join(w.Path, prefix)
	if _, err := host.Stat(ctx, inside); err != nil {
		return w.Path, nil //nolint:nilerr // the directory held nothing that was committed
	}
	return inside, nil
}

func (m *Manager) removeWorktree(ctx context.Context, host proc.Host, w *Workspace) error {
	// Outside the lock, as it can take long and touches no other's files.
	if err := utility(ctx, host, "rm", "-rf", w.Path); err != nil {
		return err
	}
	unlock, err := m.lock(ctx, w)
	if err != nil {
		return err
	}
	defer unlock()
	g := git{host: host, dir: w.Repository}
	// Either may be gone already, or the branch be checked out elsewhere. Git then refuses, which is right.
	for _, args := range [][]string{{"worktree", "remove", "--force", w.Path}, {"branch", "-D", w.Branch}} {
		if _, err := g.try(ctx, args...); err != nil && !errors.Is(err, proc.ErrNoDir) {
			return err
		}
	}
	return nil
}
