package engine

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace"
)

// BlockPatch changes what it names. Settings apply from the next turn.
type BlockPatch struct {
	Name           *string           `json:"name,omitempty" maxLength:"200"`
	Archived       *bool             `json:"archived,omitempty"`
	Cwd            *string           `json:"cwd,omitempty" minLength:"1" maxLength:"4096"`
	Model          *string           `json:"model,omitempty" maxLength:"200"`
	PermissionMode *agent.Mode       `json:"permission_mode,omitempty" enum:"default,accept_edits,plan,bypass"`
	SystemPrompt   *string           `json:"system_prompt,omitempty" maxLength:"100000"`
	Subagents      *delegate.Setting `json:"subagents,omitempty" doc:"Guards that it does not name stay as they are."`
	MaxCostUSD     CapChange         `json:"max_cost_usd,omitzero" required:"false" doc:"Null removes the cap."`
}

func (p BlockPatch) changesSettings() bool {
	return p.Cwd != nil || p.Model != nil || p.PermissionMode != nil || p.SystemPrompt != nil ||
		p.Subagents != nil || p.MaxCostUSD.named
}

func (p BlockPatch) apply(b *blocks.Block) {
	assign(&b.Name, p.Name)
	assign(&b.Archived, p.Archived)
	assign(&b.Model, p.Model)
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
func (e *Engine) Patch(ctx context.Context, id string, patch BlockPatch) (*blocks.Block, error) {
	trial, err := e.Block(id)
	if err != nil {
		return nil, err
	}
	if patch.changesSettings() {
		if err := e.try(ctx, trial, patch); err != nil {
			return nil, err
		}
	}
	var patched *blocks.Block
	err = e.DB.Write(func(tx *db.Tx) error {
		if err := e.Blocks.Edit(tx, id, func(b *blocks.Block) {
			patch.apply(b)
			if patch.Cwd != nil {
				b.Cwd, b.Project, b.Private.Origin = trial.Cwd, trial.Project, trial.Private.Origin
			}
		}); err != nil {
			return err
		}
		if err := e.patchTree(tx, id, patch); err != nil {
			return err
		}
		patched, err = blocks.Get(tx, id)
		return err
	})
	return patched, err
}

// try applies a patch to a copy of a block and checks it, which may be too slow for a transaction.
func (e *Engine) try(ctx context.Context, trial *blocks.Block, patch BlockPatch) error {
	if trial.Kind != blocks.Session {
		return notForRuns("change its settings")
	}
	patch.apply(trial)
	if patch.Cwd != nil {
		if err := e.setCwd(ctx, trial, *patch.Cwd); err != nil {
			return err
		}
	}
	return e.checkLaunch(ctx, trial, turn.Launch(trial))
}

// PatchMeta merges a patch into a block's meta.
func (e *Engine) PatchMeta(id string, patch blocks.Meta) (*blocks.Block, error) {
	return e.update(id, func(b *blocks.Block) (err error) {
		b.Meta, err = b.Meta.Merge(patch)
		return err
	})
}

// checkLaunch refuses now what the block's agent could not honour when it starts.
func (e *Engine) checkLaunch(ctx context.Context, b *blocks.Block, launch agent.Launch) error {
	a, err := e.Catalog.Get(b.Agent)
	if err != nil {
		return err
	}
	_, info, err := e.host(ctx, b.Worker)
	if err != nil {
		return err
	}
	launch.Privileged = info.Privileged
	_, _, err = a.Prepare(launch)
	return err
}

// setCwd gives a block a directory that exists on its host. An empty one is the host's own.
func (e *Engine) setCwd(ctx context.Context, b *blocks.Block, cwd string) error {
	host, info, err := e.host(ctx, b.Worker)
	if err != nil {
		return err
	}
	switch {
	case cwd == "":
		cwd = info.WorkDir
	case cwd == "~" || strings.HasPrefix(cwd, "~/"):
		cwd = filepath.Join(info.Home, cwd[1:])
	case !filepath.IsAbs(cwd):
		return fault.Field("cwd", "%q is not an absolute path", cwd)
	}
	dir, err := host.Stat(ctx, cwd)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fault.Field("cwd", "%s does not exist", cwd)
	case errors.Is(err, proc.ErrUnreachable):
		return err
	case err != nil:
		return fault.Field("cwd", "%v", err)
	case !dir.IsDir:
		return fault.Field("cwd", "%s is not a directory", cwd)
	}
	b.Cwd = filepath.Clean(cwd)
	project, origin, err := workspace.Locate(ctx, host, b.Cwd)
	if project != b.Project {
		b.Project, b.Private.Origin = project, origin
	}
	return err
}

func (e *Engine) host(ctx context.Context, worker string) (proc.Host, proc.Info, error) {
	host, err := e.Hosts.Host(worker)
	if err != nil {
		return nil, proc.Info{}, err
	}
	info, err := host.Info(ctx)
	return host, info, err
}

func notForRuns(what string) error {
	return fault.New(fault.Conflict, "not_a_session", "this block is a run: only a session can %s", what)
}
