package delegate

import (
	"fmt"
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wake"
)

// A sweep changes a whole subtree, a few blocks in each commit, so that other writes get in between.
// One that needs several is stored by the first and forgotten by the last: if it is cut short, it is
// made again from the start, so each of its steps must be safe to repeat. The tree's lock keeps
// sweeps, spawns and the marks of a stop in the order in which they began.

// One commit changes at most this many blocks, and gives them about this much text.
const (
	blocksAtOnce = 32
	bytesAtOnce  = 1 << 20
)

// sweep has one of Message, Change and Delete. The JSON names are in people's data directories: never change one.
type sweep struct {
	Top     string    `json:"top"`
	Message *envelope `json:"message,omitempty"`
	Change  *Change   `json:"change,omitempty"`
	Delete  bool      `json:"delete,omitempty"`

	row int64 // in sweeps, or 0

	// What it leaves for its caller to do.
	tightened []*blocks.Block // their processes must take up a stricter mode
	restarted []*blocks.Block // they were deleted with work, and their processes must end
	released  []string        // workspaces whose files are to go
}

// pieces returns the blocks of a subtree that the sweep changes, by commit. There is at least one, which may be empty.
func (s *sweep) pieces(subtree []*blocks.Block) [][]*blocks.Block {
	list, size := slices.Clone(subtree), blocksAtOnce
	switch {
	case s.Message != nil:
		list, size = s.Message.among(list), min(size, 1+bytesAtOnce/(1+len(s.Message.Text)))
	case s.Delete:
		slices.Reverse(list) // so that what is left is still a tree
	}
	if len(list) == 0 {
		return [][]*blocks.Block{nil}
	}
	return slices.Collect(slices.Chunk(list, size))
}

func (t *Trees) step(tx *db.Tx, s *sweep, id string) error {
	switch {
	case s.Message != nil:
		return t.deliver(tx, s.Message, id)
	case s.Change != nil:
		return t.inherit(tx, s, id)
	default:
		return t.remove(tx, s, id)
	}
}

// commitSweep makes a sweep, under its tree's lock. begin, unless nil, is part of the first commit, and may refuse it.
func (t *Trees) commitSweep(s *sweep, subtree []*blocks.Block, begin func(*db.Tx) error) error {
	rootID, pieces := subtree[0].Private.RootID, s.pieces(subtree)
	for i, piece := range pieces {
		err := t.write(func(tx *db.Tx) error {
			if i == 0 && begin != nil {
				if err := begin(tx); err != nil {
					return err
				}
			}
			for _, b := range piece {
				if err := t.step(tx, s, b.ID); err != nil {
					return err
				}
			}
			if i == len(pieces)-1 {
				return s.forget(tx)
			}
			return s.store(tx, rootID)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// startSweep is commitSweep for a new one. What a failure leaves of it is tried again in the background.
func (t *Trees) startSweep(s *sweep, subtree []*blocks.Block, begin func(*db.Tx) error) error {
	err := t.commitSweep(s, subtree, begin)
	if rootID := subtree[0].Private.RootID; err != nil && s.row != 0 {
		finish := func() error { return t.withLock(rootID, func() error { return nil }) } // which first finishes those that are stored
		t.inBackground(func() { wake.Retry(t.ctx, t.Log, rootID, finish) })
	}
	return err
}

func (s *sweep) store(tx *db.Tx, rootID string) error {
	if s.row != 0 {
		return nil
	}
	var row int64
	tx.OnCommit(func() { s.row = row })
	return db.While("store a change to a tree", tx.Get(&row, `INSERT INTO sweeps (root_id, sweep) VALUES (?, ?) RETURNING n`, rootID, db.JSON(s)))
}

func (s *sweep) forget(tx *db.Tx) error {
	return db.While("finish a change to a tree", tx.Do(`DELETE FROM sweeps WHERE n = ?`, s.row))
}

// write is one commit of several, which a shutdown does not wait for.
func (t *Trees) write(fn func(*db.Tx) error) error {
	if t.ctx.Err() != nil {
		return fault.ShuttingDown()
	}
	return t.DB.Write(fn)
}

// withLock runs fn while nothing else sweeps a tree, adds to it or marks it, and after any sweep that was cut short.
func (t *Trees) withLock(rootID string, fn func() error) error {
	unlock, err := t.locks.Lock(t.ctx, rootID)
	if err != nil {
		return fault.ShuttingDown()
	}
	defer unlock()
	if err := t.finishSweeps(rootID); err != nil {
		return err
	}
	return fn()
}

// withSubtree is withLock for a block and its descendants, which stay the same blocks until fn returns.
func (t *Trees) withSubtree(id string, fn func(subtree []*blocks.Block) error) error {
	top, err := blocks.Get(t.DB.Read, id)
	if err != nil {
		return err
	}
	return t.withLock(top.Private.RootID, func() error {
		subtree, err := blocks.Subtree(t.DB.Read, id)
		if err != nil {
			return err
		}
		return fn(subtree)
	})
}

// finishSweeps makes again those of a tree, or with "" of all trees, that were cut short.
// One that fails for a fault of its own is given up, or the tree could never be stopped or deleted.
func (t *Trees) finishSweeps(rootID string) error {
	var rows []struct {
		N     int64
		Sweep []byte
	}
	if err := t.DB.Read.Select(&rows, `SELECT n, sweep FROM sweeps WHERE ? IN ('', root_id) ORDER BY n`, rootID); err != nil {
		return fmt.Errorf("find the changes to trees that were cut short: %w", err)
	}
	for _, row := range rows {
		s := &sweep{row: row.N}
		err := t.repeatSweep(s, row.Sweep)
		if err != nil && !db.IsMachinesFault(err) {
			t.Log.Error().Err(err).Str("block", s.Top).Msg("a change to a tree could not be finished, and is given up")
			err = t.DB.Write(s.forget)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Trees) repeatSweep(s *sweep, stored []byte) error {
	decoded := db.Stored{Source: "sweeps.sweep", Key: fmt.Sprint(s.row), Data: stored}.Decode(t.DB.Read, s)
	if !decoded || !s.Delete && s.Message == nil && s.Change == nil {
		return fmt.Errorf("row %d of sweeps is damaged", s.row)
	}
	subtree, err := blocks.Subtree(t.DB.Read, s.Top)
	if err != nil {
		return err
	}
	err = t.commitSweep(s, subtree, nil)
	if s.Delete {
		t.inBackground(func() { _ = t.stopEach(s.restarted) }) // nothing of them is left to store a failure in
	}
	return err
}
