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

// OverCap returns the result of a turn that may not start, since b or a block
// above it has spent what its cap allows. Otherwise it returns nil.
func OverCap(r db.Reader, b *blocks.Block) (refusal *event.Result, err error) {
	for {
		if spent := b.Usage.Subtree.Cost(); b.MaxCostUSD != nil && spent >= *b.MaxCostUSD {
			return new(event.Failed(event.CodeBudget, "%q has spent $%g, and its max_cost_usd is $%g. Nothing new starts until that is raised.",
				cmp.Or(b.Name, b.ID), spent, *b.MaxCostUSD)), nil
		}
		if b.ParentID == nil {
			break
		}
		if b, err = blocks.Get(r, *b.ParentID); err != nil {
			break
		}
	}
	return nil, err
}
