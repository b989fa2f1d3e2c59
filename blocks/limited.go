package blocks

import (
	"fmt"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
)

// A session that waits for a usage limit is cut, and its messages are held, whether it
// goes on by itself or needs a person. So it has no work: no owner, no slot, and
// nothing that a restart could interrupt. internal/limits says when the wait is over.

const continueAfterLimitPrompt = "A usage limit ended your last turn before it finished. Continue from where you left off."

// Limited says what becomes of a session that a usage limit has stopped.
type Limited string

// What becomes of a limited session.
const (
	LimitedWaiting Limited = "waiting" // it goes on by itself
	LimitedHeld    Limited = "held"    // a person can take it up
	LimitedGaveUp  Limited = "gave_up" // the same, after it has waited in vain
)

// LimitedTurn is a turn that a usage limit ended, and that can still be taken up.
type LimitedTurn struct {
	// Unheard are its messages, if the model never got them.
	Unheard []string `json:"unheard,omitempty"`
	// HasReset says that the agent named the limit's end. Without one it may have been a passing
	// refusal, so a session with nothing behind that turn has simply failed, and is not cut.
	HasReset bool `json:"has_reset,omitempty"`
}

// HeldByLimit reports whether a usage limit has cut the session.
func (b *Block) HeldByLimit() bool { return b.Private.Cut != nil && b.Private.Cut.Limited }

// AwaitsReset reports whether the session goes on by itself once a usage limit has lifted.
func (b *Block) AwaitsReset() bool { return b.HeldByLimit() && b.Private.Cut.GoesOn }

// CutByLimit follows a turn that a usage limit ended, and holds the messages behind it.
func (in Inbox) CutByLimit(turn LimitedTurn, why *event.Reason) error {
	p := &in.block.Private
	if len(turn.Unheard) > 0 || p.LimitedTurn == nil || p.Turn.Answered { // a turn that the agent began has no message to lose
		p.LimitedTurn = &turn
	}
	p.AskedAt, p.FellDue = nil, false
	if p.Cut != nil && !p.Cut.Limited {
		return nil // it waits for a person already
	}
	return in.HoldForLimit(why, in.block.ContinueAfterLimit)
}

// HoldForLimit holds the queued messages until a limit has lifted or, without goesOn, until a person asks.
func (in Inbox) HoldForLimit(why *event.Reason, goesOn bool) error {
	in.block.Private.Limit = why
	in.block.Emit(fact.HeldByLimit{Block: in.block.Ref()})
	return in.HoldFor(Cut{Limited: true, GoesOn: goesOn})
}

// SetContinueAfterLimit changes the setting, also for a limit that holds the session now.
func (b *Block) SetContinueAfterLimit(on bool) {
	b.ContinueAfterLimit = on
	failedAtLimit := b.Private.Cut == nil && b.Private.LimitedTurn != nil && !b.HasWork() && b.ParentID == nil
	if b.HeldByLimit() || on && failedAtLimit {
		b.Private.Cut = &Cut{Limited: true, GoesOn: on}
		b.ReviewLimit()
	}
}

// ReviewLimit follows a change, such as of its model, after which the session's limit may no longer apply.
func (b *Block) ReviewLimit() {
	if b.HeldByLimit() {
		b.Emit(fact.HeldByLimit{Block: b.Ref()})
	}
}

// ShowLimit brings up to date what a waiting block says of its limit.
func (b *Block) ShowLimit(why event.Reason) {
	switch {
	case b.HeldByLimit() && !b.Private.Cut.GaveUp:
		b.Private.Limit = &why
	case b.Kind == Run && b.HasReason(event.ReasonRetrying):
		b.Private.Waiting = &event.Reason{Code: event.ReasonRetrying, Message: b.Reason.Message, Until: why.Until}
	case b.Kind == Run:
		b.Private.Waiting = &why
	}
}

// StopAwaitingReset leaves to a person a session that was to go on by itself.
func (b *Block) StopAwaitingReset() {
	if b.AwaitsReset() {
		b.Private.Cut = &Cut{Limited: true}
		b.ReviewLimit()
	}
}

