package engine

import (
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/turn"
)

// TaskOutput returns what one of a block's background tasks has printed.
func (e *Engine) TaskOutput(ctx context.Context, id, taskID string) (turn.TaskOutput, error) {
	b, err := e.Block(id)
	if err != nil {
		return turn.TaskOutput{}, err
	}
	return e.env.ReadTask(ctx, b, taskID)
}

// StopTask ends one of a session's background tasks, and returns the block once it has ended.
func (e *Engine) StopTask(ctx context.Context, id, taskID string) (*blocks.Block, error) {
	b, err := e.session(id, "stop one task")
	if err != nil {
		return nil, err
	}
	if _, err := turn.FindTask(b, taskID); err != nil {
		return nil, err
	}
	if err := e.sessions.StopTask(ctx, id, taskID); err != nil {
		return nil, err
	}
	return e.Block(id)
}
