package engine

import (
	"context"

	"github.com/belay/belay/blocks"
)

// Sync brings in the turns that were added to a block's conversation in a terminal.
func (e *Engine) Sync(ctx context.Context, id string) (*blocks.Block, error) {
	if err := e.history.Mirror(ctx, id); err != nil {
		return nil, err
	}
	return e.Block(id)
}

// Current is Sync for when the block is wanted even if its CLI's files cannot be read.
func (e *Engine) Current(ctx context.Context, id string) (*blocks.Block, error) {
	failure := e.history.Mirror(ctx, id)
	b, err := e.Block(id)
	if failure != nil && err == nil {
		e.env.Log.Warn().Err(failure).Str("block", id).Msg("the session file could not be read")
	}
	return b, err
}

// TerminalCommand returns the shell command that continues a session.
func (e *Engine) TerminalCommand(ctx context.Context, id string) (string, error) {
	b, err := e.session(id, "be continued in a terminal")
	if err != nil {
		return "", err
	}
	return e.history.TerminalCommand(ctx, b)
}
