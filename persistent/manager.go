// Package persistent drives multi-turn sessions. One goroutine owns each block
// that has a process or work to do; any other block has no goroutine and no memory.
package persistent

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/sched"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/sessionrecovery"
)

// Config is what a Manager works with.
type Config struct {
	Env     *turn.Env
	Slots   *sched.Scheduler
	History *history.History
	// Tools returns the MCP servers for a block's next process.
	Tools func(context.Context, *blocks.Block) (map[string]agent.MCPServer, error)

	// IdleAfter is how long an idle process is kept. Zero keeps it until its slot is needed.
	IdleAfter time.Duration
	// StartTimeout and StallAfter are how long an agent may take to start, and to make progress.
	StartTimeout time.Duration
	StallAfter   time.Duration
}

// Manager is the owners of all sessions.
type Manager struct {
	config   Config
	env      *turn.Env
	recovery *sessionrecovery.Recovery
	closing  chan struct{}
	running  sync.WaitGroup

	mu       sync.Mutex
	owners   map[string]*owner
	detached map[string]bool // blocks whose processes were left to the next server
}

// New returns a manager that wakes a session whenever a message is committed to it.
func New(config Config) *Manager {
	m := &Manager{
		config: config, env: config.Env, recovery: sessionrecovery.New(config.Env),
		closing: make(chan struct{}), owners: map[string]*owner{}, detached: map[string]bool{},
	}
	m.env.Blocks.Observe(m.observe)
	return m
}

func (m *Manager) observe(tx *db.Tx, before, after *blocks.Block) error {
	if before == nil || after == nil || after.Kind != blocks.Session {
		return nil
	}
	if guards := after.Subagents; guards != nil && guards != before.Subagents && after.ParentID == nil {
		tx.OnCommit(func() { m.config.Slots.SetGroupLimit(after.ID, guards.Concurrency) })
	}
	hasMail := after.Private.QueuedMessages != before.Private.QueuedMessages || before.Private.Stopping && !after.Private.Stopping
	settled := after.State.Settled() && !before.State.Settled() && after.Private.Process != ""
	if id := after.ID; hasMail || settled {
		tx.OnCommit(func() { m.tell(id, nil) })
	}
	return nil
}

// Recover takes over the processes that outlived the last server, interrupts
// the sessions whose processes did not, and starts those that only waited.
func (m *Manager) Recover(ctx context.Context) error {
	var attached []*owner
	runnable, err := m.recovery.ScanOrphans(func(b *blocks.Block) bool {
		o := m.newOwner(b.ID)
		err := o.attach(ctx, b)
		if err == nil {
			attached = append(attached, o)
		} else if !errors.Is(err, proc.ErrGone) {
			m.env.Log.Error().Err(err).Str("block", b.ID).Msg("an agent could not be attached again")
		}
		return err == nil
	})
	m.mu.Lock()
	for _, o := range attached {
		m.launch(o)
	}
	m.mu.Unlock()
	for _, id := range runnable {
		m.tell(id, nil)
	}
	return err
}

// Close ends every process that cannot outlive the server, and puts the
// sessions that were cut under the interrupted banner.
func (m *Manager) Close() error {
	m.mu.Lock()
	close(m.closing)
	m.mu.Unlock()
	m.running.Wait()
	_, err := m.recovery.ScanOrphans(func(b *blocks.Block) bool { return m.detached[b.ID] })
	return err
}

// Cancel ends a session's turn, or else the one that is about to start, and keeps its process.
func (m *Manager) Cancel(ctx context.Context, id string) error {
	return m.ask(ctx, id, (*owner).cancel)
}

// Stop cancels a session's messages and ends its process tree.
func (m *Manager) Stop(ctx context.Context, id string) error {
	return m.ask(ctx, id, (*owner).stop)
}

// Answer resolves one of a session's requests.
func (m *Manager) Answer(ctx context.Context, id, requestID string, decision turn.Decision) error {
	return m.ask(ctx, id, func(o *owner) (condition, error) { return nil, o.answer(requestID, decision) })
}

// Withdraw cancels a message that has not started.
func (m *Manager) Withdraw(ctx context.Context, id, messageID string) error {
	return m.ask(ctx, id, func(o *owner) (condition, error) { return nil, o.withdraw(messageID) })
}

// ask runs a command on a block's own goroutine, and waits until it has taken effect.
func (m *Manager) ask(ctx context.Context, id string, run func(*owner) (condition, error)) error {
	c := &command{run: run, reply: make(chan error, 1)}
	if !m.tell(id, c) {
		return fault.ShuttingDown()
	}
	select {
	case err := <-c.reply:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// tell wakes a block's owner, starting one if need be, with a command unless c is nil. It never blocks.
func (m *Manager) tell(id string, c *command) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.isClosing() {
		return false
	}
	o := m.owners[id]
	if o == nil {
		o = m.newOwner(id)
		m.launch(o)
	}
	if c != nil {
		o.commands = append(o.commands, c)
	}
	select {
	case o.wake <- struct{}{}:
	default:
	}
	return true
}

func (m *Manager) launch(o *owner) {
	m.owners[o.id] = o
	m.running.Go(o.run)
}

func (m *Manager) takeCommands(o *owner) []*command {
	m.mu.Lock()
	defer m.mu.Unlock()
	commands := o.commands
	o.commands = nil
	return commands
}

// retire forgets an owner, unless it has been woken meanwhile.
func (m *Manager) retire(o *owner) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(o.wake) > 0 {
		return false
	}
	delete(m.owners, o.id)
	if o.detached {
		m.detached[o.id] = true
	}
	return true
}

func (m *Manager) isClosing() bool {
	select {
	case <-m.closing:
		return true
	default:
		return false
	}
}
