package delegate

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/fault"
)

// Resume takes up a session and each of its descendants that was cut. It
// returns the message that continues the session's own turn, if that was cut.
func (t *Trees) Resume(ctx context.Context, id string) (*blocks.Message, error) {
	subtree, err := blocks.Subtree(t.DB.Read, id)
	if err != nil {
		return nil, err
	}
	// Children come first: should this be cut in its turn, the banner is still on the top.
	ctx = context.WithoutCancel(ctx)
	for _, b := range slices.Backward(subtree[1:]) {
		if b.Private.Cut == nil && !b.Meta.Flag(blocks.MetaInterrupted) {
			continue
		}
		if _, err := t.Sessions.Resume(ctx, b.ID, reminder(b, subtree)); fault.OKIfDeleted(err) != nil {
			return nil, err
		}
	}
	return t.Sessions.Resume(ctx, id, reminder(subtree[0], subtree))
}

// reminder tells a lead again of its subagents. Its CLI may have been cut before it
// saved the call that started them, and it would then start them again.
func reminder(lead *blocks.Block, subtree []*blocks.Block) string {
	if lead.Private.Reserved == 0 {
		return ""
	}
	var names []string
	for _, b := range subtree {
		if b.ParentID != nil && *b.ParentID == lead.ID {
			names = append(names, b.Name)
		}
	}
	return "You have already started these subagents: " + strings.Join(names, ", ") +
		". Do not start their tasks again: any that were interrupted are continuing, and each reports to you once."
}
