// Package engine holds the use cases that span kinds of block: create, change,
// stop, delete, resume and wait. It checks what a client asks for, and hands each
// block to its owner. It keeps no state and runs nothing in the background.
package engine

import (
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/oneshot"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/review"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/turnfiles"
	"github.com/belay/belay/internal/workers"
	"github.com/belay/belay/persistent"
)

// Config is what an Engine works with.
type Config struct {
	Env      *turn.Env
	Catalog  *catalog.Catalog
	History  *history.History
	Placer   *placement.Placer
	Review   *review.Desk
	Sessions *persistent.Manager
	Trees    *delegate.Trees
	Runs     *oneshot.Manager
	Workers  *workers.Pool

	Snapshots *turnfiles.Recorder
	// ContinueAfterLimit is the default for new sessions.
	ContinueAfterLimit bool
}

// Engine carries out what clients ask.
type Engine struct {
	env      *turn.Env
	catalog  *catalog.Catalog
	history  *history.History
	placer   *placement.Placer
	review   *review.Desk
	sessions *persistent.Manager
	trees    *delegate.Trees
	runs     *oneshot.Manager
	workers  *workers.Pool

	snapshots          *turnfiles.Recorder
	continueAfterLimit bool
}

// New returns an engine.
func New(c Config) *Engine {
	return &Engine{
		env: c.Env, catalog: c.Catalog, history: c.History, placer: c.Placer, review: c.Review, snapshots: c.Snapshots,
		sessions: c.Sessions, trees: c.Trees, runs: c.Runs, workers: c.Workers, continueAfterLimit: c.ContinueAfterLimit,
	}
}

// Block returns a block as it is now.
func (e *Engine) Block(id string) (*blocks.Block, error) { return blocks.Get(e.env.DB.Read, id) }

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
