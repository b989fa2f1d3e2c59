package engine

import (
	"encoding/json"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/usage"
)

// Bounds limit a new session and its subagents.
type Bounds struct {
	Subagents  *delegate.Setting `json:"subagents,omitempty" doc:"Lets it delegate: true, or the guards."`
	MaxCostUSD *float64          `json:"max_cost_usd,omitempty" minimum:"0" nullable:"true" doc:"For it and its subagents together."`
}

func (bounds Bounds) apply(b *blocks.Block, a agent.Agent) error {
	b.MaxCostUSD = bounds.MaxCostUSD
	if b.MaxCostUSD != nil {
		if err := usage.CheckCosted(a); err != nil {
			return err
		}
	}
	return bounds.Subagents.Apply(b, a)
}

// CapChange is a cost cap in a patch, where null differs from its absence.
type CapChange struct {
	named  bool
	amount *float64
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *CapChange) UnmarshalJSON(data []byte) error {
	c.named = true
	return json.Unmarshal(data, &c.amount)
}

func (p BlockPatch) reachesSubagents() bool {
	return p.Archived != nil || p.Subagents != nil || p.ContinueAfterLimit != nil || p.MaxCostUSD.named || p.PermissionMode != nil
}

// patchTree begins the part of a patch that reaches a block's descendants, and returns what is to be passed down.
func (e *Engine) patchTree(tx *db.Tx, before *blocks.Block, patch BlockPatch) (change delegate.Change, err error) {
	change = delegate.Change{Archived: patch.Archived, ContinueAfterLimit: patch.ContinueAfterLimit, Cap: patch.MaxCostUSD.named}
	if mode := patch.PermissionMode; mode != nil && mode.Strictness() > before.PermissionMode.Strictness() {
		change.Mode = *mode
	}
	if patch.Subagents != nil {
		change.Guards, err = e.trees.SetGuards(tx, before.ID, patch.Subagents)
	}
	if err == nil && patch.ContinueAfterLimit != nil {
		err = checkLeadsTree(before)
	}
	return change, err
}

// checkLeadsTree refuses continue_after_limit to a block that has no say in it.
func checkLeadsTree(b *blocks.Block) error {
	switch {
	case b.Kind == blocks.Run:
		return notForRuns("take continue_after_limit; a run goes on after a limit if it has retries")
	case b.ParentID != nil:
		return fault.Field("continue_after_limit", "a subagent follows the top of its tree, block %s", b.Private.RootID)
	default:
		return nil
	}
}
