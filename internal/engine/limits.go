package engine

import (
	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/fault"
)

// ContinuesAfterLimit returns the continue_after_limit of a new session that names none.
func (e *Engine) ContinuesAfterLimit() bool { return e.continueAfterLimit }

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