// GiveUpOnLimit is StopAwaitingReset when that is Belay's own decision.
func (b *Block) GiveUpOnLimit(why event.Reason) {
	b.Private.Cut, b.Private.Limit = &Cut{Limited: true, GaveUp: true}, &why
	b.Archived = false // what needs a person is not hidden
	delete(b.Meta, MetaResultDismissed)
}

// GoOnAfterLimit ends the wait of a session that goes on by itself. Nobody has
// asked for it to be tried now, so a limit that still holds stops it again.
func (in Inbox) GoOnAfterLimit() error {
	var messages []Message
	if in.block.ContinueAfterLimit {
		var err error
		if messages, err = in.block.LimitedTurnMessages(in.tx); err != nil {
			return err
		}
	}
	in.block.Archived = false // what works is not hidden
	if err := in.requeue(); err != nil {
		return err
	}
	for _, m := range messages {
		if _, err := in.Post(m); err != nil {
			return err
		}
	}
	in.block.Private.AskedAt = nil
	return nil
}

// LimitedTurnMessages returns the messages that take up a turn which a limit ended,
// if there is one: its own again if the model never got them, and else a request to go on.
func (b *Block) LimitedTurnMessages(r db.Reader) ([]Message, error) {
	turn := b.Private.LimitedTurn
	if turn == nil {
		return nil, nil
	}
	if len(turn.Unheard) == 0 {
		return []Message{{Text: continueAfterLimitPrompt, From: "belay", Urgent: true}}, nil
	}
	var messages []Message
	for _, id := range turn.Unheard {
		m, err := GetMessage(r, b.ID, id)
		if err != nil {
			return nil, fmt.Errorf("read the message that a limit refused: %w", err)
		}
		messages = append(messages, Message{Text: m.Text, Attachments: m.Attachments, From: m.From, Urgent: true})
	}
	return messages, nil
}

// RefusedCopyOfNext returns the message that a limit refused, if the session's next turn is to send that again, and else nil.
func (b *Block) RefusedCopyOfNext(r db.Reader) (*Message, error) {
	if b.Private.Refused == "" || b.InTurn() {
		return nil, nil
	}
	next, err := NextMessage(r, b.ID)
	if err != nil || next == nil || !next.Urgent || next.Mode == ModeNow { // only what takes up a turn is urgent in another mode
		return nil, err
	}
	refused, err := GetMessage(r, b.ID, b.Private.Refused)
	if err != nil || refused.Text != next.Text {
		return nil, err
	}
	return refused, nil
}

// RetractRefused gives a block that has no process the conversation that it had before a message that a limit refused.
func (b *Block) RetractRefused(c Conversation) {
	refused := b.Private.Refused // until the turn that sends it again has ended
	c.Result, c.LastAction = b.Result, b.LastAction
	b.SwitchConversation(c)
	b.Private.Refused = refused
}

func (b *Block) limited() Limited {
	switch p := &b.Private; {
	case b.AwaitsReset():
		return LimitedWaiting
	case b.HeldByLimit() && p.Cut.GaveUp:
		return LimitedGaveUp
	case b.HeldByLimit(), p.LimitedTurn != nil && p.Cut == nil && p.Turn == nil && p.QueuedMessages == 0:
		return LimitedHeld
	default:
		return ""
	}
}

// dropLimitIfOver forgets a limit that has nothing left to hold up.
func (p *Private) dropLimitIfOver() {
	if p.QueuedMessages+p.HeldMessages == 0 {
		p.FellDue = false
	}
	if cut := p.Cut; cut != nil && cut.Limited && p.HeldMessages == 0 {
		hasTurn := p.LimitedTurn != nil && (p.LimitedTurn.HasReset || cut.GoesOn || cut.GaveUp)
		if !hasTurn {
			p.Cut = nil
		}
	}
	if p.Cut == nil || !p.Cut.Limited {
		p.Limit = nil
	}
}
