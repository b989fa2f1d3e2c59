package persistent

import (
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/turn"
)

// EndIdleProcess ends a session's process, which must be between turns. Unlike Stop, it leaves the messages alone.
func (m *Manager) EndIdleProcess(ctx context.Context, id string) error {
	return m.ask(ctx, id, func(o *owner) (condition, error) {
		switch o.state {
		case dormant, queued:
			return nil, nil
		case resting:
			o.terminate(agent.Cancelled())
		case ending, exited:
		default:
			return nil, fault.New(fault.Conflict, "block_busy", "the agent has just begun a turn: wait for it to end, or cancel it")
		}
		return o.processGone(), nil
	})
}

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
