package persistent

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/turn"
)

const (
	// lingerCheck is how often a process that is kept only for a command of its own is looked at.
	lingerCheck = 15 * time.Second
	// hostTimeout bounds what an owner asks of a host on its own goroutine.
	hostTimeout = 10 * time.Second
)

// rest is how long a process is kept between turns. Its zero value is a rest that has just begun.
type rest struct {
	idleSince time.Time
	// keepUntil is when to look again at a command that the agent left running.
	keepUntil time.Time
	// taskDone marks a subagent that has nothing more to do, or a session that waits for a usage limit.
	taskDone bool
}

// EndIdleProcess ends a session's process if that is between turns, and keeps its messages.
func (m *Manager) EndIdleProcess(ctx context.Context, id string) error {
	return m.ask(ctx, id, func(o *owner) (condition, error) {
		switch o.state {
		case resting:
			o.terminate(agent.Cancelled())
			return o.processGone(), nil
		case ending, exited:
			return o.processGone(), nil
		default:
			return nil, nil
		}
	})
}

// sendOrRest takes an idle process towards its next message, or else decides how long to keep it.
func (o *owner) sendOrRest() error {
	if o.rest.idleSince.IsZero() {
		o.rest.idleSince, o.stale = time.Now(), true
	}
	if o.stale {
		_ = o.followMode() // it fails only if the block cannot be read, which is dealt with next
		if o.state != resting {
			return nil
		}
		b, err := o.block()
		if err != nil {
			o.kill(storageFailure(err))
			return nil
		}
		if admitted, err := o.admit(b); err != nil {
			return err
		} else if admitted && b.Private.QueuedMessages > 0 {
			return o.prepareNext(b)
		}
		o.stale = false
		o.rest.taskDone = !b.HasWork() && (o.subagent || b.HasReason(event.ReasonRateLimited))
	}
	o.enforceTaskCancel()
	if o.state == resting {
		o.releaseIfUnneeded()
	}
	return nil
}

func (o *owner) prepareNext(b *blocks.Block) error {
	if ready, err := o.acquireSlot(b); !ready {
		return err
	}
	restart, err := o.mustRestartToResend(b)
	if err != nil {
		return err
	}
	o.beginPreparation(preparing, func(ctx context.Context) outcome {
		if err := o.env.Prepare(ctx, b); err != nil {
			return outcome{err: err}
		}
		if restart || o.m.outdated(ctx, b.ID) {
			return outcome{block: b, outdated: true}
		}
		prepared := turn.Prepared{Mirror: o.m.mirrorPosition(o.env.DB.Read, b, b.SessionID()), Snapshot: o.m.snapshotBefore(ctx, b)}
		return outcome{block: b, prepared: prepared}
	})
	return nil
}

func (o *owner) finishPreparing() error {
	p := o.preparation
	if p.outcome == nil {
		if o.pump.Exited() || o.pump.InTurn() {
			p.cancel() // the agent has gone its own way, and the message must wait
		}
		return nil
	}
	p.cancel()
	var err error
	switch {
	case p.stopped:
		o.pump.Stop(stopped(), stopGrace)
	case o.pump.InTurn() && p.aborted != nil && !p.abortedByShutdown() && !o.pump.Ending():
		o.pump.Cancel(*p.aborted)
	case o.pump.InTurn() || o.pump.Exited() && p.aborted == nil:
	case p.aborted != nil || p.outcome.err != nil && !errors.Is(p.outcome.err, context.Canceled):
		if err := fault.OKIfDeleted(o.storeFailure(p)); err != nil && !o.closing {
			return err
		}
	case p.outcome.err == nil:
		err = o.sendNext(*p.outcome)
	}
	o.preparation, o.stale = nil, true
	o.followProcess()
	return err
}

// sendNext gives the process the next message, or ends it if that takes a new one.
func (o *owner) sendNext(ready outcome) error {
	b, err := o.block()
	if err != nil || b.Private.Stopping {
		return err
	}
	if ready.outdated || b.InTree() != o.hasTools || !o.pump.Apply(b) {
		if len(o.pump.RunningTasks()) > 0 || o.pump.HasTimer() {
			o.pump.Notice("The agent had to start again to take up a change, which ended its background tasks and timers.")
		}
		o.terminate(agent.Cancelled()) // the next process starts with the whole past, and the new settings
		return nil
	}
	next, err := blocks.NextMessage(o.env.DB.Read, o.id)
	if err != nil || next == nil {
		return err
	}
	failure := o.pump.Send(next, ready.prepared)
	switch {
	case failure == nil:
	case o.pump.InTurn():
		o.pump.Kill(storageFailure(failure))
	default: // the agent never saw it
		return o.endUnstarted(storageFailure(failure), true)
	}
	return nil
}

// releaseIfUnneeded ends an idle process when its slot is wanted, its time is
// up or its task is done, unless something still depends on it.
func (o *owner) releaseIfUnneeded() {
	now := time.Now()
	if why := o.whyNeeded(); why != "" {
		o.lease.Pin(why)
		o.rest.idleSince = now
		return
	}
	if now.Before(o.rest.keepUntil) {
		o.wakeAt(o.rest.keepUntil)
		return
	}

	o.lease.Idle()
	idleAfter := o.m.config.IdleAfter
	if !o.rest.taskDone && !o.lease.State().Revoked {
		if idleAfter == 0 {
			return
		}
		if deadline := o.rest.idleSince.Add(idleAfter); now.Before(deadline) {
			o.wakeAt(deadline)
			return
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), hostTimeout)
	defer cancel()
	if lingering, err := o.pump.Lingering(ctx); !lingering && err == nil {
		o.terminate(agent.Cancelled())
		return
	}
	o.lease.Pin("has left a command running")
	o.rest.keepUntil = time.Now().Add(min(lingerCheck, cmp.Or(idleAfter, lingerCheck)))
	o.wakeAt(o.rest.keepUntil)
}

// whyNeeded says what keeps an idle process from ending, or returns "".
func (o *owner) whyNeeded() string {
	switch {
	case o.pump.Asking():
		return "has an open request"
	case o.pump.Background() > 0:
		return "has a background task"
	case o.pump.HasTimer():
		return "has a timer pending"
	default:
		return ""
	}
}
