package persistent

import (
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/turn"
)

// OnAgentBeganTurn notes where the conversation stands, as the preparation of a prompt would have.
func (m *Manager) OnAgentBeganTurn(tx *db.Tx, f fact.AgentBeganTurn) error {
	b, err := blocks.Get(tx, f.BlockID)
	if err != nil {
		return err
	}
	if position := m.mirrorPosition(tx, b, b.SessionID()); position != nil {
		return turn.NoteMirror(tx, b.ID, *position)
	}
	return nil
}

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
