package turn

import (
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/limits"
)

func (s sink) Limits(windows []event.Window) {
	p, at := s.p, db.Now()
	if len(windows) > 0 {
		p.write(func(tx *db.Tx) error { return limits.Report(tx, p.blockID, windows, at) })
	}
}

// modelAnswered notes what only a model can have caused: a stream, a tool call or tokens.
// Whole text does not count, as a CLI writes some itself.
func (p *Pump) modelAnswered() {
	if p.progress.answered || !p.state.InTurn {
		return
	}
	p.progress.answered = true
	p.edit(func(b *blocks.Block) {
		if b.InTurn() && !b.Private.Turn.Answered {
			b.Private.Turn.Answered = true
			b.Emit(fact.ModelAnswered{Block: b.Ref()})
		}
	})
}

// cutIfLimited leaves a session whose turn a usage limit has ended so that the turn can be taken up.
// That is part of the turn's end, or a subagent would be seen to finish in between.
func cutIfLimited(b *blocks.Block, inbox blocks.Inbox, end End, messageIDs []string) error {
	b.Private.Refused = ""
	if b.Kind != blocks.Session || end.Stopped || b.Private.Stopping || end.Error == nil || end.Error.Code != event.CodeRateLimited {
		b.Private.LimitedTurn = nil
		return nil
	}
	why := &event.Reason{Code: event.ReasonRateLimited, Message: "A usage limit ended the last turn"}
	if until := end.Error.Until; until != nil && until.After(db.Now()) {
		why.Until = until
	}
	turn := blocks.LimitedTurn{HasReset: why.Until != nil}
	if !b.Private.Turn.Answered && len(messageIDs) > 0 {
		turn.Unheard, b.Private.Refused = slices.Clone(messageIDs), messageIDs[0]
	}
	return inbox.CutByLimit(turn, why)
}
