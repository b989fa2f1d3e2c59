package persistent

import (
	"context"

	"github.com/belay/belay/internal/agent"
)

// EndIdleProcess ends a session's process if that is between turns, and keeps its messages.
func (m *Manager) EndIdleProcess(ctx context.Context, id string) error {
	return m.ask(ctx, id, func(o *owner) (condition, error) {
		switch o.state {
		case resting:
			o.terminate(agent.Cancelled())
			return o.processGone(), nil
		case ending, exited:
			return o.processGone(), nil
		default:
			return nil, nil
		}
	})
}

// AwaitOwner returns once a session's owner has acted on what is stored, and so has asked for any slot that it needs.
func (m *Manager) AwaitOwner(ctx context.Context, id string) error {
	return m.ask(ctx, id, func(*owner) (condition, error) { return func() bool { return true }, nil })
}
