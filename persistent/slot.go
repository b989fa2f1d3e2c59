package persistent

import (
	"cmp"
	"reflect"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/sched"
)

// claim counts a subagent against its tree's concurrency. The top of the tree
// is not counted, so that it can always answer a person.
func (o *owner) claim(b *blocks.Block) sched.Claim {
	c := sched.Claim{Owner: b.Private.RootID, Name: cmp.Or(b.Name, b.ID), Place: b.Worker}
	if b.ParentID != nil {
		c.Group, c.GroupLimit = b.Private.RootID, blocks.DefaultGuards().Concurrency
		if top, err := blocks.Get(o.env.DB.Read, b.Private.RootID); err == nil {
			c.GroupLimit = top.Guards().Concurrency
		}
	}
	return c
}

// acquireSlot reports whether the block may work. Until it may, the block shows why it waits.
func (o *owner) acquireSlot(b *blocks.Block) (bool, error) {
	if o.lease == nil {
		o.lease = o.m.config.Slots.Request(o.claim(b))
	}
	o.lease.Work()
	slot := o.lease.State()
	if b.InTurn() || reflect.DeepEqual(slot.Reason, b.Private.Waiting) || slot.Ready {
		return slot.Ready, nil
	}
	return false, o.env.DB.Write(func(tx *db.Tx) error {
		return o.env.Blocks.Edit(tx, o.id, func(b *blocks.Block) { b.SetWaiting(slot.Reason) })
	})
}

func (o *owner) releaseSlot() {
	if o.lease != nil {
		o.lease.Release()
		o.lease = nil
	}
}
