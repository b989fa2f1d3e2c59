package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/proc"
)

const (
	// window is how far an agent may get ahead of a server that is listening. Then it waits, as it would there.
	window = 32 << 20
	// messageOverhead is about what JetStream stores beside each message.
	messageOverhead = 64
)

var errCannotBuffer = errors.New("output cannot be written to the data directory")

// backlog counts the messages that the server has not yet stored.
type backlog struct {
	acked uint64
	sizes []int32 // of the messages after acked
	bytes int64
}

func (b *backlog) add(message []byte) {
	size := len(message) + messageOverhead
	b.sizes, b.bytes = append(b.sizes, int32(size)), b.bytes+int64(size)
}

// ack reports whether the cursor is news.
func (b *backlog) ack(cursor uint64) bool {
	news := cursor > b.acked
	for ; b.acked < cursor && len(b.sizes) > 0; b.acked++ {
		b.sizes, b.bytes = b.sizes[1:], b.bytes-int64(b.sizes[0])
	}
	return news
}

// relay puts an agent's output in its stream, to the end.
func (w *worker) relay(a *agent) {
	var overflowed bool
	for output := range a.process.Output() {
		if output.Exit != nil {
			w.publish(a, w.ending(a, *output.Exit, overflowed).Message())
			return
		}
		// What was already in the pipes is kept too, so that the output has no hole.
		if !overflowed && !w.awaitRoom(a) {
			overflowed = true
			a.process.Kill()
		}
		for _, message := range wire.Messages(output.Lines) {
			w.publish(a, message)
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

// publish stops the worker if it fails: a stream takes nothing more after a failed write, not even the exit.
func (w *worker) publish(a *agent, message []byte) {
	if a.broken {
		return
	}
	w.update(func() { a.backlog.add(message) })
	err := w.broker.publish(a.held, a.stream.CachedInfo().Config.Name, message)
	if a.broken = err != nil; !a.broken {
		return
	}
	a.process.Kill()
	if a.held.Err() == nil {
		w.fail(fmt.Errorf("%w: %w", errCannotBuffer, err))
	}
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
