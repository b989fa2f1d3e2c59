package persistent

import (
	"context"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/turn"
)

// mirrorEvery is how far the mirror of the CLI's session file may trail during a turn.
const mirrorEvery = 2 * time.Second

// OnAgentBeganTurn notes where the conversation stands, as the preparation of a prompt would have.
func (m *Manager) OnAgentBeganTurn(tx *db.Tx, f fact.AgentBeganTurn) error {
	b, err := blocks.Get(tx, f.BlockID)
	if err != nil {
		return err
	}
	if position := m.mirrorPosition(tx, b, b.SessionID()); position != nil {
		return turn.NoteMirror(tx, b.ID, *position)
	}
	return nil
}

func (o *owner) mirrorSoon() {
	if o.mirrorAt.IsZero() {
		o.mirrorAt = time.Now().Add(mirrorEvery)
	}
}

// keepMirror copies what the CLI has saved: after each turn, and now and then while there is output.
func (o *owner) keepMirror() {
	if o.turns < o.pump.Turns() {
		o.turns, o.attempts, o.stale = o.pump.Turns(), attempts{}, true
		o.mirror()
		o.mirrorSoon() // a CLI may save a moment after it reports
	}
	switch {
	case o.mirrorAt.IsZero():
	case time.Now().Before(o.mirrorAt):
		o.wakeAt(o.mirrorAt)
	default:
		o.mirrorAt = time.Time{}
		o.mirror()
	}
}

func (o *owner) mirror() {
	if err := o.pump.Sync(); err != nil {
		return // nothing can be stored, and that is already reported
	}
	update := o.m.config.History.Mirror
	if o.pump.Exited() {
		update = o.m.config.History.MirrorExit
	}
	o.m.updateMirror(context.Background(), o.id, update)
}

// updateMirror only logs a failure: the turn can go on without its mirror.
func (m *Manager) updateMirror(ctx context.Context, id string, update func(context.Context, string) error) {
	bounded, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	if err := fault.OKIfDeleted(update(bounded, id)); err != nil && ctx.Err() == nil {
		m.env.Log.Warn().Err(err).Str("block", id).Msg("the session file could not be mirrored")
	}
}

// outdated reports whether a resting process knows less than the transcript, as after turns in a terminal.
func (m *Manager) outdated(ctx context.Context, id string) bool {
	m.updateMirror(ctx, id, m.config.History.Mirror)
	outdated, err := m.config.History.Outdated(id)
	if fault.OKIfDeleted(err) != nil {
		m.env.Log.Warn().Err(err).Str("block", id).Msg("the mirror could not be read")
	}
	return outdated
}

// mirrorPosition returns nil if the position is unknown.
func (m *Manager) mirrorPosition(r db.Reader, b *blocks.Block, sessionID string) *history.Position {
	position, err := m.config.History.Position(r, b, sessionID)
	if err != nil {
		m.env.Log.Warn().Err(err).Str("block", b.ID).Msg("the mirror could not be read")
		return nil
	}
	return &position
}
