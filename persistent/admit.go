package persistent

import (
	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/gate"
	"github.com/belay/belay/internal/limits"
	"github.com/belay/belay/internal/turn"
)

// admit asks the gate whether a block's next turn may begin, and deals with its queue if not.
func (o *owner) admit(b *blocks.Block) (bool, error) {
	if !b.InTurn() && b.Private.QueuedMessages == 0 {
		return false, nil
	}
	verdict, err := gate.Check(o.env.DB.Read, b)
	switch {
	case err != nil:
		return false, err
	case verdict.Decision == gate.Refuse || verdict.Limited():
		return false, o.env.DB.Write(o.holdOrRefuse)
	default:
		return verdict.Decision == gate.Go, nil // the end of a stop wakes the owner
	}
}

// holdOrRefuse asks the gate again, since a person may just have raised the cap or sent a message.
func (o *owner) holdOrRefuse(tx *db.Tx) error {
	b, err := blocks.Get(tx, o.id)
	if err != nil {
		return err
	}
	verdict, err := gate.Check(tx, b)
	switch {
	case err != nil:
		return err
	case verdict.Decision == gate.Refuse:
		return o.refuse(tx, b, verdict.Result)
	case verdict.Limited():
		_, err := o.env.Blocks.UpdateInbox(tx, o.id, func(b *blocks.Block, inbox blocks.Inbox) error {
			return inbox.HoldForLimit(verdict.Reason, goesOnAfter(verdict.Limit, b))
		})
		return err
	default:
		tx.OnCommit(func() { o.m.tell(o.id, nil) })
		return nil
	}
}

// goesOnAfter reports whether messages that a limit keeps from starting are to go once it has lifted. A reset
// may be hours away, so that must have been asked for. A pause of Belay's own is only a place in a queue.
func goesOnAfter(limit *limits.Limit, b *blocks.Block) bool {
	return b.ContinueAfterLimit || b.Private.FellDue || !limit.AwaitsNamedReset()
}

// refuse answers a person's messages to the top of a tree with the result of a cost
// cap, and holds the others: tasks and completions, which nobody would send again.
func (o *owner) refuse(tx *db.Tx, b *blocks.Block, result event.Result) error {
	var answered []string
	if b.ParentID == nil {
		typed, err := blocks.QueuedByPerson(tx, o.id)
		if err != nil {
			return err
		}
		for _, m := range typed {
			answered = append(answered, m.ID)
		}
	}
	return o.env.EndUnstarted(tx, o.id, answered, result, func(inbox blocks.Inbox) error {
		return inbox.HoldFor(blocks.Cut{Capped: true})
	})
}

// endUnstarted ends a turn that no process has: the one in hand or, with orNext, that of the next message.
func (o *owner) endUnstarted(result event.Result, orNext bool) error {
	return o.env.DB.Write(func(tx *db.Tx) error {
		b, err := blocks.Get(tx, o.id)
		if err != nil {
			return err
		}
		if b.InTurn() || !orNext {
			return o.env.Finish(tx, o.id, turn.EndWith(result))
		}
		next, err := blocks.NextMessage(tx, o.id)
		if err != nil || next == nil {
			return err
		}
		return o.env.EndUnstarted(tx, o.id, []string{next.ID}, result, nil)
	})
}
