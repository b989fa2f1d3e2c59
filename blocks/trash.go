package blocks

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/belay/belay/internal/db"
)

// EmptyTrash removes what deleted blocks left behind, and gives the space back.
// It commits in bounded pieces, so that other writers are not held up.
func (s *Store) EmptyTrash(ctx context.Context) error {
	cuts := 0 // of up to 4 MiB each
	shrinkSome := func(tx *db.Tx) (more bool, err error) {
		if more, err = db.FreePages(tx, 1024); more {
			cuts++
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
	if cuts > 1 {
		// What was that large has left garbage, which an idle server would keep for minutes. Pooled buffers take two collections.
		runtime.GC()
		debug.FreeOSMemory()
	}
	return s.db.Shrink()
}

func (s *Store) purgeSome(tx *db.Tx) (more bool, err error) {
	var ids []string
	if err := tx.Select(&ids, `SELECT block_id FROM trash LIMIT 8`); err != nil {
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
	for _, table := range []string{"messages", "turns", "rewinds", "dropped_events"} {
		removed, err := tx.Count(`DELETE FROM `+table+` WHERE rowid IN (SELECT rowid FROM `+table+` WHERE block_id = ? LIMIT 128)`, id)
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
