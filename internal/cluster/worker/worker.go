// Package worker runs agents for a server, and keeps their output in JetStream
// until that server has stored it. The agents go on while the server is away,
// and end with the worker.
package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wake"
)

const (
	// stopGrace is how long agents have to save when the worker is stopped.
	stopGrace = 5 * time.Second
	// drainTimeout is how long it then waits for the server to take their last output.
	drainTimeout = 2 * time.Second
	// readBeat is shorter than a server's own, since what a worker reads has further to go.
	readBeat = wake.Beat(24 * time.Millisecond)
)

// Config is how a worker runs.
type Config struct {
	// DataDir holds its join string: see SaveJoin. The caller must have the directory to itself.
	DataDir string
	Slots   int
	// Buffer is how many bytes of each agent's output are kept while the server is away.
	Buffer int64
	// KeepFor, unless zero, is how long agents go on without a server. The worker
	// then stops, and stops sooner if it has no agents.
	KeepFor time.Duration
	// Will, unless nil, is the arguments that make this binary call DeliverWill.
	Will    []string
	Version string
	Log     zerolog.Logger
}

type worker struct {
	Config
	storeID  string
	instance string
	local    *proc.Local
	broker   *broker
	fail     context.CancelCauseFunc

	relays   sync.WaitGroup
	mu       sync.Mutex
	changed  *sync.Cond // for any of the following, and for agents' backlogs
	agents   map[string]*agent
	linked   bool
	stopping bool
}

var errAbandoned = errors.New("no server has come back")

// Run is a worker until ctx ends, it is removed from its server, or it cannot keep output.
func Run(ctx context.Context, config Config) error {
	if _, err := LoadJoin(config.DataDir); err != nil {
		return err
	}
	storeID, err := loadStoreID(config.DataDir)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	w := &worker{Config: config, storeID: storeID, instance: rand.Text(), fail: fail, agents: map[string]*agent{}}
	w.changed = sync.NewCond(&w.mu)
	if err := recordIdentity(w.DataDir); err != nil {
		return err
	}

	toolsURL, closeTools, err := w.serveTools(ctx)
	if err != nil {
		return err
	}
	defer closeTools()
	if w.local, err = proc.NewLocal(proc.LocalConfig{DataDir: w.DataDir, ToolsURL: toolsURL, Log: w.Log, ReadBeat: readBeat}); err != nil {
		return err
	}
	defer w.local.Close()
	if err := w.local.Sweep(ctx); err != nil {
		return err
	}
	if w.broker, err = startBroker(w.DataDir, w.Log); err != nil {
		return err
	}
	defer w.broker.close()
	if err := w.recoverOutput(ctx); err != nil {
		return fmt.Errorf("read the buffer: %w", err)
	}
	if err := w.broker.serve(w.handlers()); err != nil {
		return err
	}
	if err := w.leaveWill(ctx); err != nil {
		return err
	}
	return w.serve(ctx)
}

func (w *worker) serve(ctx context.Context) error {
	// The link outlasts ctx, so that the server hears how the agents ended.
	linking, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	var link sync.WaitGroup
	link.Go(func() { w.fail(w.stayLinked(linking)) })
	<-ctx.Done()
	w.Log.Info().AnErr("cause", context.Cause(ctx)).Msg("stopping")
	w.stopAgents()
	hangUp()
	link.Wait()
	if cause := context.Cause(ctx); errors.Is(cause, wire.ErrRevoked) || errors.Is(cause, errCannotBuffer) {
		return cause
	}
	return nil
}

func (w *worker) stopAgents() {
	// First, or the server would fill each slot that this frees.
	_ = w.broker.conn.Publish(wire.LeavingSubject, nil)
	w.update(func() {
		w.stopping = true
		for _, a := range w.agents {
			if a.running() {
				a.process.Terminate(stopGrace)
			}
		}
	})
	w.relays.Wait()

	var late bool
	defer time.AfterFunc(drainTimeout, func() { w.update(func() { late = true }) }).Stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.linked && len(w.agents) > 0 && !late {
		w.changed.Wait()
	}
}

// update makes a change that someone may be waiting for.
func (w *worker) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	w.changed.Broadcast()
}

func (w *worker) handlers() []wire.Handler {
	host := w.local
	return []wire.Handler{
		wire.Stat.Handle(host.Stat),
		wire.List.Handle(host.List),
		wire.Glob.Handle(func(ctx context.Context, p wire.Paths) ([]proc.FileInfo, error) {
			return host.Glob(ctx, p.First, p.Second)
		}),
		wire.ReadAt.Handle(func(ctx context.Context, r wire.Range) ([]byte, error) {
			return host.ReadAt(ctx, r.Path, r.Offset, r.Limit)
		}),
		wire.WriteAt.Handle(func(ctx context.Context, r wire.Range) (wire.None, error) {
			return false, host.WriteAt(ctx, r.Path, r.Offset, r.Data)
		}),
		wire.Rename.Handle(func(ctx context.Context, p wire.Paths) (wire.None, error) {
			return false, host.Rename(ctx, p.First, p.Second)
		}),
		wire.Remove.Handle(func(ctx context.Context, path string) (wire.None, error) { return false, host.Remove(ctx, path) }),
		wire.RemoveAll.Handle(func(ctx context.Context, path string) (wire.None, error) { return false, host.RemoveAll(ctx, path) }),
		wire.Run.Handle(host.Run),
		wire.LookPath.Handle(host.LookPath),
		wire.Getenv.Handle(host.Getenv),

		wire.Start.Handle(w.start),
		wire.Attach.Handle(w.attach),
		wire.Control.Handle(w.control),
		wire.Lingering.Handle(w.lingering),
		wire.Processes.Handle(w.list),
		wire.Release.Handle(w.release),
	}
}
