// Package oneshot drives runs: blocks of a single turn. An attempt starts the CLI,
// gives it one prompt, and kills its tree at once when it has reported, is stopped
// or runs out of time: nothing here waits for a polite exit. An attempt that has checks, or
// a working tree of its own, is then assessed, and keeps its slot until that is over.
//
// The database says what is to be done. A goroutine exists only for a run that is
// under way, or queued on its own and not for a usage limit. When a batch's items start is left to
// internal/batches, which hears how each attempt went through facts.
package oneshot

import (
	"context"
	"sync"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/limits"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/sched"
	"github.com/belay/belay/internal/setup"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/wake"
)

// Config is what a Manager works with.
type Config struct {
	Env     *turn.Env
	Slots   *sched.Scheduler
	Placer  *placement.Placer
	Workers setup.Hosts
	Limits  *limits.Keeper
}

// Manager is the owners of all runs.
type Manager struct {
	env     *turn.Env
	slots   *sched.Scheduler
	placer  *placement.Placer
	workers setup.Hosts
	limits  *limits.Keeper

	ctx      context.Context // ends at Close
	shutDown context.CancelCauseFunc
	running  sync.WaitGroup

	// freed has the ids of the runs whose attempt has lost its files to makeRoom.
	freed sync.Map

	mu     sync.Mutex
	owners map[string]*owner // by block
}

// owner is the goroutine that drives one run.
type owner struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
}

// killed, as the cause of an owner's cancellation, holds the result that its run gets.
type killed struct{ result event.Result }

func (k killed) Error() string { return k.result.Error.Message }

func whyKilled(ctx context.Context) event.Result { return context.Cause(ctx).(killed).result } //nolint:errorlint // never wrapped

func stopped() event.Result { return event.CutShort(event.StatusCancelled, "The run was stopped.") }

func interrupted() event.Result {
	return event.CutShort(event.StatusInterrupted, "The server stopped during this run.")
}

func workerLost() event.Result {
	return event.CutShort(event.StatusInterrupted, "Its worker was lost during this run.")
}

func diskFull() event.Result {
	return event.Failed(event.CodeStorage, "The disk under the data directory is full.")
}

// New returns a manager. It starts nothing before Recover.
func New(config Config) *Manager {
	ctx, shutDown := context.WithCancelCause(context.Background())
	return &Manager{
		env: config.Env, workers: config.Workers, slots: config.Slots, placer: config.Placer, limits: config.Limits,
		ctx: ctx, shutDown: shutDown, owners: map[string]*owner{},
	}
}

// Close kills every process that cannot outlive the server, whose runs are then
// interrupted. What is queued stays so, for the next server.
func (m *Manager) Close() error {
	m.mu.Lock()
	m.shutDown(killed{interrupted()})
	m.mu.Unlock()
	m.running.Wait()
	return nil
}

// own gives a run a goroutine. While the server shuts down it does not, and
// the next server finds the run as it is stored.
func (m *Manager) own(id string, drive func(context.Context)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancelCause(m.ctx)
	o := &owner{cancel: cancel, done: make(chan struct{})}
	m.owners[id] = o
	m.running.Go(func() {
		defer close(o.done)
		defer cancel(nil)
		drive(ctx)
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.owners[id] == o { // its batch may have started it again already
			delete(m.owners, id)
		}
	})
}

// kill has a run's owner end it with this result. The channel closes once it has.
func (m *Manager) kill(id string, result event.Result) <-chan struct{} {
	o := m.ownerOf(id)
	o.cancel(killed{result})
	return o.done
}

// ownerOf returns, for a run without an owner, one that is already done.
func (m *Manager) ownerOf(id string) *owner {
	m.mu.Lock()
	defer m.mu.Unlock()
	if o := m.owners[id]; o != nil {
		return o
	}
	none := &owner{cancel: func(error) {}, done: make(chan struct{})}
	close(none.done)
	return none
}

func (m *Manager) retry(id string, step func() error) bool {
	return wake.Retry(m.ctx, m.env.Log, id, step)
}

// retryWrite must not be called while the run has a process, since it may take the attempt's files.
func (m *Manager) retryWrite(id string, write func(*db.Tx) error) bool {
	return m.retry(id, func() error {
		err := m.env.DB.Write(write)
		if fault.Is(err, fault.StorageFull) && m.makeRoom(id) {
			err = m.env.DB.Write(write)
		}
		return err
	})
}
