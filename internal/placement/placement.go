// Package placement is the one way in and the one way out for every block: it
// chooses a block's agent, machine and directory, gives it a workspace, and lets go of that at its end.
//
// A block comes in three steps. Place checks a request and returns a Draft, and
// changes nothing. Open makes its worktree or its snapshot. Create stores it, in the
// caller's transaction. If that fails after Open, call Abandon. Only Create may run on the writer.
//
// It leaves by Delete, in a transaction. The last block to hold a workspace releases
// it, and its files are removed afterwards: if need be, by the next server.
package placement

import (
	"context"
	"fmt"
	"sync"

	"github.com/rs/zerolog"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/setup"
	"github.com/belay/belay/internal/wake"
	"github.com/belay/belay/internal/workspace"
)

// Config is what a Placer works with.
type Config struct {
	DB      *db.DB
	Files   *filestore.Store
	Blocks  *blocks.Store
	Setup   *setup.Runner
	Catalog *catalog.Catalog
	Workers Workers
	Log     zerolog.Logger
}

// Workers is the machines that a block can be put on.
type Workers interface {
	proc.Hosts
	// Candidates returns those that "any" may mean, the best first.
	Candidates() ([]string, error)
}

// Placer places and deletes blocks.
type Placer struct {
	config     Config
	workspaces *workspace.Manager
	removing   wake.Locks[string] // by workspace
	upgraded   chan struct{}      // closed once every block of format 1 has its workspace
	trash      chan struct{}

	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns a placer. It places nothing in a repository before Recover.
func New(config Config) *Placer {
	ctx, stop := context.WithCancel(context.Background())
	return &Placer{
		config: config, workspaces: workspace.NewManager(config.Workers),
		upgraded: make(chan struct{}), trash: make(chan struct{}, 1), ctx: ctx, stop: stop,
	}
}

// Recover releases the workspaces that the last server opened for blocks that it
// never stored, and begins the work that is done in the background. It runs before serving.
func (p *Placer) Recover() error {
	var blockless []string
	if err := p.config.DB.Read.Select(&blockless, `SELECT id FROM workspaces WHERE state = 'opening'`); err != nil {
		return fmt.Errorf("find the workspaces that have no block: %w", err)
	}
	for _, id := range blockless {
		if err := p.config.DB.Write(func(tx *db.Tx) error { return p.abandon(tx, id) }); err != nil {
			return err
		}
	}
	p.running.Go(p.upgrade)
	p.running.Go(p.emptyTrash)
	p.running.Go(func() { _ = p.workspaces.ClearScratch(p.ctx, "") }) // or else at the next start
	return nil
}

// AwaitReady returns once every block has its workspaces. That takes time only at the first start after an upgrade.
func (p *Placer) AwaitReady(ctx context.Context) error { return wake.Await(ctx, p.upgraded) }

// Close stops the background work. What is left of it is done after the next start.
func (p *Placer) Close() error {
	p.stop()
	p.running.Wait()
	return nil
}
