package ws

import (
	"bytes"
	"context"
	"sync"

	"github.com/belay/belay/blocks"
)

// splitAbove is the size past which a message of changed blocks is split.
const splitAbove = 1 << 20

// messages lends a buffer for one write, so that a thousand sockets do not each keep room for the largest record.
var messages = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// sendChanges sends the changes to blocks that are due, if any.
func (c *connection) sendChanges(ctx context.Context) error {
	take := c.changes.TakeWhole
	if c.patches {
		take = c.changes.TakePatches
	}
	for updates, err := range take() {
		for err == nil && len(updates) > 0 {
			n := fitting(updates)
			err = c.sendUpdates(ctx, updates[:n])
			updates = updates[n:]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fitting returns how many of the updates go in the next message: at least one.
func fitting(updates []blocks.Update) int {
	size := 0
	for i, update := range updates {
		if size += len(update.JSON); size > splitAbove {
			return max(i, 1)
		}
	}
	return len(updates)
}

func (c *connection) sendUpdates(ctx context.Context, updates []blocks.Update) error {
	message := messages.Get().(*bytes.Buffer)
	defer messages.Put(message)
	message.Reset()
	message.WriteString(`{"type":"blocks","changed":`)
	blocks.WriteUpdates(message, blocks.Whole, updates)
	if c.patches {
		message.WriteString(`,"patched":`)
		blocks.WriteUpdates(message, blocks.Patch, updates)
	}
	message.WriteString(`,"deleted":`)
	blocks.WriteUpdates(message, blocks.Deleted, updates)
	message.WriteByte('}')
	return c.write(ctx, message.Bytes())
}
