package engine

import (
	"cmp"
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/oneshot"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/usage"
)

// PlaceRun returns the block, not yet stored, that a run asks for.
func (e *Engine) PlaceRun(ctx context.Context, spec runspec.Spec) (*blocks.Block, error) {
	b, a, err := e.place(ctx, blocks.Run, Placement{
		Agent: spec.Agent, Worker: spec.Worker, Cwd: spec.Cwd,
		Model: spec.Model, PermissionMode: spec.PermissionMode, SystemPrompt: spec.SystemPrompt,
	})
	if err != nil {
		return nil, err
	}
	b.Name, b.MaxCostUSD = cmp.Or(spec.Name, title(spec.Prompt)), spec.MaxCostUSD
	if b.MaxCostUSD != nil {
		if err := usage.CheckCosted(a); err != nil {
			return nil, err
		}
	}
	return b, e.checkLaunch(ctx, b, oneshot.Launch(b, spec))
}
