package persistent

import (
	"context"

	"github.com/belay/belay/internal/event"
)

// ApplyMode returns once a session's process is no looser than its permission mode, or its turn has been cut for that.
func (m *Manager) ApplyMode(ctx context.Context, id string) error {
	return m.ask(ctx, id, func(o *owner) (condition, error) {
		if o.process == nil || o.pump.Ending() {
			return nil, nil // a process that is starting is checked before it gets its prompt
		}
		if err := o.followMode(); err != nil {
			return nil, err
		}
		if o.pump.Ending() {
			return o.processGone(), nil
		}
		return o.cancelOver(), nil
	})
}

// followMode is the one setting that does not wait for the next turn: a stricter mode
// applies at once to a process that is at work, or else that work is ended.
func (o *owner) followMode() error {
	if o.pump.Cancelling() || !o.pump.InTurn() && o.pump.Background() == 0 && !o.pump.HasTimer() {
		return nil
	}
	b, err := o.block()
	if err != nil || o.pump.Tighten(b.PermissionMode) {
		return err
	}
	why := "This agent cannot change to a stricter permission mode while it works, so its work was ended. Send a message to go on."
	o.pump.Notice(why)
	if result := event.CutShort(event.StatusCancelled, why); o.pump.InTurn() && o.pump.Background() == 0 {
		o.pump.Cancel(result)
	} else {
		o.pump.Terminate(result, stopGrace)
	}
	if o.state != preparing {
		o.followProcess()
	}
	return nil
}
