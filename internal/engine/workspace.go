package engine

import (
	"context"

	"github.com/belay/belay/internal/workspace"
)

// CompleteFile returns the files in a block's directory that match what has been typed.
func (e *Engine) CompleteFile(ctx context.Context, id, typed string) ([]string, error) {
	b, err := e.Block(id)
	if err != nil {
		return nil, err
	}
	host, err := e.env.Hosts.Host(b.Worker)
	if err != nil {
		return nil, err
	}
	return workspace.Complete(ctx, host, b.Cwd, typed)
}

// Directories lists a directory of a worker, or of this machine.
func (e *Engine) Directories(ctx context.Context, worker, path string) (workspace.Listing, error) {
	host, err := e.env.Hosts.Host(worker)
	if err != nil {
		return workspace.Listing{}, err
	}
	return workspace.Directories(ctx, host, path)
}
