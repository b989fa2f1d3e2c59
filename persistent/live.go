package persistent

import (
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/turn"
)

const (
	// startRetries is how often a subagent that does not start is tried again.
	startRetries = 2
	// lingerCheck is how often a process that is kept only for a command of its own is looked at.
	lingerCheck = 15 * time.Second
	// hostTimeout bounds what an owner asks of a host on its own goroutine.
	hostTimeout = 10 * time.Second
)

// supervise watches over a running turn, and lets in the messages that will not wait for it.
func (o *owner) supervise() error {
	o.lease.Work()
	o.restingAt, o.lingersUntil = time.Time{}, time.Time{}
	if !o.pump.Cancelling() {
		if o.watch(); o.mail && !o.pump.Ending() {
			if err := o.interject(); err != nil {
				return err
			}
		}
	}
	if o.pump.Cancelling() && !o.pump.Ending() && o.due(o.cancelBy) {
		o.terminate(agent.Cancelled())
	}
	return nil
}

func (o *owner) interject() error {
	if now, err := blocks.NextMessageInMode(o.env.DB.Read, o.id, blocks.ModeNow); err != nil {
		return err
	} else if now != nil {
		o.cancelTurn()
		return nil
	}
	if o.steers && !o.pump.Ready() {
		return nil // look again after its next output
	}
	for o.steers && o.pump.InTurn() {
		steer, err := blocks.NextMessageInMode(o.env.DB.Read, o.id, blocks.ModeSteer)
		if err != nil {
			return err
		} else if steer == nil {
			break
		}
		if err := o.pump.Send(steer, ""); err != nil {
			return err
		}
	}
	o.mail = false
	return nil
}

// watch is the watchdog. A subagent that is silent for too long is ended, as
// its lead would wait for ever; a top-level session is only flagged.
func (o *owner) watch() {
	since, quiet := o.pump.QuietSince()
	limit, what := o.m.config.StallAfter, "has made no progress for"
	if !o.pump.Ready() && o.m.config.StartTimeout > 0 {
		limit, what = o.m.config.StartTimeout, "has not started in"
	}
	if !quiet || limit == 0 || !o.due(since.Add(limit)) {
		return
	}
	message := fmt.Sprintf("The agent %s %s.", what, limit)
	if delay := o.pump.Delay(); delay != nil {
		message += " Its last delay: " + delay.Message
	}
	if !o.subagent {
		o.pump.FlagStalled(message)
		return
	}
	o.terminate(event.Failed(event.CodeStalled, "%s", message))
	if !o.pump.Ready() && o.attempts.silent < startRetries {
		o.attempts.silent++
		o.again = true
	}
}

// rest gives an idle process its next message, or else decides how long to keep it.
func (o *owner) rest() error {
	if o.mail || o.restingAt.IsZero() {
		b, err := o.block()
		if err != nil {
			o.pump.Kill(storageFailure(err))
			return nil
		}
		if o.restingAt.IsZero() {
			o.restingAt = time.Now()
		}
		if b.Private.QueuedMessages > 0 {
			if admitted, err := o.admit(b); err != nil {
				return err
			} else if admitted {
				return o.sendNext(b)
			}
		}
		if err := o.unqueue(b); err != nil {
			return err
		}
		o.mail, o.finished = false, o.subagent && b.State.Settled()
	}
	o.releaseIfUnneeded()
	return nil
}

func (o *owner) sendNext(b *blocks.Block) error {
	o.mail = true
	if ready, err := o.acquireSlot(b); !ready {
		return err
	}
	if o.outdated() || b.InTree() != o.hasTools || !o.pump.Apply(b) {
		o.terminate(agent.Cancelled()) // the next process starts with the whole past, and the new settings
		return nil
	}
	next, err := blocks.NextMessage(o.env.DB.Read, o.id)
	if err != nil || next == nil {
		return err
	}
	if err := o.pump.Send(next, ""); err != nil {
		o.pump.Kill(storageFailure(err))
	}
	return nil
}

// releaseIfUnneeded ends an idle process when its slot is wanted, its time is
// up or its task is done, unless something still depends on it.
func (o *owner) releaseIfUnneeded() {
	switch {
	case o.pump.Asking():
		o.lease.Pin("has an open request")
		o.restingAt = time.Now()
		return
	case o.pump.Background() > 0:
		o.lease.Pin("has a background task")
		o.restingAt = time.Now()
		return
	case !o.due(o.lingersUntil):
		return
	}

	o.lease.Idle()
	idleAfter := o.m.config.IdleAfter
	if !o.finished && !o.lease.State().Revoked && (idleAfter == 0 || !o.due(o.restingAt.Add(idleAfter))) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), hostTimeout)
	defer cancel()
	if lingering, err := o.pump.Lingering(ctx); lingering || err != nil {
		o.lease.Pin("has left a command running")
		wait := lingerCheck
		if idleAfter > 0 {
			wait = min(wait, idleAfter)
		}
		o.lingersUntil = time.Now().Add(wait)
		o.due(o.lingersUntil)
		return
	}
	o.terminate(agent.Cancelled())
}

// reap stores the exit of the process, and frees the owner for the next.
func (o *owner) reap() error {
	if o.end == nil {
		o.end = new(o.pump.Close())
		if o.pump.Rejected() && !o.pump.Cancelling() {
			o.attempts.rejected++
			o.again = true
		}
		if !o.pump.Rejected() {
			o.mirror()
		}
	}
	if err := fault.OKIfDeleted(o.env.DB.Write(o.storeExit)); err != nil && !o.closing {
		return err
	}
	if !o.again {
		o.releaseSlot()
		o.attempts = attempts{}
	}
	o.process = nil
	o.processes++
	return nil
}

func (o *owner) storeExit(tx *db.Tx) error {
	b, err := blocks.Get(tx, o.id)
	if err != nil {
		return err
	}
	interrupted := o.end.Status == event.StatusInterrupted
	switch {
	case interrupted && !o.closing:
		return o.m.recovery.Interrupt(tx, o.id, o.end.Error.Message)
	case interrupted && (b.Private.Turn != nil || b.Private.Background > 0):
		return nil // left as after a crash, for the scan, which takes a tree's parents first
	}
	o.m.recovery.ClearActivePIDIfPID(tx, o.id, o.pump.PID())
	if !o.again {
		return o.env.Exited(tx, o.id, *o.end)
	}
	_, err = o.env.Blocks.Update(tx, o.id, func(b *blocks.Block) error { return turn.Forget(tx, b) })
	return err
}
