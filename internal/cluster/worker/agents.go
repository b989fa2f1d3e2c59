package worker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wake"
)

// agent is a process and its output. It is held until the server releases it.
type agent struct {
	started chan struct{} // closed once the next three are final
	err     error
	stream  jetstream.Stream
	process proc.Process // nil if it ended with an earlier worker

	broken error           // why its stream takes no more; only its relay uses this and unsent
	unsent []wire.Numbered // what the stream did not take
	stored atomic.Uint64   // the number of the last message in its stream
	missed chan struct{}   // tells its relay that what was sent direct may not have arrived

	// held ends with its release, and with it any wait for its stream: one that is being deleted may never answer.
	held    context.Context
	release context.CancelFunc

	// Guarded by the worker's mutex.
	exited  bool
	direct  bool // as the server last asked
	backlog backlog
}

func newAgent() *agent {
	a := &agent{started: make(chan struct{}), missed: make(chan struct{}, 1)}
	a.held, a.release = context.WithCancel(context.Background())
	return a
}

func (a *agent) id() string { return wire.ProcessOf(a.stream.CachedInfo().Config.Name) }

func (a *agent) running() bool { return a.process != nil && !a.exited }

func (w *worker) start(ctx context.Context, spec proc.Spec) (int, error) {
	w.mu.Lock()
	if w.stopping {
		w.mu.Unlock()
		return 0, proc.ErrUnreachable
	}
	// One that ended with an earlier worker, before the server heard that it had started, has had no input, and starts again.
	a := w.agents[spec.ID]
	if a == nil || a.process == nil && a.exited {
		a = newAgent()
		w.agents[spec.ID] = a
		w.relays.Go(func() { w.runAgent(ctx, a, spec) })
	}
	w.mu.Unlock()
	<-a.started
	if a.err != nil {
		return 0, a.err
	}
	return a.process.PID(), nil
}

func (w *worker) runAgent(ctx context.Context, a *agent, spec proc.Spec) {
	var process proc.Process
	if a.stream, a.err = w.broker.newStream(ctx, spec.ID); a.err == nil {
		process, a.err = w.local.Start(ctx, spec)
	}
	w.update(func() {
		a.process = process
		if a.running() && w.stopping {
			process.Kill()
		}
	})
	close(a.started)
	if a.err == nil {
		w.relay(a)
	}
}

// find returns an agent whose start has succeeded.
func (w *worker) find(id string) (*agent, error) {
	w.mu.Lock()
	a := w.agents[id]
	w.mu.Unlock()
	if a != nil {
		<-a.started
		if a.err == nil {
			return a, nil
		}
	}
	return nil, fmt.Errorf("process %s: %w", id, proc.ErrGone)
}

func (w *worker) attach(_ context.Context, at wire.Position) (int, error) {
	a, err := w.find(at.ID)
	if err != nil {
		return 0, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case at.Cursor < a.backlog.acked:
		// Its log would have a hole, and its next inputs would be taken for repeats.
		return 0, fmt.Errorf("the server has gone back to before output that it had stored, as by a restore: %w", proc.ErrGone)
	case a.process != nil:
		a.direct = at.Direct
		wake.Up(a.missed)
		return a.process.PID(), nil
	case a.stream.CachedInfo().State.LastSeq <= at.Cursor:
		return 0, fmt.Errorf("the end of its output was lost in a power cut: %w", proc.ErrGone)
	default:
		return 0, nil
	}
}

func (w *worker) control(ctx context.Context, orders wire.Orders) (wire.None, error) {
	a, err := w.find(orders.ID)
	if err != nil || a.process == nil {
		return false, err
	}
	if orders.Input != nil {
		a.process.Write(*orders.Input)
	}
	if orders.End {
		a.process.Terminate(orders.Grace)
	}
	var purge bool
	w.update(func() { purge = a.backlog.ack(orders.Ack) })
	if purge {
		// What is not purged now will be with the next, or with the whole stream. Only the relay may pass the stream's end.
		_ = a.stream.Purge(ctx, jetstream.WithPurgeSequence(min(orders.Ack, a.stored.Load())+1))
	}
	return false, nil
}

func (w *worker) lingering(ctx context.Context, id string) (bool, error) {
	a, err := w.find(id)
	if err != nil || a.process == nil {
		return false, nil // what is gone has left nothing running
	}
	return a.process.Lingering(ctx)
}

func (w *worker) list(context.Context, wire.None) ([]string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.agents)), nil
}

func (w *worker) release(ctx context.Context, id string) (wire.None, error) {
	if a, err := w.find(id); err == nil && a.process != nil {
		w.update(a.release)
		a.process.Kill()
	}
	err := w.broker.deleteStream(ctx, id)
	w.update(func() { delete(w.agents, id) })
	return false, err
}
