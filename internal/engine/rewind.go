package engine

import (
	"context"
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/turnfiles"
	"github.com/belay/belay/internal/workspace"
)

// forkAfterTurn gives a planned fork the past up to the end of a turn and, in a worktree, the files as that left them.
func (e *Engine) forkAfterTurn(ctx context.Context, sourceID string, fork *placement.Draft, request NewFork) error {
	source, err := e.history.UpToDate(ctx, sourceID)
	if err != nil {
		return err
	}
	last, err := e.env.Find(ctx, source, "after_turn", request.AfterTurn)
	if err != nil {
		return err
	}
	if last.Running() {
		return fault.New(fault.Conflict, "block_busy", "after_turn: turn %d has not ended", last.N)
	}
	at, err := turn.BoundaryAfter(e.env.DB.Read, source, last.LastSeq)
	if err != nil {
		return err
	}
	var files turnfiles.Recorded
	if request.Worktree {
		if files, err = e.recorded(ctx, source, last); err != nil {
			return err
		}
		request.StartAt = files.Head
	}

	if err := e.placer.Open(ctx, fork, request.Checkout); err != nil {
		return err
	}
	if request.Worktree {
		err = e.checkOut(ctx, files, fork.Worktree.Path)
	}
	if err == nil {
		err = e.history.ForkAt(ctx, source, fork.Block, at, func(tx *db.Tx) error { return e.placer.Create(tx, fork) })
	}
	if err != nil {
		e.placer.Abandon(ctx, fork)
		return fmt.Errorf("fork block %s after turn %d: %w", sourceID, last.N, err)
	}
	return nil
}

// recorded returns where a turn's snapshots are, once any that are being taken are.
func (e *Engine) recorded(ctx context.Context, b *blocks.Block, t turn.Turn) (turnfiles.Recorded, error) {
	if err := e.snapshots.Settle(ctx, b.ID); err != nil {
		return turnfiles.Recorded{}, err
	}
	return turnfiles.Of(e.env.DB.Read, b, t)
}

func (e *Engine) checkOut(ctx context.Context, files turnfiles.Recorded, worktree string) error {
	store, err := e.snapshots.Store(ctx, files.Store)
	if err != nil {
		return err
	}
	store.Top = worktree
	return store.CheckOut(ctx, files.Finish)
}

// TurnChange returns what one of a block's turns did to the files.
func (e *Engine) TurnChange(ctx context.Context, id string, n int64) (workspace.Trees, error) {
	b, err := e.Block(id)
	if err != nil {
		return workspace.Trees{}, err
	}
	t, err := e.env.Find(ctx, b, "turn", n)
	if err != nil {
		return workspace.Trees{}, err
	}
	files, err := e.recorded(ctx, b, t)
	if err != nil {
		return workspace.Trees{}, err
	}
	store, err := e.snapshots.Store(ctx, files.Store)
	if err != nil {
		return workspace.Trees{}, err
	}
	trees, err := store.Trees(ctx, files.Change)
	change := workspace.Trees{Host: store.Host, Dir: store.Dir, Old: string(trees.Before), New: string(trees.After)}
	for _, f := range trees.LeftOut {
		change.LeftOut = append(change.LeftOut, workspace.FileDiff{Path: string(f.Path), Status: f.Status})
	}
	return change, err
}
