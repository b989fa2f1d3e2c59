package engine

import (
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/workspace"
)

// WorktreeFate says what deleting a block does to its worktree. Without one,
// the worktree goes too, unless it has unsaved work: then nothing is deleted.
type WorktreeFate string

const (
	discardWorktree WorktreeFate = "discard"
	keepWorktree    WorktreeFate = "keep"
)

// Diff returns what has changed in a block's working tree since it began.
func (e *Engine) Diff(ctx context.Context, id string) (workspace.Diff, error) {
	b, host, err := e.blockAndHost(id)
	if err != nil {
		return workspace.Diff{}, err
	}
	return workspace.Changes(ctx, host, b.Cwd, b.Private.Origin)
}

// CompleteFile returns the files in a block's directory that match what has been typed.
func (e *Engine) CompleteFile(ctx context.Context, id, typed string) ([]string, error) {
	b, host, err := e.blockAndHost(id)
	if err != nil {
		return nil, err
	}
	return workspace.Complete(ctx, host, b.Cwd, typed)
}

// Directories lists a directory of a worker, or of this machine.
func (e *Engine) Directories(ctx context.Context, worker, path string) (workspace.Listing, error) {
	host, err := e.Hosts.Host(worker)
	if err != nil {
		return workspace.Listing{}, err
	}
	return workspace.Directories(ctx, host, path)
}

func (e *Engine) blockAndHost(id string) (*blocks.Block, proc.Host, error) {
	b, err := e.Block(id)
	if err != nil {
		return nil, nil, err
	}
	host, err := e.Hosts.Host(b.Worker)
	return b, host, err
}

// createInWorkspace notes where a new block begins, or gives it a worktree, and then stores it with create.
func (e *Engine) createInWorkspace(ctx context.Context, b *blocks.Block, worktree bool, create func() error) error {
	host, err := e.Hosts.Host(b.Worker)
	if err != nil {
		return err
	}
	b.ID = blocks.NewID()
	if worktree {
		err = workspace.AddWorktree(ctx, host, b)
	} else if b.Private.Origin != nil {
		b.Project, b.Private.Origin, err = workspace.Begin(ctx, host, b.Cwd, b.ID)
	}
	if err != nil {
		return err
	}
	if err = create(); err != nil {
		e.clearWorkspace(ctx, b, discardWorktree)
	}
	return err
}

// checkWorktree refuses to lose work unasked.
func (e *Engine) checkWorktree(ctx context.Context, b *blocks.Block, fate WorktreeFate) error {
	if fate != "" || !ownsWorktree(b) {
		return nil
	}
	if heir, err := worktreeHeir(e.DB.Read, b); err != nil || heir != nil {
		return err
	}
	host, err := e.Hosts.Host(b.Worker)
	if fault.Is(err, fault.Invalid) {
		return nil // its worker has been removed, so nothing there will be touched
	} else if err != nil {
		return err
	}
	unsaved, err := workspace.UnsavedWork(ctx, host, b)
	if err != nil || unsaved == "" {
		return err
	}
	return fault.New(fault.Conflict, "unsaved_work",
		"the worktree %s has %s; delete with worktree=keep to leave it there, or worktree=discard to lose it", b.Worktree.Path, unsaved)
}

// ownsWorktree is false for a subagent, which works in its lead's.
func ownsWorktree(b *blocks.Block) bool { return b.Worktree != nil && b.ParentID == nil }

// worktreeHeir returns another block that works in b's worktree, such as a fork, or nil.
func worktreeHeir(r db.Reader, b *blocks.Block) (*blocks.Block, error) {
	others, err := blocks.WorkingIn(r, b.Worker, b.Worktree.Path)
	for _, other := range others {
		if other.ID != b.ID {
			return other, nil
		}
	}
	return nil, err
}

// bequeathWorktree passes a deleted block's worktree to a block that still works in it.
func (e *Engine) bequeathWorktree(tx *db.Tx, b *blocks.Block) error {
	if !ownsWorktree(b) {
		return nil
	}
	heir, err := worktreeHeir(tx, b)
	if heir == nil {
		return err
	}
	worktree := b.Worktree
	b.Worktree = nil
	return e.Blocks.Edit(tx, heir.ID, func(heir *blocks.Block) { heir.Worktree = worktree })
}

// clearWorkspace removes what a block that is gone had on its host. What cannot be removed stays there.
func (e *Engine) clearWorkspace(ctx context.Context, b *blocks.Block, fate WorktreeFate) {
	host, err := e.Hosts.Host(b.Worker)
	if err != nil {
		return
	}
	ctx = context.WithoutCancel(ctx)
	if ownsWorktree(b) && fate == "" {
		// checkWorktree passes a shared worktree, whose other block may have been deleted at the same moment.
		if unsaved, err := workspace.UnsavedWork(ctx, host, b); err != nil || unsaved != "" {
			e.Log.Warn().Err(err).Str("path", b.Worktree.Path).Msg("a deleted block's worktree may have unsaved work, and is kept")
			fate = keepWorktree
		}
	}
	if ownsWorktree(b) && fate != keepWorktree {
		err = workspace.RemoveWorktree(ctx, host, b)
	} else if b.Kind == blocks.Session {
		err = workspace.Forget(ctx, host, b.ID)
	}
	if err != nil {
		e.Log.Warn().Err(err).Str("block", b.ID).Msg("a deleted block's worktree or snapshot could not be removed")
	}
}
