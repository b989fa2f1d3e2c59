package persistent

import (
	"context"
	"time"

	"github.com/belay/belay/internal/fault"
)

// mirrorEvery is how far the mirror of the CLI's session file may trail during a turn.
const mirrorEvery = 2 * time.Second

func (o *owner) mirrorSoon() {
	if o.mirrorAt.IsZero() {
		o.mirrorAt = time.Now().Add(mirrorEvery)
	}
}

// keepMirror copies what the CLI has saved: after each turn, and now and then while there is output.
func (o *owner) keepMirror() {
	if phase := o.phase(); phase != working && phase != resting {
		return
	}
	if o.turns < o.pump.Turns() {
		o.turns, o.attempts, o.mail = o.pump.Turns(), attempts{}, true
		o.mirror()
		o.mirrorSoon() // a CLI may save a moment after it reports
	}
	if !o.mirrorAt.IsZero() && o.due(o.mirrorAt) {
		o.mirrorAt = time.Time{}
		o.mirror()
	}
}

func (o *owner) mirror() {
	if o.pump.Sync() != nil {
		return // nothing can be stored, and that is already reported
	}
	ctx, cancel := context.WithTimeout(context.Background(), hostTimeout)
	defer cancel()
	mirror := o.m.config.History.Mirror
	if o.pump.Exited() {
		mirror = o.m.config.History.MirrorExit
	}
	if err := fault.OKIfDeleted(mirror(ctx, o.id)); err != nil {
		o.env.Log.Warn().Err(err).Str("block", o.id).Msg("the session file could not be mirrored")
	}
}

// outdated reports whether a resting process knows less than the transcript, as after turns in a terminal.
func (o *owner) outdated() bool {
	o.mirror()
	outdated, err := o.m.config.History.Outdated(o.id)
	if fault.OKIfDeleted(err) != nil {
		o.env.Log.Warn().Err(err).Str("block", o.id).Msg("the mirror could not be read")
	}
	return outdated
}
