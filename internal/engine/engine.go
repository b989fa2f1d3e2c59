// Package engine holds the use cases that span kinds of block: create, change,
// stop, delete, resume and wait. It checks what a client asks for, and hands
// each block to its owner.
package engine

import (
	"context"
	"sync"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/oneshot"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workers"
	"github.com/belay/belay/persistent"
)

// Parts are what an Engine is made of.
type Parts struct {
	*turn.Env
	Catalog  *catalog.Catalog
	History  *history.History
	Sessions *persistent.Manager
	Trees    *delegate.Trees
	Workers  *workers.Pool
	Runs     *oneshot.Manager
}

// Engine carries out what clients ask.
type Engine struct {
	Parts

	trash   chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns an engine, which empties the trash in the background until it is closed.
func New(parts Parts) *Engine {
	ctx, stop := context.WithCancel(context.Background())
	e := &Engine{Parts: parts, trash: make(chan struct{}, 1), stop: stop}
	e.Blocks.Observe(func(tx *db.Tx, _, after *blocks.Block) error {
		if after == nil {
			tx.OnCommit(e.emptyTrashSoon)
		}
		return nil
	})
	e.emptyTrashSoon() // what the last server left
	e.running.Go(func() { e.emptyTrash(ctx) })
	return e
}

// Close stops the background work. What is left of it is done after the next start.
func (e *Engine) Close() error {
	e.stop()
	e.running.Wait()
	return nil
}

func (e *Engine) emptyTrashSoon() {
	select {
	case e.trash <- struct{}{}:
	default:
	}
}

func (e *Engine) emptyTrash(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.trash:
		}
		if err := e.Blocks.EmptyTrash(ctx); err != nil && ctx.Err() == nil {
			e.Log.Error().Err(err).Msg("the data of deleted blocks could not be removed")
		}
	}
}

// Block returns a block as it is now.
func (e *Engine) Block(id string) (*blocks.Block, error) { return blocks.Get(e.DB.Read, id) }

func (e *Engine) update(id string, change func(*blocks.Block) error) (b *blocks.Block, err error) {
	err = e.DB.Write(func(tx *db.Tx) error {
		b, err = e.Blocks.Update(tx, id, change)
		return err
	})
	return b, err
}
