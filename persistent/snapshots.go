package persistent

import (
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
)

// snapshotBefore takes the snapshot that a turn begins from, and returns what stores it with the prompt.
func (m *Manager) snapshotBefore(ctx context.Context, b *blocks.Block) func(*db.Tx) error {
	if m.config.Snapshots == nil {
		return nil
	}
	return m.config.Snapshots.BeforePrompt(ctx, b)
}

// snapshotAfter takes the snapshot that a turn ends with.
func (m *Manager) snapshotAfter(id string) {
	if m.config.Snapshots != nil {
		m.config.Snapshots.BeforeResult(id)
	}
}
