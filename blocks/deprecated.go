package blocks

import (
	"github.com/belay/belay/internal/db"
)

// Observer is told of every change, inside its transaction. before is nil for a
// new block, and after for a deleted one. before is a shallow copy: compare only its plain values.
//
// Deprecated: handle the facts of Store.Facts, which say what happened.
type Observer func(tx *db.Tx, before, after *Block) error

// Observe adds an observer. It is not safe once writes have begun.
//
// Deprecated: handle the facts of Store.Facts, which say what happened.
func (s *Store) Observe(observer Observer) { s.observers = append(s.observers, observer) }

func (s *Store) observe(tx *db.Tx, before, after *Block) error {
	for _, observer := range s.observers {
		if err := observer(tx, before, after); err != nil {
			return err
		}
	}
	return nil
}

// WorkingIn returns the top-level blocks whose cwd is dir or below it. It reads every block's record.
//
// Deprecated: a workspace knows the blocks that refer to it.
func WorkingIn(r db.Reader, worker, dir string) ([]*Block, error) {
	return query(r, `WHERE parent_id IS NULL AND record ->> 'worker' = ? AND instr((record ->> 'cwd') || '/', ?) = 1 ORDER BY n`, worker, dir+"/")
}
