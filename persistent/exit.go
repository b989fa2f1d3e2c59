package persistent

import (
	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
)

// terminate ends the process gracefully. A turn under way gets the result.
func (o *owner) terminate(result event.Result) {
	o.retry = false
	o.pump.Terminate(result, stopGrace)
	o.move(ending)
}

func (o *owner) kill(result event.Result) {
	o.pump.Kill(result)
	o.move(ending)
}

// finishExit stores the exit of the process, and frees the owner for the next.
func (o *owner) finishExit() error {
	if o.end == nil {
		o.end = new(o.pump.Close())
		if o.pump.Rejected() && !o.pump.Cancelling() {
			o.attempts.rejected++
			o.retry = true
		}
		if !o.pump.Rejected() {
			o.mirror()
		}
		if !o.retry {
			o.m.snapshotAfter(o.id)
		}
	}
	if err := fault.OKIfDeleted(o.env.DB.Write(o.storeExit)); err != nil && !o.closing {
		return err
	}
	if !o.retry {
		o.releaseSlot()
		o.attempts = attempts{}
	}
	o.process = nil
	o.processes++
	o.move(dormant)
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
	case interrupted && (b.InTurn() || b.Private.Background > 0):
		return nil // left as after a crash, for the scan, which takes a tree's parents first
	}
	o.m.recovery.ClearActivePIDIfPID(tx, o.id, o.pump.PID())
	if o.retry {
		return o.env.ExitedForRetry(tx, o.id)
	}
	return o.env.Exited(tx, o.id, *o.end)
}

// shutDown lets go of the process. The scan that follows finds any turn that this cuts.
func (o *owner) shutDown() {
	interrupted := event.CutShort(event.StatusInterrupted, "The server stopped during this turn.")
	switch {
	case o.preparation != nil:
		o.preparation.abort(interrupted)
	case o.process == nil || o.state == exited:
	case o.pump.Durable():
		o.pump.Detach()
		o.process = nil
		o.move(detached)
	case o.state != ending:
		o.terminate(interrupted)
	}
}
