package persistent

import (
	"cmp"
	"reflect"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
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
	state := o.lease.State()
	if state.Ready || b.Private.Turn != nil || reflect.DeepEqual(state.Reason, b.Reason) {
		return state.Ready, nil
	}
	return false, o.env.DB.Write(func(tx *db.Tx) error {
		return o.env.Blocks.Edit(tx, o.id, func(b *blocks.Block) { b.Reason = state.Reason })
	})
}

func (o *owner) releaseSlot() {
	if o.lease != nil {
		o.lease.Release()
		o.lease = nil
	}
}

// unqueue takes away the reason of a block that no longer waits for a slot, yet is not idle.
func (o *owner) unqueue(b *blocks.Block) error {
	if !b.HasReason(event.ReasonQueued) {
		return nil
	}
	return o.env.DB.Write(func(tx *db.Tx) error {
		return o.env.Blocks.Edit(tx, o.id, func(b *blocks.Block) { b.Reason = nil })
	})
}
