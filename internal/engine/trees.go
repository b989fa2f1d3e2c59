package engine

import (
	"encoding/json"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/delegate"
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

// patchTree does the part of a patch that reaches a block's descendants.
func (e *Engine) patchTree(tx *db.Tx, id string, patch BlockPatch) error {
	if patch.Archived != nil {
		if err := e.archive(tx, id, *patch.Archived); err != nil {
			return err
		}
	}
	if patch.Subagents != nil {
		if err := e.trees.SetGuards(tx, id, patch.Subagents); err != nil {
			return err
		}
	}
	if patch.ContinueAfterLimit != nil {
		if err := e.setContinueAfterLimit(tx, id, *patch.ContinueAfterLimit); err != nil {
			return err
		}
	}
	if patch.MaxCostUSD.named {
		return e.trees.ApplyCap(tx, id)
	}
	return nil
}

// archive hides or shows a block's subagents with it.
func (e *Engine) archive(tx *db.Tx, id string, archived bool) error {
	subtree, err := blocks.Subtree(tx, id)
	if err != nil {
		return err
	}
	for _, below := range subtree[1:] {
		if err := e.env.Blocks.Edit(tx, below.ID, func(b *blocks.Block) { b.Archived = archived }); err != nil {
			return err
		}
	}
	return nil
}
