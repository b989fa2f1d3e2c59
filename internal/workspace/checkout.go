package workspace

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

const (
	headsPrefix  = "refs/heads/"
	remotePrefix = "refs/remotes/"
)

// Checkout is a working tree whose work is to be reviewed or landed.
type Checkout struct {
	manager  *Manager
	host     proc.Host
	worker   string
	dir      string
	origin   *Origin    // nil if it is not known
	worktree *Workspace // nil unless Belay made the working tree
}

// Checkout returns the working tree that holds dir. Either workspace may be nil: current
// says where the work began, and worktree is the one of Belay's that the working tree is.
func (m *Manager) Checkout(worker, dir string, current, worktree *Workspace) (*Checkout, error) {
	host, err := m.hosts.Host(worker)
	if err != nil {
		return nil, err
	}
	c := &Checkout{manager: m, host: host, worker: worker, dir: dir, worktree: worktree}
	if known := cmp.Or(current, worktree); known != nil {
		c.origin = &known.Origin
	}
	return c, nil
}

func (c *Checkout) open(ctx context.Context) (repository, error) {
	if c.worktree == nil {
		return open(ctx, c.host, c.dir)
	}
	repo, err := open(ctx, c.host, c.worktree.Path)
	if err == nil && filepath.Base(repo.dir) != filepath.Base(c.worktree.Path) { // it found one further up
		return repository{}, notARepository("%s is no longer a git worktree", c.worktree.Path)
	}
	return repo, err
}

// base is what a worktree's work is to be merged into.
type base struct {
	ref    string // a full name, or a commit id
	commit string // empty if the ref is gone
}

func (b base) name() string {
	return strings.TrimPrefix(strings.TrimPrefix(b.ref, headsPrefix), remotePrefix)
}

func noBase(format string, args ...any) error {
	return fault.New(fault.Conflict, "no_base", format, args...)
}

// checkExists refuses a base that there is nothing to compare with.
func (b base) checkExists() error {
	switch {
	case b.ref == "":
		return noBase("this block has no worktree of its own, and so no base: start one with worktree: true")
	case b.commit == "":
		return noBase("the base %s no longer exists: create it again, or push this branch", b.name())
	default:
		return nil
	}
}

// checkBranch refuses a base that cannot move.
func (b base) checkBranch() error {
	if b.ref != "" && !strings.HasPrefix(b.ref, headsPrefix) && !strings.HasPrefix(b.ref, remotePrefix) {
		return fault.New(fault.Conflict, "detached_base",
			"the worktree was cut from the commit %.12s and not from a branch: push its branch, or merge that with git", b.ref)
	}
	return b.checkExists()
}

// checkLocalBranch refuses a base that cannot be merged into.
func (b base) checkLocalBranch() error {
	if strings.HasPrefix(b.ref, remotePrefix) {
		return fault.New(fault.Conflict, "remote_base", "the base %s is a remote's branch: push this branch, and open a pull request", b.name())
	}
	return b.checkBranch()
}

// baseOf returns the base of a worktree, or the zero base for nil. One whose
// base was not recorded has the branch that the repository has checked out.
func (g git) baseOf(ctx context.Context, w *Workspace) (b base, err error) {
	if w == nil {
		return base{}, nil
	}
	if b.ref = w.Base; b.ref == "" {
		checkedOut, err := g.answer(ctx, "symbolic-ref", "--quiet", "main-worktree/HEAD")
		if err != nil {
			return base{}, fmt.Errorf("find the base of %s: %w", w.Branch, err)
		}
		b.ref = cmp.Or(checkedOut, w.Origin.Commit)
	}
	b.commit, err = g.commitOf(ctx, b.ref)
	return b, err
}

// commitOf returns the commit that a name stands for, or "".
func (g git) commitOf(ctx context.Context, name string) (string, error) {
	return g.answer(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}")
}
