package delegate

import (
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/usage"
)

// Change is the part of a change to a block that reaches its whole subtree.
type Change struct {
	Archived           *bool `json:"archived,omitempty"`
	ContinueAfterLimit *bool `json:"continue_after_limit,omitempty"`
	// Guards are those of the top of the tree.
	Guards *blocks.Guards `json:"guards,omitempty"`
	// Mode, unless empty, is the block's new and stricter one.
	Mode agent.Mode `json:"mode,omitempty"`
	// Cap says that its cost cap has changed. One that could not count the subtree is refused.
	Cap bool `json:"cap,omitempty"`
}

// PassDown changes a block, in the transaction that it gives to edit, and then its subtree.
// It returns the subagents whose permission mode this has made stricter.
func (t *Trees) PassDown(id string, edit func(*db.Tx) (Change, error)) (tightened []*blocks.Block, err error) {
	s := &sweep{Top: id, Change: new(Change)}
	err = t.withSubtree(id, func(subtree []*blocks.Block) error {
		return t.startSweep(s, subtree, func(tx *db.Tx) (err error) {
			if *s.Change, err = edit(tx); err != nil || !s.Change.Cap {
				return err
			}
			if top, err := blocks.Get(tx, id); err != nil || top.MaxCostUSD == nil {
				return err
			}
			return t.checkCosted(subtree)
		})
	})
	return s.tightened, err
}

func (t *Trees) inherit(tx *db.Tx, s *sweep, id string) error {
	b, err := blocks.Get(tx, id)
	if err != nil {
		return err
	}
	change, isBelow := s.Change, id != s.Top
	mode := t.modeUnder(b, change.Mode)
	takesMode, takesGuards := isBelow && mode != b.PermissionMode, isBelow && change.Guards != nil && b.Subagents != nil
	if takesMode {
		tx.OnCommit(func() { s.tightened = append(s.tightened, b) })
	}
	if takesMode || takesGuards || change.Archived != nil || change.ContinueAfterLimit != nil {
		if err := t.Blocks.Edit(tx, id, func(b *blocks.Block) {
			if takesMode {
				b.PermissionMode = mode
			}
			if takesGuards {
				b.Subagents = withTotal(*change.Guards, b.Subagents.MaxTotal)
			}
			if change.Archived != nil {
				b.Archived = *change.Archived
			}
			if change.ContinueAfterLimit != nil {
				b.SetContinueAfterLimit(*change.ContinueAfterLimit)
			}
		}); err != nil {
			return err
		}
	}
	if change.Cap && b.Private.Cut != nil && b.Private.Cut.Capped {
		return t.releaseUnlessCapped(tx, b)
	}
	return nil
}

// modeUnder returns a subagent's mode under its lead's, if there is a new one.
// One whose agent has no mode so strict gets the one in which it asks for everything.
func (t *Trees) modeUnder(b *blocks.Block, mode agent.Mode) agent.Mode {
	if mode == "" {
		return b.PermissionMode
	}
	if a, err := t.Agents.Get(b.Agent); err == nil && !slices.Contains(a.Capabilities().PermissionModes, mode) {
		mode = agent.ModeDefault
	}
	if mode.Strictness() <= b.PermissionMode.Strictness() {
		return b.PermissionMode
	}
	return mode
}

func (t *Trees) releaseUnlessCapped(tx *db.Tx, b *blocks.Block) error {
	capped, err := usage.CapReached(tx, b)
	if err == nil && capped == nil {
		_, err = t.Blocks.UpdateInbox(tx, b.ID, func(_ *blocks.Block, inbox blocks.Inbox) error { return inbox.Release() })
	}
	return err
}
