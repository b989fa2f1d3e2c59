// Package review takes a block's work from its diff to its base: it reads the changes, keeps a
// person's comments beside their lines, and commits, updates, merges and pushes. Git itself is
// left to internal/workspace. What is added here is what that cannot know: which block works
// where, whether a turn is writing there, and the summary that a block shows.
package review

import (
	"context"
	"sync"

	"github.com/rs/zerolog"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/wake"
	"github.com/belay/belay/internal/workspace"
)

// Config is what a Desk works with.
type Config struct {
	DB      *db.DB
	Blocks  *blocks.Store
	Placer  *placement.Placer
	Catalog *catalog.Catalog
	Log     zerolog.Logger
}

// Desk is where the work of all blocks is reviewed and landed.
type Desk struct {
	config  Config
	looking wake.Locks[string] // by block, so that an older summary never replaces a newer

	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	busy   map[treeKey]*action
	latest map[string]*action // by block
	stale  map[string]bool    // the blocks whose summary is to be refreshed
	// refreshing says that a goroutine is working through stale.
	refreshing bool
}

// New returns a desk.
func New(config Config) *Desk {
	ctx, stop := context.WithCancel(context.Background())
	return &Desk{config: config, ctx: ctx, stop: stop, busy: map[treeKey]*action{}, latest: map[string]*action{}, stale: map[string]bool{}}
}

// Close cuts all that is under way, and waits for it to end.
func (d *Desk) Close() error {
	d.mu.Lock()
	d.stop()
	d.mu.Unlock()
	d.running.Wait()
	return nil
}

func (d *Desk) open(ctx context.Context, blockID string) (*blocks.Block, *workspace.Checkout, error) {
	b, err := blocks.Get(d.config.DB.Read, blockID)
	if err != nil {
		return nil, nil, err
	}
	tree, err := d.config.Placer.WorkingTree(ctx, b)
	return b, tree, err
}

// Diff returns what has changed in a block's working tree: in some paths or, with none, in all.
func (d *Desk) Diff(ctx context.Context, blockID string, against workspace.Against, paths []string) (workspace.Diff, error) {
	_, tree, err := d.open(ctx, blockID)
	if err != nil {
		return workspace.Diff{}, err
	}
	return tree.Diff(ctx, against, paths...)
}

// Lines returns a file on one side of a block's diff.
func (d *Desk) Lines(ctx context.Context, blockID string, against workspace.Against, side workspace.Side, path string) ([]string, error) {
	_, tree, err := d.open(ctx, blockID)
	if err != nil {
		return nil, err
	}
	return tree.Lines(ctx, against, side, path)
}
