package delegate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wake"
)

// A subtree is stopped in three steps. One transaction marks what has work as
// Stopping: from then on it starts no turn and no subagent, and gets no
// completion. Then the processes are ended, side by side. Last the marks are
// taken off, which is when a lead outside the subtree hears of it.

// Stop ends a session's work and processes, and those of its descendants. It
// returns once they are gone, and carries on if ctx ends first.
func (t *Trees) Stop(ctx context.Context, id string) error {
	b, err := blocks.Get(t.DB.Read, id)
	if err != nil {
		return err
	}
	if !b.InTree() {
		return t.Sessions.Stop(ctx, id)
	}
	var active []*blocks.Block
	if err := t.DB.Write(func(tx *db.Tx) (err error) {
		active, err = t.mark(tx, id)
		return err
	}); err != nil {
		// The processes are ended whatever becomes of the writes.
		subtree, _ := blocks.Subtree(t.DB.Read, id)
		return errors.Join(err, t.stopEach(subtree))
	}
	select {
	case err := <-t.finishStopSoon(active):
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// stopBelow begins to stop one of an agent's descendants, and reports whether it had work.
func (t *Trees) stopBelow(senderID, name string) (hadWork bool, err error) {
	var active []*blocks.Block
	if err := t.DB.Write(func(tx *db.Tx) error {
		_, target, err := reach(tx, senderID, name)
		if err != nil {
			return err
		}
		hadWork = hasAnythingToStop(target)
		active, err = t.mark(tx, target.ID)
		return err
	}); err != nil {
		return false, err
	}
	t.finishStopSoon(active)
	return hadWork, nil
}

// Recover finishes, in the background, the stops that the last server began.
func (t *Trees) Recover() error {
	unsettled, err := blocks.Unsettled(t.DB.Read, blocks.Session)
	if err != nil {
		return fmt.Errorf("find the stops to finish: %w", err)
	}
	if marked := slices.DeleteFunc(unsettled, func(b *blocks.Block) bool { return !b.Private.Stopping }); len(marked) > 0 {
		t.finishStopSoon(marked)
	}
	return nil
}

// hasAnythingToStop counts scheduled messages too, for which no lead waits.
func hasAnythingToStop(b *blocks.Block) bool { return !b.Standing().Finished() || b.Pending > 0 }

// mark returns the blocks of a subtree that have work or a process, each after its parent.
func (t *Trees) mark(tx *db.Tx, id string) (active []*blocks.Block, err error) {
	subtree, err := blocks.Subtree(tx, id)
	if err != nil {
		return nil, err
	}
	for _, b := range subtree {
		hasWork := hasAnythingToStop(b)
		if hasWork || b.Private.Process != "" {
			active = append(active, b)
		}
		if hasWork {
			if err := t.Blocks.Edit(tx, b.ID, (*blocks.Block).BeginStop); err != nil {
				return nil, err
			}
		}
	}
	return active, nil
}

// finishStopSoon tries finishStop until it succeeds, and delivers the outcome of the first attempt.
func (t *Trees) finishStopSoon(active []*blocks.Block) <-chan error {
	first := make(chan error, 1)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		first <- fault.ShuttingDown()
		return first
	}
	t.stopping.Go(func() {
		err := t.finishStop(active)
		first <- err
		for ; err != nil; err = t.finishStop(active) {
			select {
			case <-t.ctx.Done():
				return
			case <-time.After(wake.RetryAfter):
				t.Log.Error().Err(err).Str("block", active[0].ID).Msg("a stop did not finish, and is tried again")
			}
		}
	})
	return first
}

// finishStop ends the processes of marked blocks, and then takes the marks off.
func (t *Trees) finishStop(active []*blocks.Block) error {
	if len(active) == 0 {
		return nil
	}
	if err := t.stopEach(active); t.ctx.Err() != nil {
		return fault.ShuttingDown()
	} else if err != nil {
		return err
	}
	return t.DB.Write(func(tx *db.Tx) error {
		// Children come first, so that each reports to a lead that is still marked.
		for _, b := range slices.Backward(active) {
			if err := fault.OKIfDeleted(t.Blocks.Edit(tx, b.ID, unmark)); err != nil {
				return err
			}
		}
		return nil
	})
}

func unmark(b *blocks.Block) {
	b.EndStop()
	if b.ParentID != nil {
		delete(b.Meta, blocks.MetaInterrupted) // nothing is left to resume
	}
}

func (t *Trees) stopEach(list []*blocks.Block) error {
	var stops errgroup.Group
	for _, b := range list {
		stops.Go(func() error { return fault.OKIfDeleted(t.Sessions.Stop(t.ctx, b.ID)) })
	}
	return stops.Wait()
}
