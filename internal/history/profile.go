package history

import (
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
)

// CarryOver readies a session's conversation for another profile of the same driver, whose CLI keeps its files
// somewhere else: they are written there before its next turn. change gives the block that profile, in the same
// transaction. If the mirror holds no conversation, change is not called, and carried is false.
func (h *History) CarryOver(ctx context.Context, blockID string, change func(*db.Tx) error) (carried bool, err error) {
	err = h.withMirror(ctx, blockID, "", func(m *mirror) error {
		if err := m.updateIfReadable(ctx); err != nil {
			return err
		}
		if carried, err = m.usable(ctx); err != nil || !carried {
			return err
		}
		m.Unplaced = true
		return m.commit(change)
	})
	return carried, err
}

// sameDriver reports whether the agent of one block can read the files of another's.
func (h *History) sameDriver(a, b *blocks.Block) bool {
	first, err := h.deps.Agents.Get(a.Agent)
	if err != nil {
		return false
	}
	second, err := h.deps.Agents.Get(b.Agent)
	return err == nil && first.DriverName == second.DriverName
}
