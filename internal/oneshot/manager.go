// Package oneshot drives single-turn runs, and batches of them. An attempt
// starts the CLI, gives it one prompt, and kills its tree at once when it has
// reported, is stopped or runs out of time: nothing here waits for a polite exit.
//
// The database says what is to be done. A goroutine exists only for a run that
// is under way or queued on its own, and for a batch that has items to start.
package oneshot

import (
	"context"
	"sync"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/sched"
	"github.com/belay/belay/internal/turn"
)

// tryAgainAfter spaces out the tries at something that must not be given up, such as storing an outcome.
const tryAgainAfter = time.Second

// Config is what a Manager works with.
type Config struct {
	Env   *turn.Env
	Slots *sched.Scheduler
	// Place returns the block, not yet stored, that a spec asks for: its agent,
	// worker and directory chosen, and its settings checked.
	Place func(context.Context, runspec.Spec) (*blocks.Block, error)
}

// Manager is the owners of all runs and batches.
type Manager struct {
	env   *turn.Env
	slots *sched.Scheduler
	place func(context.Context, runspec.Spec) (*blocks.Block, error)

	ctx      context.Context // ends at Close
	shutDown context.CancelCauseFunc
	running  sync.WaitGroup

	mu          sync.Mutex
	owners      map[string]*owner        // by block
	dispatchers map[string]chan struct{} // by batch: wakes its dispatcher
	waiters     map[string]map[chan struct{}]struct{}
}

// owner is the goroutine that drives one run.
type owner struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
}

// cut, as the cause of an owner's cancellation, is the result that its run gets.
type cut struct{ result event.Result }

func (c cut) Error() string { return c.result.Error.Message }

func cutResult(ctx context.Context) event.Result { return context.Cause(ctx).(cut).result } //nolint:errorlint // never wrapped

func stopped() event.Result { return event.CutShort(event.StatusCancelled, "The run was stopped.") }

func interrupted() event.Result {
	return event.CutShort(event.StatusInterrupted, "The server stopped during this run.")
}

// New returns a manager. It starts nothing before Recover.
func New(config Config) *Manager {
	m := &Manager{
		env: config.Env, slots: config.Slots, place: config.Place,
		owners: map[string]*owner{}, dispatchers: map[string]chan struct{}{}, waiters: map[string]map[chan struct{}]struct{}{},
	}
	m.ctx, m.shutDown = context.WithCancelCause(context.Background())
	m.env.Blocks.Observe(m.observe)
	return m
}

// Close kills every process that cannot outlive the server, whose runs are then
// interrupted. What is queued stays so, for the next server.
func (m *Manager) Close() error {
	m.mu.Lock()
	m.shutDown(cut{interrupted()})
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
	m.mu.Lock()
	defer m.mu.Unlock()
	o := m.owners[id]
	if o == nil {
		done := make(chan struct{})
		close(done)
		return done
	}
	o.cancel(cut{result})
	return o.done
}

// insist repeats a step until it works, its subject is deleted or the server
// shuts down, so that a full disk delays a run and never strands it.
func (m *Manager) insist(id string, step func() error) bool {
	for logged := false; ; logged = true {
		err := step()
		if err == nil || fault.Is(err, fault.NotFound) {
			return err == nil
		}
		if !logged {
			m.env.Log.Error().Err(err).Str("id", id).Msg("a run or batch is held up, and will be tried again")
		}
		if !sleepUntil(m.ctx, time.Now().Add(tryAgainAfter)) {
			return false
		}
	}
}

func (m *Manager) insistOnWrite(id string, write func(*db.Tx) error) bool {
	return m.insist(id, func() error { return m.env.DB.Write(write) })
}

// sleepUntil returns false if ctx ends first.
func sleepUntil(ctx context.Context, when time.Time) bool {
	select {
	case <-time.After(time.Until(when)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
