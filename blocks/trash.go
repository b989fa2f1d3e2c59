package blocks

import (
	"context"

	"github.com/belay/belay/internal/db"
)

// EmptyTrash removes what deleted blocks left behind, and gives the space back.
// It commits in bounded pieces, so that other writers are not held up.
func (s *Store) EmptyTrash(ctx context.Context) error {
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
	return s.db.Shrink()
}

func (s *Store) purgeSome(tx *db.Tx) (more bool, err error) {
	var ids []string
	if err := tx.Select(&ids, `SELECT block_id FROM trash LIMIT 8`); err != nil {
		return false, err
	}
	for _, id := range ids {
		found, err := s.files.Purge(tx, id)
		if err != nil {
			return false, err
		}
		removed, err := tx.Count(`DELETE FROM messages WHERE n IN (SELECT n FROM messages WHERE block_id = ? LIMIT 128)`, id)
		if err == nil && !found && removed == 0 {
			err = tx.Do(`DELETE FROM trash WHERE block_id = ?`, id)
		}
		if err != nil {
			return false, err
		}
	}
	return len(ids) > 0, nil
}

func shrinkSome(tx *db.Tx) (more bool, err error) { return db.FreePages(tx, 1024) }
