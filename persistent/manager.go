// Package persistent drives sessions: conversations of many turns, whose process may come and go.
//
// One goroutine, the owner, acts on each session that has a process or work to do;
// any other has no goroutine and no memory. The owner is a state machine: state.go
// has its states and moves, and owner.go its loop. Two files hold the ways back from a failure:
//
//   - resume_failed.go: the CLI says "No conversation found", the block gets
//     session:resume_failed, and the conversation is restored.
//   - interrupted.go: the server died in mid-turn, and a person resumes the session.
//
// Make a Manager with NewManager, pass it the facts that its On methods take,
// and call Recover before serving. Never call it from inside a transaction: its methods wait for one.
package persistent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/sched"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/turnfiles"
	"github.com/belay/belay/internal/wake"
	"github.com/belay/belay/sessionrecovery"
)

// Config is what a Manager works with.
type Config struct {
	Env     *turn.Env
	Slots   *sched.Scheduler
	History *history.History
	// Snapshots, unless nil, records what each turn does to the files.
	Snapshots *turnfiles.Recorder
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
	config    Config
	env       *turn.Env
	recovery  *sessionrecovery.Recovery
	ctx       context.Context // ends at Close
	shutDown  context.CancelFunc
	running   sync.WaitGroup
	scheduled chan struct{} // wakes queueScheduled
	recovered atomic.Bool   // set as Recover begins

	mu       sync.Mutex
	owners   map[string]*owner
	detached map[string]bool // blocks whose processes were left to the next server
}

// NewManager returns a manager. It starts nothing until it recovers.
func NewManager(config Config) *Manager {
	ctx, shutDown := context.WithCancel(context.Background())
	return &Manager{
		config: config, env: config.Env, recovery: sessionrecovery.New(config.Env), ctx: ctx, shutDown: shutDown,
		scheduled: make(chan struct{}, 1), owners: map[string]*owner{}, detached: map[string]bool{},
	}
}

// OnWorkChanged wakes the session's owner. Before Recover it leaves that to the scan, which may find the session cut.
func (m *Manager) OnWorkChanged(tx *db.Tx, f fact.WorkChanged) error {
	if m.recovered.Load() {
		tx.OnCommit(func() { m.tell(f.BlockID, nil) })
	}
	return nil
}

// OnGuardsChanged applies a tree's new concurrency to the subagents that wait for a slot.
func (m *Manager) OnGuardsChanged(tx *db.Tx, f fact.GuardsChanged) error {
	tx.OnCommit(func() { m.config.Slots.SetGroupLimit(f.BlockID, f.Concurrency) })
	return nil
}

// Recover takes over the processes that outlived the last server, interrupts
// the sessions whose processes did not, and starts those that only waited.
func (m *Manager) Recover(ctx context.Context) error {
	m.recovered.Store(true)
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
	if err != nil {
		return fmt.Errorf("look for the sessions that were cut: %w", err)
	}
	m.running.Go(m.queueScheduled)
	return nil
}

// Close ends every process that cannot outlive the server, and puts the
// sessions that were cut under the interrupted banner.
func (m *Manager) Close() error {
	m.mu.Lock()
	m.shutDown()
	m.mu.Unlock()
	m.running.Wait()
	if !m.recovered.Load() {
		return nil // a start that failed has not looked for the processes that outlived the last server
	}
	if _, err := m.recovery.ScanOrphans(func(b *blocks.Block) bool { return m.detached[b.ID] }); err != nil {
		return fmt.Errorf("mark the sessions that the shutdown cut: %w", err)
	}
	return nil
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

// AwaitOwner returns once a session's owner has acted on what is stored, and so has asked for any slot that it needs.
func (m *Manager) AwaitOwner(ctx context.Context, id string) error {
	return m.ask(ctx, id, func(*owner) (condition, error) { return func() bool { return true }, nil })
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
	if m.ctx.Err() != nil {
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
	wake.Up(o.woken)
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
	if len(o.woken) > 0 {
		return false
	}
	delete(m.owners, o.id)
	if o.state == detached {
		m.detached[o.id] = true
	}
	return true
}
