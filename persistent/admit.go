package persistent

import (
	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/usage"
)

// admit reports whether a block may begin a turn. One that is being stopped is
// woken when that is over; one at a cost cap has its queue dealt with here.
func (o *owner) admit(b *blocks.Block) (bool, error) {
	if b.Private.Stopping || b.Private.Turn != nil {
		return !b.Private.Stopping, nil // a turn that goes on in a new process has been admitted
	}
	if refusal, err := usage.OverCap(o.env.DB.Read, b); refusal == nil {
		return err == nil, err
	}
	return false, o.env.DB.Write(func(tx *db.Tx) error {
		b, err := blocks.Get(tx, o.id)
		if err != nil {
			return err
		}
		refusal, err := usage.OverCap(tx, b)
		if refusal == nil {
			tx.OnCommit(func() { o.m.tell(o.id, nil) }) // it has just been raised
			return err
		}
		return o.refuse(tx, *refusal)
	})
}

// refuse ends a turn that never ran. It answers a person's messages to the top
// of a tree, and holds the others: tasks and completions, which nobody would send again.
func (o *owner) refuse(tx *db.Tx, result event.Result) error {
	typed, err := blocks.QueuedByPerson(tx, o.id)
	if err != nil {
		return err
	}
	if _, err := o.env.Blocks.UpdateInbox(tx, o.id, func(b *blocks.Block, inbox blocks.Inbox) error {
		b.Private.Turn = &blocks.Turn{}
		if b.ParentID != nil {
			typed = nil
		}
		if b.Private.QueuedMessages > len(typed) {
			b.Private.Cut = &blocks.Cut{Capped: true}
		}
		for _, m := range typed {
			if _, err := inbox.Start(m.ID); err != nil {
				return err
			}
		}
		return inbox.Hold()
	}); err != nil {
		return err
	}
	return o.env.Finish(tx, o.id, turn.EndWith(result))
}
