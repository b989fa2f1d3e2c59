package blocks

import (
	"encoding/json"

	"github.com/belay/belay/internal/event"
)

// Conversation is the part of a block that belongs to one course of its conversation, and so changes with a rewind.
// The JSON names are in people's data directories: never change one.
type Conversation struct {
	Agent      string             `json:"agent,omitempty"`
	SessionID  string             `json:"session_id"`
	Lost       *Lost              `json:"lost,omitempty"`
	Memo       json.RawMessage    `json:"memo,omitempty"`
	Context    *event.ContextFill `json:"context,omitempty"`
	Todos      []event.Todo       `json:"todos,omitempty"`
	Result     *event.Result      `json:"result,omitempty"`
	LastAction string             `json:"last_action,omitempty"`
	// Cut is set if its last turn was broken off, and could be resumed.
	Cut         *Cut         `json:"cut,omitempty"`
	LimitedTurn *LimitedTurn `json:"limited_turn,omitempty"`
}

// Conversation returns the one that the block has now.
func (b *Block) Conversation() Conversation {
	c := Conversation{
		Agent: b.Agent, SessionID: b.SessionID(), Lost: b.Private.Lost, Memo: b.Private.Memo,
		Context: b.Context, Todos: b.Todos, Result: b.Result, LastAction: b.LastAction, LimitedTurn: b.Private.LimitedTurn,
	}
	if cut := b.Private.Cut; cut != nil && cut.Turn {
		c.Cut = cut
	}
	return c
}

// SwitchConversation gives a block that has no process another conversation. Messages that are held stay so.
func (b *Block) SwitchConversation(c Conversation) {
	p := &b.Private
	delete(b.Meta, MetaSessionID)
	delete(b.Meta, MetaResumeFailed)
	if c.SessionID != "" {
		b.Meta.Set(MetaSessionID, c.SessionID)
	}
	p.Lost, p.Memo, p.LimitedTurn, p.Refused = c.Lost, c.Memo, c.LimitedTurn, ""
	b.Context, b.Todos, b.Result, b.LastAction = c.Context, c.Todos, c.Result, c.LastAction

	switch {
	case c.Cut != nil:
		p.Cut = c.Cut
		b.Meta.Set(MetaInterrupted, true)
	case p.Cut != nil && p.HeldMessages > 0:
		cut := *p.Cut
		cut.Turn, cut.MessageIDs = false, nil
		p.Cut = &cut
	case p.CutChildren == 0:
		p.Cut = nil
		delete(b.Meta, MetaInterrupted)
	default:
		p.Cut = nil
	}
}

// BeginRewind keeps the block from starting a turn until EndRewind.
func (b *Block) BeginRewind() { b.Private.Rewinding = true }

// EndRewind follows a rewind that has been made, or taken back.
func (b *Block) EndRewind() { b.Private.Rewinding = false }
