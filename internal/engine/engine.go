// Package engine holds the use cases that span kinds of block: create, change,
// stop, delete, resume and wait. It checks what a client asks for, and hands each
// block to its owner. It keeps no state and runs nothing in the background.
package engine

import (
	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/fault"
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

// session returns a block that must be a session in order to do what is asked.
func (e *Engine) session(id, what string) (*blocks.Block, error) {
	b, err := e.Block(id)
	if err == nil && b.Kind != blocks.Session {
		err = notForRuns(what)
	}
	return b, err
}

func notForRuns(what string) error {
	return fault.New(fault.Conflict, "not_a_session", "this block is a run: only a session can %s", what)
}
