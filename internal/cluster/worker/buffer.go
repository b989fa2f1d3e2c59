package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/proc"
)

// window is how far an agent may get ahead of a server that is listening. Then it waits, as it would there.
const window = 32 << 20

var errCannotBuffer = errors.New("output cannot be written to the data directory")

// relay passes on an agent's output, to the end. Only it adds to the agent's stream.
func (w *worker) relay(a *agent) {
	var overflowed bool
	for outputs := a.process.Output(); ; {
		var output proc.Output
		var open bool
		select {
		case <-a.missed:
			w.store(a)
			continue
		case output, open = <-outputs:
		}
		if !open {
			return
		} else if output.Exit != nil {
			w.finish(a, w.ending(a, *output.Exit, overflowed))
			return
		}
		// What was already in the pipes is kept too, so that the output has no hole.
		if !overflowed && !w.awaitRoom(a) {
			overflowed = true
			a.process.Kill()
		}
		for _, message := range wire.Messages(output.Lines) {
			w.send(a, message, output.Trickle)
		}
	}
}

func (w *worker) ending(a *agent, exit proc.Exit, overflowed bool) wire.Ending {
	w.update(func() {
		a.exited = true
		// An agent that exits on the stop's SIGTERM is as lost as one that is killed.
		exit.Lost = w.stopping && !exit.TimedOut && !overflowed
	})
	if overflowed {
		exit.Cause = fmt.Sprintf("its output filled the worker's buffer of %d MiB while the server was out of reach", w.Buffer>>20)
	}
	return wire.Ending{PID: a.process.PID(), Exit: exit}
}

// awaitRoom returns false if the agent's buffer is full, and no server is there to empty it.
func (w *worker) awaitRoom(a *agent) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Half, so that losing the link does not find the buffer already full.
	for w.linked && !w.stopping && a.held.Err() == nil && a.backlog.bytes > min(window, w.Buffer/2) {
		w.changed.Wait()
	}
	return a.backlog.bytes < w.Buffer
}

// send passes a trickle direct to a server that keeps up, and anything else through the stream.
func (w *worker) send(a *agent, message []byte, trickle bool) {
	if a.broken != nil {
		return
	}
	w.mu.Lock()
	numbered := a.backlog.add(message)
	direct := trickle && w.linked && a.direct && a.backlog.short()
	w.mu.Unlock()
	if !direct || w.broker.conn.Publish(wire.DirectSubject(a.id()), numbered.Encode()) != nil {
		w.store(a)
	}
}

// store puts in an agent's stream the messages that are only in memory. It kills the
// agent if it fails: a stream takes nothing more after a failed write, not even the exit.
func (w *worker) store(a *agent) {
	w.mu.Lock()
	messages := a.backlog.takeUnstored()
	w.mu.Unlock()
	for i, message := range messages {
		if err := w.broker.append(a, message); err != nil {
			a.broken, a.unsent = fmt.Errorf("%w: %w", errCannotBuffer, err), messages[i:]
			a.process.Kill()
			return
		}
	}
}

// finish sends an agent's ending. What its stream did not take goes direct, so that the server
// can clear a full disk. If no server takes that, the worker stops, and the next one ends the stream.
func (w *worker) finish(a *agent, ending wire.Ending) {
	if a.broken == nil {
		w.send(a, ending.Message(), false)
	} else {
		ending.Exit.Cause = "on its worker, " + a.broken.Error()
		w.update(func() { a.unsent = append(a.unsent, a.backlog.add(ending.Message())) })
	}
	if a.broken == nil {
		return
	}
	for _, message := range a.unsent {
		_ = w.broker.conn.Publish(wire.DirectSubject(a.id()), message.Encode()) // a loss shows in the wait
	}
	select {
	case <-a.held.Done():
	case <-time.After(wire.Silence):
		w.fail(a.broken)
	}
}

func (b *broker) append(a *agent, next wire.Numbered) error {
	if next.Seq > a.stored.Load()+1 {
		// The server has all that is before it. A purge past a stream's end moves its numbers on.
		if err := a.stream.Purge(a.held, jetstream.WithPurgeSequence(next.Seq)); err != nil {
			return err
		}
	}
	err := b.publish(a.held, a.stream.CachedInfo().Config.Name, next.Message)
	if err == nil {
		a.stored.Store(next.Seq)
	}
	return err
}

// recoverOutput takes up what an earlier worker held. Its agents ended with it, and their streams now say so.
func (w *worker) recoverOutput(ctx context.Context) error {
	names := w.broker.streams.StreamNames(ctx)
	for name := range names.Name() {
		stream, err := w.broker.endStream(ctx, name)
		if err != nil {
			return err
		}
		a := newAgent()
		a.stream, a.exited = stream, true
		a.backlog.acked = stream.CachedInfo().State.FirstSeq - 1
		close(a.started)
		w.agents[wire.ProcessOf(name)] = a
	}
	return names.Err()
}

func (b *broker) endStream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := b.streams.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	if last, err := stream.GetLastMsgForSubject(ctx, name); err == nil && wire.IsEnding(last.Data) {
		return stream, nil
	}
	if err := b.publish(ctx, name, wire.Ending{Exit: proc.Exit{Code: -1, Lost: true}}.Message()); err != nil {
		return nil, err
	}
	return b.streams.Stream(ctx, name)
}

func (b *broker) newStream(ctx context.Context, id string) (jetstream.Stream, error) {
	if err := b.deleteStream(ctx, id); err != nil {
		return nil, err
	}
	return b.streams.CreateStream(ctx, jetstream.StreamConfig{Name: wire.Stream(id), Storage: jetstream.FileStorage})
}

func (b *broker) deleteStream(ctx context.Context, id string) error {
	if err := b.streams.DeleteStream(ctx, wire.Stream(id)); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return nil
}
