package delegate

import (
	"cmp"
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

// A subtree is stopped in three steps. First what has work is marked as Stopping, from the top
// down: from then on it starts no turn and no subagent, and gets no completion. Then the processes
// are ended, side by side. Last the marks are taken off, from below, and with that of the top a
// lead outside the subtree hears of it. So while the top has its mark, the stop has yet to be finished.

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
	active, err := t.mark(b)
	select {
	case err := <-t.finishStopSoon(b, active, err):
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// stopBelow begins to stop one of an agent's descendants, and reports whether it had work.
func (t *Trees) stopBelow(senderID, name string) (hadWork bool, err error) {
	_, target, err := senderAndTarget(t.DB.Read, senderID, name)
	if err != nil {
		return false, err
	}
	active, err := t.mark(target)
	t.finishStopSoon(target, active, err)
	return len(active) > 0 && active[0].ID == target.ID && active[0].Private.Stopping, err
}

// Repair gives every block of a subtree what the last server had given only to some: a sweep, or the mark of a stop.
func (t *Trees) Repair() error {
	if err := t.finishSweeps(""); err != nil {
		return err
	}
	tops, err := t.beingStopped()
	for _, top := range tops {
		if _, err := t.mark(top); db.IsMachinesFault(err) { // Recover tries again after any other
			return err
		}
	}
	return err
}

// Recover finishes, in the background, the stops that the last server began.
func (t *Trees) Recover() error {
	tops, err := t.beingStopped()
	for _, top := range tops {
		active, err := t.mark(top)
		t.finishStopSoon(top, active, err)
	}
	return err
}

// beingStopped returns the tops of the subtrees that are marked.
func (t *Trees) beingStopped() (tops []*blocks.Block, err error) {
	unsettled, err := blocks.Unsettled(t.DB.Read, blocks.Session)
	if err != nil {
		return nil, fmt.Errorf("find the stops to finish: %w", err)
	}
	marked := map[string]bool{}
	for _, b := range unsettled {
		marked[b.ID] = b.Private.Stopping
		if marked[b.ID] && !marked[b.Ref().ParentID] {
			tops = append(tops, b)
		}
	}
	return tops, nil
}

// hasAnythingToStop counts scheduled messages too, for which no lead waits.
func hasAnythingToStop(b *blocks.Block) bool { return !b.Standing().Finished() || b.Pending > 0 }

// mark takes the first step of a stop. It returns the blocks of the subtree that have work or a process, each after its parent.
func (t *Trees) mark(top *blocks.Block) (active []*blocks.Block, err error) {
	err = t.withLock(top.Private.RootID, func() error {
		// Before the subtree is read, so that no agent in it can add to its work afterwards.
		if err := t.write(func(tx *db.Tx) error {
			_, err := t.markOne(tx, top.ID, false)
			return err
		}); err != nil {
			return err
		}
		subtree, err := blocks.Subtree(t.DB.Read, top.ID)
		if err != nil {
			return err
		}
		above := aboveScheduled(subtree)
		subtree = slices.DeleteFunc(subtree, func(b *blocks.Block) bool { return !above[b.ID] && !hasAnythingToStop(b) && b.Private.Process == "" })
		return t.inPieces(subtree, func(tx *db.Tx, id string) error {
			b, err := t.markOne(tx, id, above[id])
			if err == nil && (b.Private.Stopping || b.Private.Process != "") {
				active = append(active, b)
			}
			return err
		})
	})
	return active, err
}

func (t *Trees) markOne(tx *db.Tx, id string, evenIfFinished bool) (*blocks.Block, error) {
	b, err := blocks.Get(tx, id)
	if err != nil || b.Private.Stopping || !evenIfFinished && !hasAnythingToStop(b) {
		return b, err
	}
	b.BeginStop()
	return b, t.Blocks.Edit(tx, id, (*blocks.Block).BeginStop)
}

// aboveScheduled returns the ancestors of the blocks that have a scheduled message. They may have
// finished, and without a mark would be woken by the news that it was cancelled.
func aboveScheduled(subtree []*blocks.Block) map[string]bool {
	above := map[string]bool{}
	for _, b := range slices.Backward(subtree[1:]) {
		if above[b.ID] || b.Private.ScheduledMessages > 0 {
			above[*b.ParentID] = true
		}
	}
	return above
}

func (t *Trees) inPieces(list []*blocks.Block, change func(tx *db.Tx, id string) error) error {
	for piece := range slices.Chunk(list, blocksAtOnce) {
		if err := t.write(func(tx *db.Tx) error {
			for _, b := range piece {
				if err := fault.OKIfDeleted(change(tx, b.ID)); err != nil {
					return err
				}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// finishStopSoon goes on from the outcome of mark, and delivers that of the first attempt. It tries again while the top has its mark.
func (t *Trees) finishStopSoon(top *blocks.Block, active []*blocks.Block, markErr error) <-chan error {
	first := make(chan error, 1)
	started := t.inBackground(func() {
		err := t.finishStop(top, active, markErr)
		first <- err
		for err != nil {
			wake.Wait(t.ctx, nil, time.Now().Add(wake.RetryAfter))
			if t.ctx.Err() != nil || !t.mayBeMarked(top.ID) {
				return
			}
			t.Log.Error().Err(err).Str("block", top.ID).Msg("a stop did not finish, and is tried again")
			active, err = t.mark(top)
			err = t.finishStop(top, active, err)
		}
	})
	if !started {
		first <- fault.ShuttingDown()
	}
	return first
}

func (t *Trees) mayBeMarked(id string) bool {
	b, err := blocks.Get(t.DB.Read, id)
	if err != nil {
		return !fault.Is(err, fault.NotFound)
	}
	return b.Private.Stopping
}

// finishStop ends the processes of marked blocks, and then takes the marks off.
func (t *Trees) finishStop(top *blocks.Block, active []*blocks.Block, markErr error) error {
	if markErr != nil { // the processes are ended whatever becomes of the writes
		subtree, _ := blocks.Subtree(t.DB.Read, top.ID)
		return errors.Join(markErr, t.stopEach(subtree))
	}
	err := t.stopEach(active)
	if t.ctx.Err() != nil {
		return fault.ShuttingDown()
	}
	if err != nil {
		return err
	}
	active = slices.Clone(active)
	slices.Reverse(active) // so that each reports to a lead that is still marked
	return t.withLock(top.Private.RootID, func() error {
		return t.inPieces(active, func(tx *db.Tx, id string) error { return t.Blocks.Edit(tx, id, unmark) })
	})
}

func unmark(b *blocks.Block) {
	b.EndStop()
	if b.ParentID != nil {
		delete(b.Meta, blocks.MetaInterrupted) // nothing is left to resume
	}
}

// stopEach ends all the processes at once. Blocks that have none take turns, or their writes would fill the writer's queue.
func (t *Trees) stopEach(list []*blocks.Block) error {
	var processes, queues errgroup.Group
	queues.SetLimit(blocksAtOnce)
	stop := func(b *blocks.Block) func() error {
		return func() error { return fault.OKIfDeleted(t.Sessions.Stop(t.ctx, b.ID)) }
	}
	for _, b := range list {
		if b.Private.Process != "" || b.InTurn() {
			processes.Go(stop(b))
		}
	}
	for _, b := range list {
		if b.Private.Process == "" && !b.InTurn() {
			queues.Go(stop(b))
		}
	}
	return cmp.Or(processes.Wait(), queues.Wait())
}
