package usage

import (
	"cmp"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
)

// CheckCosted refuses to put an agent under a cost cap that could never be reached.
func CheckCosted(a agent.Agent) error {
	if a.Capabilities().Cost {
		return nil
	}
	return fault.New(fault.Invalid, event.CodeUnsupported,
		"max_cost_usd: %s reports no cost, so a cap cannot cover it; give its profile prices", a.Name)
}

// Reached reports whether a cap, if there is one, allows no more than has been used.
func Reached(limit *float64, used event.Usage) bool { return limit != nil && used.Cost() >= *limit }

// CapReached returns the nearest block, from b up, that has spent what its cap allows, or nil.
func CapReached(r db.Reader, b *blocks.Block) (capped *blocks.Block, err error) {
	for !Reached(b.MaxCostUSD, b.Usage.Subtree) {
		if b.ParentID == nil {
			return nil, nil
		}
		if b, err = blocks.Get(r, *b.ParentID); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// OverBudget returns the result of a turn that a block's cap has refused or ended.
func OverBudget(capped *blocks.Block) event.Result {
	if capped.Kind == blocks.Run {
		return event.Failed(event.CodeBudget, "The run has reached its max_cost_usd of $%g.", *capped.MaxCostUSD)
	}
	return event.Failed(event.CodeBudget, "%q has spent $%g, and its max_cost_usd is $%g. Nothing new starts until that is raised.",
		cmp.Or(capped.Name, capped.ID), capped.Usage.Subtree.Cost(), *capped.MaxCostUSD)
}
