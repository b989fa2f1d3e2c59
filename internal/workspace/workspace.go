// Package workspace works on git working trees: it finds one and notes how it stands, makes and removes worktrees
// and private copies, says what has changed, and commits, merges and pushes that. It goes through a proc.Host,
// so it is the same on any machine. It knows nothing of blocks or the database: see internal/placement and internal/review.
//
// Looking changes nothing. Git runs with a copy of the index and an object
// directory of Belay's own, and with no hook, file monitor or external diff.
// An Action, such as a commit or a merge, runs it as the person would.
// Changes to one repository take turns, since git's own locks fail rather than wait.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wake"
)

// Workspace is a working tree, and how it was when some work began in it.
type Workspace struct {
	// ID names its snapshot, and the worktree and branch that are made for it.
	ID     string
	Worker string
	// Repository is the directory that all of a repository's worktrees belong to.
	Repository string
	// Path is the top of the working tree.
	Path string
	// Branch is empty unless Belay made the working tree, as a worktree.
	Branch string
	// Base is what a worktree was cut from: a branch's full name, such as refs/heads/main or
	// refs/remotes/origin/dev, or else a commit id. It is empty for those of the first release.
	Base   string
	Origin Origin
}

// Origin is the state of a working tree when the work began.
type Origin struct {
	Commit string `json:"commit,omitempty"` // empty before the first
	// Copied says that the whole repository is a private copy, and Commit its first.
	Copied bool `json:"copied,omitempty"`
	// Tree, if there were uncommitted changes, is a git tree that has them. Its
	// objects are in the host's snapshot of this name.
	Tree     string `json:"tree,omitempty"`
	Snapshot string `json:"snapshot,omitempty"`
	// Skipped are the untracked files that were too large for the snapshot.
	Skipped []string `json:"skipped,omitempty"`
	// Submodules are, by path, those that had uncommitted changes of their own.
	Submodules map[string]Origin `json:"submodules,omitempty"`
}

// IsWorktree reports whether the working tree is Belay's to remove.
func (w *Workspace) IsWorktree() bool { return w.Branch != "" }

// IsCopy reports whether the repository is Belay's to remove.
func (w *Workspace) IsCopy() bool { return w.Origin.Copied }

// Contains reports whether a directory is in the working tree.
func (w *Workspace) Contains(dir string) bool { return strings.HasPrefix(dir+"/", w.Path+"/") }

// Manager acts on the workspaces of all hosts.
type Manager struct {
	hosts    proc.Hosts
	changing wake.Locks[repositoryKey]
}

type repositoryKey struct{ worker, repository string }

// NewManager returns the manager of the workspaces on some hosts.
func NewManager(hosts proc.Hosts) *Manager {
	return &Manager{hosts: hosts}
}

// Locate returns the working tree that holds dir, as of its present commit and with
// no ID. It returns nil where git finds none, since an agent can work there too.
func (m *Manager) Locate(ctx context.Context, worker, dir string) (*Workspace, error) {
	host, err := m.hosts.Host(worker)
	if err != nil {
		return nil, err
	}
	repo, err := open(ctx, host, dir)
	if errors.Is(err, proc.ErrUnreachable) {
		return nil, err
	} else if err != nil {
		return nil, ctx.Err()
	}
	return &Workspace{Worker: worker, Repository: repo.project(), Path: repo.dir, Origin: Origin{Commit: repo.head}}, nil
}

// Release removes all that Belay made for a workspace: its snapshot, a copy and, unless
// keepWorktree, its worktree and branch, whatever they hold. It is safe to repeat.
func (m *Manager) Release(ctx context.Context, w *Workspace, keepWorktree bool) error {
	host, err := m.hosts.Host(w.Worker)
	if err != nil {
		return err
	}
	if w.IsCopy() {
		return removeCopy(ctx, host, w)
	}
	if w.IsWorktree() && !keepWorktree {
		if err := m.removeWorktree(ctx, host, w); err != nil {
			return fmt.Errorf("remove the worktree %s: %w", w.Path, err)
		}
	}
	if err := removeSnapshot(ctx, host, w.ID); err != nil {
		return fmt.Errorf("remove the snapshot of %s: %w", w.Path, err)
	}
	if w.Worker != "" { // the server's own machine is cleared when it starts
		return m.ClearScratch(ctx, w.Worker)
	}
	return nil
}

// lock waits until no other change to a workspace's repository is under way.
func (m *Manager) lock(ctx context.Context, w *Workspace) (unlock func(), err error) {
	return m.changing.Lock(ctx, repositoryKey{w.Worker, w.Repository})
}
