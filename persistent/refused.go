package persistent

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/turn"
)

// A CLI keeps a message that a usage limit refused. When Belay sends that message again, the
// conversation is first taken back to before it, as by a rewind, so that the model reads it once.

// refusal is the first copy of a message that is about to be sent again.
type refusal struct {
	seq int64 // its user event
	// position, unless nil, is where the conversation has been taken back to.
	position *history.Position
}

// forgetRefusal readies the conversation of a block that has no process for its next message.
// It returns the block as it then is, and nil if that message is not one that is sent again.
func (m *Manager) forgetRefusal(ctx context.Context, b *blocks.Block) (*blocks.Block, *refusal, error) {
	refused, err := b.RefusedCopyOfNext(m.env.DB.Read)
	if err != nil || refused == nil {
		return b, nil, err
	}
	r := &refusal{seq: refused.Seq}
	r.position, err = m.takeBack(ctx, b.ID, r.seq)
	if ctx.Err() != nil {
		return b, nil, ctx.Err()
	}
	if err != nil { // better twice than never
		m.env.Log.Warn().Err(err).Str("block", b.ID).Msg("a message that a usage limit refused could not be taken out of the conversation")
	}
	b, err = blocks.Get(m.env.DB.Read, b.ID)
	return b, r, err
}

// takeBack cuts a conversation before the turn that begins at an event. It returns nil if it is better left as it is.
func (m *Manager) takeBack(ctx context.Context, id string, seq int64) (*history.Position, error) {
	b, err := m.config.History.UpToDate(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := m.env.Index(ctx, b); err != nil {
		return nil, err
	}
	at, err := turn.BoundaryAfter(m.env.DB.Read, b, seq-1)
	if err != nil || len(at.Later) != 1 || at.Later[0].Mirror == nil { // a person may have gone on in a terminal
		return nil, err
	}
	position, sessionID := at.Later[0].Mirror, uuid.NewString()
	discard := func(tx *db.Tx) error { return history.DiscardSession(tx, id, sessionID) }
	shortened, err := m.config.History.Shorten(ctx, id, at, sessionID)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("shorten the conversation: %w", err), m.env.DB.Write(discard))
	}
	if shortened.IsRecord() && position.SessionID != "" { // it would lose the conversation that it has
		return nil, nil
	}
	return position, m.env.DB.Write(func(tx *db.Tx) error {
		if err := m.config.History.Retract(tx, id, shortened); err != nil || b.SessionID() == position.SessionID {
			return err
		}
		return history.DiscardSession(tx, id, b.SessionID()) // it was made for the try that failed
	})
}

// note has the turn that is sent again begin where the first did, so that a further try leaves no mirror behind.
func (r *refusal) note(tx *db.Tx, blockID string) error {
	if r == nil || r.position == nil {
		return nil
	}
	return turn.NoteMirror(tx, blockID, *r.position)
}

// mustRestartToResend reports whether a resting process is to end, since it knows the refused copy
// of the next message. One that would take other work with it is kept.
func (o *owner) mustRestartToResend(b *blocks.Block) (bool, error) {
	refused, err := b.RefusedCopyOfNext(o.env.DB.Read)
	if err != nil || refused == nil || len(o.pump.RunningTasks()) > 0 || o.pump.HasTimer() {
		return false, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), hostTimeout)
	defer cancel()
	lingering, err := o.pump.Lingering(ctx)
	return !lingering && err == nil, nil
}
