package sessionrecovery

import (
	"fmt"
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/turn"
)

// orphansAtOnce is how many sessions one commit interrupts.
const orphansAtOnce = 100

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
		hadProcess := b.ActivePID() != 0 || b.Private.Process != ""
		inTree := b.ParentID != nil || b.Private.BusyChildren > 0
		switch {
		case survivors[b.ID]:
		case hadProcess:
			orphans = append(orphans, b.ID)
		case liveTrees[b.Private.RootID]:
			// Even if its turn had begun: an agent gets its prompt only once its process is stored.
			runnable = append(runnable, b.ID)
		case b.InTurn() || inTree && b.HasWork():
			orphans = append(orphans, b.ID)
		default:
			runnable = append(runnable, b.ID)
		}
	}
	// Parents come first, so that each is cut while its children still count as busy.
	for ids := range slices.Chunk(orphans, orphansAtOnce) {
		if err := r.env.DB.Write(func(tx *db.Tx) error { return r.interruptEach(tx, ids) }); err != nil {
			return nil, err
		}
	}
	return runnable, nil
}

// interruptEach passes over a session that cannot be interrupted for a fault of its own, so that the server still starts.
func (r *Recovery) interruptEach(tx *db.Tx, ids []string) error {
	for _, id := range ids {
		err := tx.Attempt(func() error { return r.Interrupt(tx, id, "The server stopped during this turn.") })
		if db.IsMachinesFault(err) {
			return err
		} else if err != nil {
			r.env.Log.Error().Err(err).Str("block", id).Msg("a session could not be recovered, and is left as it is")
		}
	}
	return nil
}

// Interrupt puts a session whose process is gone under the interrupted banner.
// Its turn ends, its requests expire, and its messages are held. If it is a
// subagent that had work, the top of its tree gets the banner too.
// One that only waits for a usage limit has lost nothing, and gets none.
func (r *Recovery) Interrupt(tx *db.Tx, blockID, why string) error {
	var turnCut, hadWork, onlyWaits bool
	b, err := r.env.Blocks.UpdateInbox(tx, blockID, func(b *blocks.Block, inbox blocks.Inbox) error {
		turnCut, hadWork = b.InTurn(), b.HasWork()
		onlyWaits = !hadWork && b.AwaitsReset()
		if onlyWaits {
			return nil
		}
		b.Meta.Set(blocks.MetaInterrupted, true)
		if !hadWork {
			return nil // it only had a process
		}
		if !turnCut && b.Private.Cut != nil && b.Private.Cut.Turn {
			return inbox.Hold() // the turn that was cut before has yet to be resumed
		}
		running, err := blocks.RunningMessages(tx, blockID)
		if err != nil {
			return err
		}
		cut := blocks.Cut{Turn: turnCut}
		for _, m := range running {
			cut.MessageIDs = append(cut.MessageIDs, m.ID)
		}
		return inbox.HoldFor(cut)
	})
	if err != nil {
		return fmt.Errorf("interrupt block %s: %w", blockID, err)
	}
	if err := r.env.Exited(tx, blockID, turn.EndWith(event.CutShort(event.StatusInterrupted, why))); err != nil {
		return err
	}
	r.ClearActivePID(tx, blockID)
	if onlyWaits {
		return nil
	}
	if hadWork && b.ParentID != nil && !b.Private.Stopping {
		r.edit(tx, b.Private.RootID, func(top *blocks.Block) { top.Meta.Set(blocks.MetaInterrupted, true) })
	}
	divider := event.Divider(event.DividerInterrupted)
	divider.TurnCut = &turnCut
	if _, err := r.env.Files.Append(tx, blockID, divider); err != nil {
		return fmt.Errorf("log the interruption of block %s: %w", blockID, err)
	}
	return nil
}
