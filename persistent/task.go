package persistent

import (
	"context"
	"errors"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/turn"
)

// task is the slow work before a prompt. It runs in the background, so that the
// owner goes on taking commands, and Stop can cut it short.
type task struct {
	cancel  context.CancelFunc
	done    chan outcome
	outcome *outcome // once it is done

	// aborted, unless nil, is the result that its turn is to get instead.
	aborted *event.Result
	stopped bool // by a stop, so any message that is queued came after that
}

// outcome is what a task has made ready.
type outcome struct {
	block    *blocks.Block // as it was when the task began
	prepared turn.Prepared
	pump     *turn.Pump // of a new process
	outdated bool       // the live process knows less than the transcript
	err      error
}

func (o *owner) beginTask(during state, work func(context.Context) outcome) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan outcome, 1)
	o.task = &task{cancel: cancel, done: done}
	o.move(during)
	go func() { done <- work(ctx) }()
}

// abort cuts the task short. The first result that it is given stands.
func (t *task) abort(result event.Result) {
	t.cancel()
	if t.aborted == nil {
		t.aborted = &result
	}
}

func (t *task) abortedByShutdown() bool {
	return t.aborted != nil && t.aborted.Status == event.StatusInterrupted
}

// storeFailure ends the turn of a task that failed or was aborted, and has given the agent nothing.
func (o *owner) storeFailure(t *task) error {
	switch err := t.outcome.err; {
	case t.abortedByShutdown():
		return nil // the scan that follows finds the turn, if it had begun
	case t.aborted != nil:
		return o.endUnstarted(*t.aborted, !t.stopped)
	case errors.Is(err, errNoMessage):
		return nil
	default:
		return o.endUnstarted(turn.Explain(err), true)
	}
}
