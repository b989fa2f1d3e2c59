package persistent

import (
	"slices"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/turn"
)

const (
	// cancelGrace is how long an agent has to end its turn before its process is ended instead.
	cancelGrace = 5 * time.Second
	// stopGrace is how long it has to save and exit before it is killed.
	stopGrace = 5 * time.Second
)

// condition says whether a command has taken effect. Once true, it stays so.
type condition func() bool

// command is a request to an owner. If run returns a condition, the reply waits for it.
type command struct {
	run   func(*owner) (condition, error)
	done  condition
	reply chan error
}

func (o *owner) execute(c *command) {
	done, err := c.run(o)
	if err != nil || done == nil {
		c.reply <- err
		return
	}
	c.done = done
	o.waiting = append(o.waiting, c)
}

// reply answers the commands that have taken effect, or all of them if the owner has failed.
func (o *owner) reply(failure error) {
	if o.detached {
		failure = fault.ShuttingDown()
	}
	o.waiting = slices.DeleteFunc(o.waiting, func(c *command) bool {
		switch {
		case c.done() && o.process != nil:
			c.reply <- o.pump.Sync()
		case c.done():
			c.reply <- nil
		case failure != nil:
			c.reply <- failure
		default:
			return false
		}
		return true
	})
}

func (o *owner) cancel() (condition, error) {
	switch {
	case o.phase() == starting:
		return o.abortStart(agent.Cancelled()), nil
	case o.phase() == working:
		o.cancelTurn()
		pump, turns, gone := o.pump, o.pump.Turns(), o.processGone()
		return func() bool { return pump.Turns() > turns || gone() }, nil
	case o.process != nil && o.pump.InTurn():
		return o.terminate(agent.Cancelled()), nil
	default:
		if _, err := o.block(); err != nil {
			return nil, err
		}
		return nil, o.endUnstarted(agent.Cancelled(), true)
	}
}

func (o *owner) cancelTurn() {
	if !o.pump.Cancelling() {
		o.pump.Cancel(agent.Cancelled())
		o.cancelBy = time.Now().Add(cancelGrace)
	}
}

func (o *owner) stop() (condition, error) {
	if o.process != nil {
		_ = o.pump.Sync() // the process is ended whatever becomes of the writes
	}
	err := o.updateInbox(func(b *blocks.Block, inbox blocks.Inbox) error {
		b.Private.Cut = nil
		return inbox.CancelPending()
	})
	stopped := event.CutShort(event.StatusCancelled, "The block was stopped.")
	switch {
	case o.phase() == starting:
		o.start.stopped = true
		return o.abortStart(stopped), fault.OKIfDeleted(err)
	case o.process != nil:
		return o.terminate(stopped), fault.OKIfDeleted(err)
	case err != nil:
		return nil, err
	default:
		return nil, o.endUnstarted(stopped, false)
	}
}

// terminate ends the process gracefully. A turn under way gets the result.
func (o *owner) terminate(result event.Result) condition {
	o.again = false
	o.pump.Terminate(result, stopGrace)
	return o.processGone()
}

func (o *owner) processGone() condition {
	before := o.processes
	return func() bool { return o.processes > before }
}

func (o *owner) answer(requestID string, decision turn.Decision) error {
	if o.process == nil {
		return turn.NotOpen(requestID)
	}
	return o.pump.Answer(requestID, decision)
}

func (o *owner) withdraw(messageID string) error {
	return o.updateInbox(func(_ *blocks.Block, inbox blocks.Inbox) error { return inbox.Withdraw(messageID) })
}

// shutDown lets go of the process. The scan that follows finds any turn that this cuts.
func (o *owner) shutDown() {
	interrupted := event.CutShort(event.StatusInterrupted, "The server stopped during this turn.")
	switch phase := o.phase(); {
	case phase == starting:
		o.abortStart(interrupted)
	case phase == dormant || phase == exited:
	case o.pump.Durable():
		o.pump.Detach()
		o.process, o.detached = nil, true
	case phase != ending:
		o.terminate(interrupted)
	}
}
