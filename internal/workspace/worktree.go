package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// Plan asks for a worktree or a private copy.
type Plan struct {
	ID     string
	Worker string
	// Dir is a directory in the repository.
	Dir string
	// Base is a branch or a commit: by default, what Dir has checked out.
	Base string
	// Branch is by default belay/ID or, given a BranchHint, named by its first words.
	Branch     string
	BranchHint string
	// StartAt, without a Base, is the commit that the branch begins at, if the repository still has it.
	StartAt string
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
		Branch: cmp.Or(plan.Branch, branchPrefix+plan.ID),
		Path:   filepath.Join(info.DataDir, "worktrees", filepath.Base(repo.project())+"-"+plan.ID),
	}
	if plan.Base == "" {
		w.Base, err = repo.checkedOut(ctx)
	} else {
		w.Base, w.Origin.Commit, err = repo.resolveBase(ctx, plan.Base)
	}
	if err == nil && plan.Base == "" && plan.StartAt != "" {
		var commit string
		commit, err = repo.lookUp(ctx, plan.StartAt+"^{commit}")
		w.Origin.Commit = cmp.Or(commit, w.Origin.Commit)
	}
	if err != nil {
		return nil, err
	}
	if plan.Branch == "" {
		named, err := repo.nameBranch(ctx, plan.BranchHint)
		w.Branch = cmp.Or(named, w.Branch)
		return w, err
	}
	if err := checkBranchName(plan.Branch); err != nil {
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
	located, err := source.run(ctx, "rev-parse", "--absolute-git-dir", "--show-prefix")
	if err != nil {
		return "", err
	}
	gitDir, prefix, _ := strings.Cut(located, "\n")
	if err := m.register(ctx, source, w); err != nil {
		return "", err
	}
	worktree := git{host: host, dir: w.Path}
	if err := worktree.shareKeys(ctx, gitDir, filepath.Join(w.Repository, ".git")); err != nil {
		return "", fmt.Errorf("give the worktree the keys of git-crypt: %w", err)
	}
	// The slow part needs no lock, so worktrees are filled side by side, and each with all the cores.
	if _, err := worktree.run(ctx, "-c", "checkout.workers=0", "reset", "--quiet", "--hard", "--no-recurse-submodules"); err != nil {
		return "", err
	}
	inside := filepath.Join(w.Path, prefix)
	if _, err := host.Stat(ctx, inside); err != nil {
		return w.Path, nil //nolint:nilerr // the directory held nothing that was committed
	}
	return inside, nil
}

// register makes a worktree's branch and its directory, with no files in it.
func (m *Manager) register(ctx context.Context, source git, w *Workspace) error {
	unlock, err := m.lock(ctx, w)
	if err != nil {
		return err
	}
	defer unlock()
	if err := source.createBranch(ctx, w.Branch, w.Origin.Commit); err != nil {
		return err
	}
	_, err = source.run(ctx, "worktree", "add", "--quiet", "--no-checkout", w.Path, w.Branch)
	return err
}

// shareKeys links a new worktree to the keys of an unlocked git-crypt, from the first of some git
// directories that has them. Its filter looks only in the worktree's own, and without them the checkout fails.
func (g git) shareKeys(ctx context.Context, gitDirs ...string) error {
	for _, gitDir := range gitDirs {
		keys, err := g.host.Stat(ctx, filepath.Join(gitDir, "git-crypt"))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		own, err := g.run(ctx, "rev-parse", "--absolute-git-dir")
		if err != nil {
			return err
		}
		return utility(ctx, g.host, "ln", "-s", keys.Path, filepath.Join(own, "git-crypt"))
	}
	return nil
}

// Furnish adds what a checkout leaves out of a new worktree: the submodules of from, the working tree that it was
// made from, and the ignored files that source, the person's own, asks for. Its notes say what had to be left out.
func (m *Manager) Furnish(ctx context.Context, w *Workspace, from, source string) (notes []string, err error) {
	host, err := m.hosts.Host(w.Worker)
	if err != nil {
		return nil, err
	}
	empty, err := cloneSubmodules(ctx, host, from, w.Path)
	if err != nil {
		return nil, err
	}
	if len(empty) > 0 {
		notes = append(notes, fmt.Sprintf("Left empty, as %s does not have their commits: the submodules %s. `git submodule update --init` fetches them.", from, nameSome(empty)))
	}
	left, err := include(ctx, host, source, w.Path)
	return append(notes, notCopied(left)...), err
}

// notCopied returns a note on the included files that were left out, if any were.
func notCopied(left []string) []string {
	if len(left) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Not copied, though %s names them: %s. Each is tracked or not ignored on this branch, or leads outside the repository.", includeFile, nameSome(left))}
}

func (m *Manager) removeWorktree(ctx context.Context, host proc.Host, w *Workspace) error {
	if err := keepSubmoduleCommits(ctx, host, w); err != nil {
		return fmt.Errorf("keep the commits of its submodules: %w", err)
	}
	// Outside the lock, as it can take long and touches no other's files.
	if err := host.RemoveAll(ctx, w.Path); err != nil {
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
