// Package filestore keeps each block's append-only data as SQLite rows: its
// event log, and named files such as blobs and mirrors. Readers hold their own
// cursors; a writer only commits and wakes them.
package filestore

import (
	"sync"

	"github.com/belay/belay/internal/db"
)

// Store is the logs and files of all blocks.
type Store struct {
	db *db.DB

	mu     sync.Mutex
	topics map[string]*topic // only of blocks with a follower or unfinished text
}

// New returns the store kept in database.
func New(database *db.DB) *Store {
	return &Store{db: database, topics: map[string]*topic{}}
}

// Purge removes a bounded part of a block's log and files, and reports whether
// anything was left to remove.
func (s *Store) Purge(tx *db.Tx, blockID string) (found bool, err error) {
	for _, table := range []string{"log_chunks", "file_pieces"} {
		removed, err := tx.Count(`DELETE FROM `+table+` WHERE n IN (SELECT n FROM `+table+` WHERE block_id = ? LIMIT 32)`, blockID)
		if err != nil || removed > 0 {
			return true, err
		}
	}
	return false, nil
}
