package blocks

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
)

// One commit removes at most so many rows of each table, for each of so many blocks; or gives back so many pages.
const (
	rowsAtOnce   = 128
	blocksAtOnce = 8
	pagesAtOnce  = 1024
)

// EmptyTrash removes what deleted blocks left behind, and gives the space back.
// It commits in bounded pieces, so that other writers are not held up.
func (s *Store) EmptyTrash(ctx context.Context) error {
	fullPieces := 0 // of the space that is given back
	shrinkSome := func(tx *db.Tx) (more bool, err error) {
		more, err = db.FreePages(tx, pagesAtOnce)
		if more {
			fullPieces++
		}
		return more, err
	}
	for _, step := range []func(*db.Tx) (bool, error){s.purgeSome, shrinkSome} {
		for more := true; more; {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := s.db.Write(func(tx *db.Tx) (err error) {
				more, err = step(tx)
				return err
			}); err != nil {
				return err
			}
		}
	}
	if fullPieces > 1 {
		// What was that large has left garbage, which an idle server would keep for minutes. Pooled buffers take two collections.
		runtime.GC()
		debug.FreeOSMemory()
	}
	return s.db.Shrink()
}

func (s *Store) purgeSome(tx *db.Tx) (more bool, err error) {
	var ids []string
	if err := tx.Select(&ids, `SELECT block_id FROM trash LIMIT ?`, blocksAtOnce); err != nil {
		return false, fmt.Errorf("read the trash: %w", err)
	}
	for _, id := range ids {
		if err := s.purgeSomeOf(tx, id); err != nil {
			return false, fmt.Errorf("remove the rows of block %s: %w", id, err)
		}
	}
	return len(ids) > 0, nil
}

// purgeSomeOf takes a block out of the trash once it has no rows left.
func (s *Store) purgeSomeOf(tx *db.Tx, id string) error {
	found, err := s.files.Purge(tx, id)
	if err != nil {
		return err
	}
	foundTurns, err := s.purgeSomeTurns(tx, id)
	if err != nil {
		return err
	}
	found = found || foundTurns
	for _, table := range []string{"messages", "rewinds", "dropped_events"} {
		removed, err := tx.Count(`DELETE FROM `+table+` WHERE rowid IN (SELECT rowid FROM `+table+` WHERE block_id = ? LIMIT ?)`, id, rowsAtOnce)
		if err != nil {
			return err
		}
		found = found || removed > 0
	}
	if found {
		return nil
	}
	if err := tx.Do(`DELETE FROM turns_indexed WHERE block_id = ?`, id); err != nil {
		return err
	}
	return db.While("finish a deletion", tx.Do(`DELETE FROM trash WHERE block_id = ?`, id))
}

func (s *Store) purgeSomeTurns(tx *db.Tx, id string) (found bool, err error) {
	var turnIDs []int64
	if err := tx.Select(&turnIDs, `SELECT id FROM turns WHERE block_id = ? LIMIT ?`, id, rowsAtOnce); err != nil || len(turnIDs) == 0 {
		return false, err
	}
	if err := s.facts.Publish(tx, fact.TurnsPurged{Block: fact.Block{BlockID: id}, TurnIDs: turnIDs}); err != nil {
		return false, err
	}
	return true, tx.Do(`DELETE FROM turns WHERE id IN (SELECT value FROM json_each(?))`, db.JSON(turnIDs))
}
