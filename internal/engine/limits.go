package engine

import (
	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
)

// ContinuesAfterLimit returns the continue_after_limit of a new session that names none.
func (e *Engine) ContinuesAfterLimit() bool { return e.continueAfterLimit }

// setContinueAfterLimit changes the setting of a whole tree.
func (e *Engine) setContinueAfterLimit(tx *db.Tx, id string, on bool) error {
	subtree, err := blocks.Subtree(tx, id)
	switch {
	case err != nil:
		return err
	case subtree[0].Kind == blocks.Run:
		return notForRuns("take continue_after_limit; a run goes on after a limit if it has retries")
	case subtree[0].ParentID != nil:
		return fault.Field("continue_after_limit", "a subagent follows the top of its tree, block %s", subtree[0].Private.RootID)
	}
	for _, b := range subtree {
		if err := e.env.Blocks.Edit(tx, b.ID, func(b *blocks.Block) { b.SetContinueAfterLimit(on) }); err != nil {
			return err
		}
	}
	return nil
}
