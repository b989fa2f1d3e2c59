package engine

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
)

// Cancel ends a block's turn, and returns the block once it has ended.
func (e *Engine) Cancel(ctx context.Context, id string) (*blocks.Block, error) {
	b, err := e.session(id, "cancel a turn and go on; stop it instead")
	if err != nil {
		return nil, err
	}
	if err := e.order(ctx, b, e.Sessions.Cancel); err != nil {
		return nil, err
	}
	return e.Block(id)
}

// Stop ends the processes of a block and its subagents, and returns the block once they are gone.
func (e *Engine) Stop(ctx context.Context, id string) (*blocks.Block, error) {
	b, err := e.Block(id)
	if err != nil {
		return nil, err
	}
	if err := e.stopTree(ctx, b); err != nil {
		return nil, err
	}
	return e.Block(id)
}

// stopTree stops a block and its descendants, and carries on if the client hangs up.
func (e *Engine) stopTree(ctx context.Context, b *blocks.Block) error {
	if b.InTree() {
		return e.order(context.WithoutCancel(ctx), b, e.Trees.Stop)
	}
	return e.stopAll(ctx, []*blocks.Block{b})
}

// stopAll stops blocks side by side, and carries on if the client hangs up.
func (e *Engine) stopAll(ctx context.Context, list []*blocks.Block) error {
	ctx = context.WithoutCancel(ctx)
	var stops errgroup.Group
	for _, b := range list {
		stop := e.Sessions.Stop
		if b.Kind == blocks.Run {
			stop = e.Runs.Stop
		}
		stops.Go(func() error { return fault.OKIfDeleted(e.order(ctx, b, stop)) })
	}
	return stops.Wait()
}

// Delete ends a block's processes, and removes it with its subtree.
func (e *Engine) Delete(ctx context.Context, id string, worktree WorktreeFate) error {
	subtree, err := blocks.Subtree(e.DB.Read, id)
	if err != nil {
		return err
	}
	if err := e.checkWorktree(ctx, subtree[0], worktree); err != nil {
		return err
	}
	if err := e.stopTree(ctx, subtree[0]); err != nil {
		return err
	}
	// The agent may have written something before it stopped.
	if err := e.checkWorktree(ctx, subtree[0], worktree); err != nil {
		return err
	}
	if err := e.DB.Write(func(tx *db.Tx) error {
		if subtree, err = blocks.Subtree(tx, id); err != nil {
			return err
		}
		for _, b := range slices.Backward(subtree) {
			if err := e.Blocks.Delete(tx, b.ID); err != nil {
				return err
			}
		}
		return e.bequeathWorktree(tx, subtree[0])
	}); err != nil {
		return err
	}
	defer e.clearWorkspace(ctx, subtree[0], worktree)
	// A message may have started a process between the stop and the delete.
	return e.stopAll(ctx, slices.DeleteFunc(subtree, func(b *blocks.Block) bool { return b.State.Settled() && b.Private.Process == "" }))
}

// Resume takes up an interrupted session and its subagents. It returns the message that continues its cut turn, if it had one.
func (e *Engine) Resume(ctx context.Context, id string) (*blocks.Message, error) {
	if _, err := e.session(id, "be resumed"); err != nil {
		return nil, err
	}
	return e.Trees.Resume(ctx, id)
}
