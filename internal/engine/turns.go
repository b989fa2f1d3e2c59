package engine

import (
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/turnfiles"
	"github.com/belay/belay/internal/workspace"
)

// Turns returns a page of a block's turns, oldest first, and the cursor of the next.
func (e *Engine) Turns(ctx context.Context, id string, q turn.Query) ([]turn.Turn, *string, error) {
	turns, next, err := e.env.List(ctx, id, q)
	if err != nil {
		return nil, nil, err
	}
	b, err := e.Block(id)
	if err != nil {
		return nil, nil, err
	}
	return turns, next, turnfiles.Describe(e.env.DB.Read, b, turns)
}

// recorded returns where a turn's snapshots are, once any that are being taken are.
func (e *Engine) recorded(ctx context.Context, b *blocks.Block, t turn.Turn) (turnfiles.Recorded, error) {
	if err := e.snapshots.Settle(ctx, b.ID); err != nil {
		return turnfiles.Recorded{}, err
	}
	return turnfiles.Of(e.env.DB.Read, b, t)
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
