package engine

import (
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/turn"
)

// BlockPatch changes what it names. Settings apply from the next turn, but a stricter permission mode at once.
type BlockPatch struct {
	Tools
	Name           *string           `json:"name,omitempty" maxLength:"200"`
	Archived       *bool             `json:"archived,omitempty"`
	Cwd            *string           `json:"cwd,omitempty" minLength:"1" maxLength:"4096"`
	Model          *string           `json:"model,omitempty" maxLength:"200"`
	Effort         *string           `json:"effort,omitempty" maxLength:"40" doc:"Empty for the agent's own default."`
	PermissionMode *agent.Mode       `json:"permission_mode,omitempty" enum:"default,accept_edits,plan,bypass"`
	SystemPrompt   *string           `json:"system_prompt,omitempty" maxLength:"100000"`
	Subagents      *delegate.Setting `json:"subagents,omitempty" doc:"Guards that it does not name stay as they are."`
	MaxCostUSD     CapChange         `json:"max_cost_usd,omitzero" required:"false" doc:"Null removes the cap."`

	ContinueAfterLimit *bool `json:"continue_after_limit,omitempty" doc:"For its subagents too, and also for a limit that holds it now."`
}

func (p BlockPatch) changesSettings() bool {
	return p.Cwd != nil || p.Model != nil || p.Effort != nil || p.PermissionMode != nil || p.SystemPrompt != nil ||
		p.Subagents != nil || p.MaxCostUSD.named || p.AllowedTools != nil || p.MCPServers != nil
}

func (p BlockPatch) apply(b *blocks.Block) {
	if p.Name != nil && *p.Name != b.Name {
		b.GiveName(*p.Name)
	}
	assign(&b.Archived, p.Archived)
	assign(&b.Model, p.Model)
	if p.Model != nil {
		b.ReviewLimit()
	}
	assign(&b.Effort, p.Effort)
	p.give(b)
	assign(&b.PermissionMode, p.PermissionMode)
	assign(&b.SystemPrompt, p.SystemPrompt)
	if p.MaxCostUSD.named {
		b.MaxCostUSD = p.MaxCostUSD.amount
	}
}

func assign[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// Patch changes a block's name or settings.
func (e *Engine) Patch(ctx context.Context, id string, patch BlockPatch) (patched *blocks.Block, err error) {
	if err := e.checkPatch(ctx, id, patch); err != nil {
		return nil, err
	}
	var moved *placement.Draft
	if patch.Cwd != nil {
		if moved, err = e.placer.PlanMove(ctx, id, *patch.Cwd); err != nil {
			return nil, err
		}
	}
	tightened, err := e.storePatch(id, patch, moved)
	if err != nil {
		if moved != nil {
			e.placer.Abandon(ctx, moved)
		}
		return nil, err
	}
	if patched, err = e.Block(id); err != nil || patch.PermissionMode == nil {
		return patched, err
	}
	if err := e.awaitModes(ctx, append(tightened, patched)); err != nil {
		return nil, err
	}
	return e.Block(id)
}

// storePatch returns the subagents whose permission mode it has made stricter.
func (e *Engine) storePatch(id string, patch BlockPatch, moved *placement.Draft) (tightened []*blocks.Block, err error) {
	edit := func(tx *db.Tx) (change delegate.Change, err error) {
		before, err := blocks.Get(tx, id)
		if err != nil {
			return change, err
		}
		if err := e.env.Blocks.Edit(tx, id, patch.apply); err != nil {
			return change, err
		}
		if moved != nil {
			if err := e.placer.Move(tx, moved); err != nil {
				return change, err
			}
		}
		return e.patchTree(tx, before, patch)
	}
	if patch.reachesSubagents() {
		return e.trees.PassDown(id, edit)
	}
	return nil, e.env.DB.Write(func(tx *db.Tx) error {
		_, err := edit(tx)
		return err
	})
}

// awaitModes returns once no process of these sessions is looser than its permission mode.
func (e *Engine) awaitModes(ctx context.Context, sessions []*blocks.Block) error {
	for _, b := range sessions {
		if b.Private.Process == "" {
			continue
		}
		if err := e.order(ctx, b, e.sessions.ApplyMode); fault.OKIfDeleted(err) != nil {
			return err
		}
	}
	return nil
}

// checkPatch tries a patch's settings on a copy of the block, which may be too slow for a transaction.
func (e *Engine) checkPatch(ctx context.Context, id string, patch BlockPatch) error {
	if !patch.changesSettings() {
		return nil
	}
	trial, err := e.session(id, "change its settings")
	if err != nil {
		return err
	}
	if err := patch.check(); err != nil {
		return err
	}
	patch.apply(trial)
	return e.placer.CheckLaunch(ctx, trial, turn.Launch(trial))
}

// PatchMeta merges a patch into a block's meta.
func (e *Engine) PatchMeta(id string, patch blocks.Meta) (patched *blocks.Block, err error) {
	err = e.env.DB.Write(func(tx *db.Tx) error {
		patched, err = e.env.Blocks.Update(tx, id, func(b *blocks.Block) (err error) {
			b.Meta, err = b.Meta.Merge(patch)
			return err
		})
		return err
	})
	return patched, err
}
