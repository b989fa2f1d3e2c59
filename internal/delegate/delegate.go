// Package delegate lets a session, the lead, hand tasks to subagents, each of which is a session with a parent.
//
// It keeps no tree in memory. Its On methods handle the facts of a change to a
// subagent, and write whatever follows in that transaction, so a crash can
// neither lose a completion nor repeat one. It starts no process: a message in a
// subagent's inbox does that. Call Repair before the sessions recover and Recover
// after, to finish what the last server had begun with a whole subtree.
package delegate

import (
	"cmp"
	"context"
	"sync"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/bodies"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/wake"
)

// Sessions drives single sessions.
type Sessions interface {
	Stop(ctx context.Context, id string) error
	Resume(ctx context.Context, id, note string) (*blocks.Message, error)
}

// Config is what Trees works with.
type Config struct {
	*turn.Env
	Sessions Sessions
	Placer   *placement.Placer
	Keys     Keys
	Bodies   *bodies.Budget
	// Known are the agents that a lead is told of, where they are installed.
	Known []agent.Agent
	// RoleDirs hold the user's own roles, on the server's machine.
	RoleDirs []string
	Version  string
}

// Trees starts, links and stops subagents.
type Trees struct {
	Config

	ctx      context.Context // ends at Close
	shutDown context.CancelFunc
	mu       sync.Mutex // orders inBackground and Close
	running  sync.WaitGroup
	locks    wake.Locks[string] // by the top of a tree
}

// New returns the trees of the blocks in config.
func New(config Config) *Trees {
	ctx, shutDown := context.WithCancel(context.Background())
	return &Trees{Config: config, ctx: ctx, shutDown: shutDown}
}

// Close gives up the stops and sweeps that are under way. They are finished after the next start.
func (t *Trees) Close() error {
	t.mu.Lock()
	t.shutDown()
	t.mu.Unlock()
	t.running.Wait()
	return nil
}

// inBackground starts work that Close waits for, and reports whether it was in time to.
func (t *Trees) inBackground(work func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return false
	}
	t.running.Go(work)
	return true
}

// Sender says on whose word something is done.
type Sender int

// The senders.
const (
	Person Sender = iota
	Agent         // that of the block itself
)

// actor returns a block, if it may now act on its tree. A tool call can arrive
// after its turn was stopped, and must then start nothing.
func actor(r db.Reader, id string, by Sender) (*blocks.Block, error) {
	b, err := blocks.Get(r, id)
	if err == nil {
		err = checkNotStopping(r, b)
	}
	if err == nil && by == Agent && !b.HasWork() {
		err = fault.New(fault.Conflict, "not_running", "this block's turn has ended")
	}
	return b, err
}

// checkNotStopping refuses a block in a subtree that is being stopped. One that had finished has no mark of its own.
func checkNotStopping(r db.Reader, b *blocks.Block) error {
	line, err := lineage(r, b)
	for _, above := range line {
		if above.Private.Stopping {
			return fault.New(fault.Conflict, "stopping", "%q is being stopped; try again once it has ended", cmp.Or(above.Name, above.ID))
		}
	}
	return err
}

// lineage returns a block and its ancestors, from itself up.
func lineage(r db.Reader, b *blocks.Block) ([]*blocks.Block, error) {
	line := []*blocks.Block{b}
	for b.ParentID != nil {
		var err error
		if b, err = blocks.Get(r, *b.ParentID); err != nil {
			return nil, err
		}
		line = append(line, b)
	}
	return line, nil
}
