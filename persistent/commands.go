package persistent

import (
	"slices"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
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
	if o.state == detached {
		c.reply <- fault.ShuttingDown()
		return
	}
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
	if o.state == detached {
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
	case o.state == starting:
		o.preparation.abort(agent.Cancelled())
		return o.processGone(), nil
	case o.state == preparing:
		p := o.preparation
		p.abort(agent.Cancelled())
		return func() bool { return o.preparation != p && o.state != cancelling }, nil
	case o.state == working:
		o.pump.Cancel(agent.Cancelled())
		o.followProcess()
		return o.cancelOver(), nil
	case o.state == cancelling:
		return o.cancelOver(), nil
	case o.process != nil && o.pump.InTurn(): // it is on its way out, and its turn must not go on in another
		o.retry = false
		o.pump.Terminate(agent.Cancelled(), stopGrace)
		return o.processGone(), nil
	default:
		b, err := o.block()
		if err != nil {
			return nil, err
		}
		if o.state == resting && b.Private.QueuedMessages == 0 && o.pump.Background()+len(o.pump.RunningTasks()) > 0 {
			return o.cancelTasks(), nil
		}
		if b.AwaitsReset() {
			return nil, o.env.DB.Write(func(tx *db.Tx) error { return o.env.Blocks.Edit(tx, o.id, (*blocks.Block).StopAwaitingReset) })
		}
		return nil, o.endUnstarted(agent.Cancelled(), true)
	}
}

// cancelOver holds once the turn that is being cancelled has ended, with its process if that is what it takes.
func (o *owner) cancelOver() condition {
	pump, turns, gone := o.pump, o.pump.Turns(), o.processGone()
	return func() bool { return !pump.Cancelling() || pump.Turns() > turns && !pump.InTurn() || gone() }
}

func stopped() event.Result { return event.CutShort(event.StatusCancelled, "The block was stopped.") }

func (o *owner) stop() (condition, error) {
	if o.process != nil {
		_ = o.pump.Sync() // the process is ended whatever becomes of the writes
	}
	err := o.updateInbox(blocks.Inbox.Stop)
	switch {
	case o.preparation != nil:
		o.preparation.stopped = true
		o.preparation.abort(stopped())
		return o.processGone(), fault.OKIfDeleted(err)
	case o.process != nil:
		o.retry = false
		o.pump.Stop(stopped(), stopGrace)
		o.followProcess()
		return o.processGone(), fault.OKIfDeleted(err)
	case err != nil:
		return nil, err
	default:
		return nil, o.endUnstarted(stopped(), false)
	}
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
	return o.updateInbox(func(inbox blocks.Inbox) error { return inbox.Withdraw(messageID) })
}
