package sessionrecovery

import (
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/turn"
)

// ScanOrphans interrupts every session that has a pid, a turn or a busy tree
// but no process. It runs before serving, and again after an orderly shutdown.
// alive says which sessions' processes have outlived the server: their trees
// carry on. It returns the sessions that still have messages to run.
func (r *Recovery) ScanOrphans(alive func(*blocks.Block) bool) (runnable []string, err error) {
	unsettled, err := blocks.Unsettled(r.env.DB.Read, blocks.Session)
	if err != nil {
		return nil, err
	}
	survivors, liveTrees := map[string]bool{}, map[string]bool{}
	for _, b := range unsettled {
		if b.Private.Process != "" && alive(b) {
			survivors[b.ID], liveTrees[b.Private.RootID] = true, true
		}
	}

	var orphans []string
	for _, b := range unsettled {
		hadProcess := b.ActivePID() != 0 || b.Private.Process != "" || b.Private.Turn != nil
		inDeadTree := (b.ParentID != nil || b.Private.BusyChildren > 0) && !liveTrees[b.Private.RootID]
		switch {
		case survivors[b.ID]:
		case hadProcess || inDeadTree:
			orphans = append(orphans, b.ID)
		default:
			runnable = append(runnable, b.ID)
		}
	}
	// Parents come first, so that each is cut while its children still count as busy.
	for ids := range slices.Chunk(orphans, 100) {
		if err := r.env.DB.Write(func(tx *db.Tx) error {
			for _, id := range ids {
				if err := r.Interrupt(tx, id, "The server stopped during this turn."); err != nil {
					return err
				}
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return runnable, nil
}

// Interrupt puts a session whose process is gone under the interrupted banner.
// Its turn ends, its requests expire, and its messages are held.
func (r *Recovery) Interrupt(tx *db.Tx, blockID, why string) error {
	var turnCut bool
	if _, err := r.env.Blocks.UpdateInbox(tx, blockID, func(b *blocks.Block, inbox blocks.Inbox) error {
		turnCut = b.Private.Turn != nil
		b.Meta.Set(blocks.MetaInterrupted, true)
		if b.State.Settled() {
			return nil // it only had a process
		}
		running, err := blocks.RunningMessages(tx, blockID)
		if err != nil {
			return err
		}
		b.Private.Cut = &blocks.Cut{Turn: turnCut}
		for _, m := range running {
			b.Private.Cut.MessageIDs = append(b.Private.Cut.MessageIDs, m.ID)
		}
		return inbox.Hold()
	}); err != nil {
		return err
	}
	if err := r.env.Exited(tx, blockID, turn.EndWith(event.CutShort(event.StatusInterrupted, why))); err != nil {
		return err
	}
	r.ClearActivePID(tx, blockID)
	divider := event.Divider(event.DividerInterrupted)
	divider.TurnCut = &turnCut
	_, err := r.env.Files.Append(tx, blockID, divider)
	return err
}
