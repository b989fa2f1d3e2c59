package persistent

import (
	"fmt"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/turn"
)

// startRetries is how often a subagent that does not start is tried again.
const startRetries = 2

// supervise watches over a running turn, and lets in the messages that will not wait for it.
func (o *owner) supervise() error {
	o.lease.Work()
	o.rest = rest{}
	if !o.tasksEndBy.IsZero() && len(o.pump.RunningTasks()) == 0 {
		o.tasksEndBy = time.Time{} // any that this turn starts were not cancelled
	}
	o.watchForStall()
	if o.state != working || !o.stale {
		return nil
	}
	if err := o.followMode(); err != nil || o.state != working {
		return err
	}
	defer o.followProcess()
	return o.passOnUrgentMessages()
}

// passOnUrgentMessages acts on those that do not wait for the turn to end: now, and steer.
func (o *owner) passOnUrgentMessages() error {
	now, err := blocks.NextMessageInMode(o.env.DB.Read, o.id, blocks.ModeNow)
	if err != nil {
		return err
	}
	if now != nil {
		o.pump.Cancel(agent.Cancelled())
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
		if err := o.pump.Send(steer, turn.Prepared{}); err != nil {
			return fmt.Errorf("steer the turn: %w", err)
		}
	}
	o.stale = false
	return nil
}

// enforceCancel ends the process of an agent that does not end its turn.
func (o *owner) enforceCancel() {
	if deadline := o.since.Add(cancelGrace); time.Now().Before(deadline) {
		o.wakeAt(deadline)
	} else {
		o.terminate(agent.Cancelled())
	}
}

// watchForStall ends a subagent that is silent for too long, as its lead would
// wait for ever. A top-level session is only flagged.
func (o *owner) watchForStall() {
	since, quiet := o.pump.QuietSince()
	limit, what := o.m.config.StallAfter, "has made no progress for"
	if !o.pump.Ready() && o.m.config.StartTimeout > 0 {
		limit, what = o.m.config.StartTimeout, "has not started in"
	}
	if !quiet || limit == 0 {
		return
	}
	if deadline := since.Add(limit); time.Now().Before(deadline) {
		o.wakeAt(deadline)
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
		o.retry = true
	}
}
