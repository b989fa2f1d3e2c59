package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/proc"
)

// Cancel ends a block's turn, and returns the block once it has ended.
func (e *Engine) Cancel(ctx context.Context, id string) (*blocks.Block, error) {
	b, err := e.session(id, "cancel a turn and go on; stop it instead")
	if err != nil {
		return nil, err
	}
	if err := e.order(ctx, b, e.sessions.Cancel); err != nil {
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
	if err := e.review.Cancel(context.WithoutCancel(ctx), b.ID); err != nil {
		return err
	}
	if b.InTree() {
		return e.order(context.WithoutCancel(ctx), b, e.trees.Stop)
	}
	return e.stopAll(ctx, []*blocks.Block{b})
}

// stopAll stops blocks side by side, and carries on if the client hangs up.
func (e *Engine) stopAll(ctx context.Context, list []*blocks.Block) error {
	ctx = context.WithoutCancel(ctx)
	var stops errgroup.Group
	for _, b := range list {
		stop := e.sessions.Stop
		if b.Kind == blocks.Run {
			stop = e.runs.Stop
		}
		stops.Go(func() error { return fault.OKIfDeleted(e.order(ctx, b, stop)) })
	}
	return stops.Wait()
}

// Delete ends a block's processes, and removes it with its subtree. fate is for a worktree that no other block holds.
func (e *Engine) Delete(ctx context.Context, id string, fate placement.Fate) error {
	top, err := e.Block(id)
	if err != nil {
		return err
	}
	group := placement.Subtree(id)
	if err := e.placer.CheckDelete(ctx, group, fate); err != nil {
		return err
	}
	if err := e.stopTree(ctx, top); err != nil {
		return err
	}
	// The agent may have written something before it stopped.
	if err := e.placer.CheckDelete(ctx, group, fate); err != nil {
		return err
	}
	workspaces, err := e.deleteTree(context.WithoutCancel(ctx), id, fate)
	e.placer.RemoveFiles(ctx, workspaces)
	return err
}

// deleteTree removes a subtree, and returns the workspaces that this releases. Their files stay until its last process has ended.
func (e *Engine) deleteTree(ctx context.Context, id string, fate placement.Fate) (workspaces []string, err error) {
	unpin, err := e.placer.Pin(ctx, placement.Subtree(id))
	if err != nil {
		return nil, err
	}
	defer unpin()
	workspaces, restarted, err := e.trees.Delete(id, fate)
	if err != nil {
		err = fmt.Errorf("delete block %s: %w", id, err)
	}
	// A message may have started a process between the stop and the delete.
	return workspaces, cmp.Or(err, e.stopAll(ctx, restarted))
}

// PreviewDelete says what deleting a block would remove from the disk.
func (e *Engine) PreviewDelete(ctx context.Context, id string) (placement.Deletion, error) {
	if _, err := e.Block(id); err != nil {
		return placement.Deletion{}, err
	}
	return e.placer.Preview(ctx, placement.Subtree(id))
}

// Resume takes up an interrupted session and its subagents. It returns the message that continues its cut turn, if it had one.
func (e *Engine) Resume(ctx context.Context, id string) (*blocks.Message, error) {
	if _, err := e.session(id, "be resumed"); err != nil {
		return nil, err
	}
	return e.trees.Resume(ctx, id)
}

// order gives a block's owner an order and waits for its effect, but not for a worker that is silent.
func (e *Engine) order(ctx context.Context, b *blocks.Block, give func(ctx context.Context, id string) error) error {
	if b.Private.Process == "" && b.Private.BusyChildren == 0 { // subagents work where their lead does
		return give(ctx, b.ID)
	}
	ctx, cancel := e.workers.UntilSilent(ctx, b.Worker)
	defer cancel()
	err := give(ctx, b.ID)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, proc.ErrUnreachable) {
		return fault.New(fault.Unavailable, event.ReasonWorkerSilent,
			"%v; its agent is told as soon as it does. If it is gone for good, remove the worker", cause)
	}
	return err
}
