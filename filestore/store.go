// Package filestore keeps each block's append-only data as SQLite rows: its
// event log, and named files such as blobs and mirrors. Readers hold their own
// cursors; a writer only commits and wakes them.
//
// Encode events into a Batch outside the transaction, and AppendBatch inside it. Read
// the past with Scan or Events, and what is yet to come with a Follower, which must be
// closed. The search Index trails the logs, in a database of its own.
package filestore

import (
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/wake"
)

// Store is the logs and files of all blocks.
type Store struct {
	db *db.DB

	// The search index trails the logs by these.
	appended atomic.Int64 // bytes
	unsynced atomic.Int64 // bytes since the last commit, which under a flood can take a second
	bulk     atomic.Int32 // writers that BeginBulk has announced
	changed  chan struct{}

	mu     sync.Mutex
	topics map[string]*topic // only of blocks with a follower or unfinished text
}

// New returns the store kept in database.
func New(database *db.DB) *Store {
	return &Store{db: database, changed: make(chan struct{}, 1), topics: map[string]*topic{}}
}

// noteChange tells the search index, once tx has committed, that the logs have changed.
func (s *Store) noteChange(tx *db.Tx, appended int64) {
	s.unsynced.Add(appended)
	tx.OnCommit(func() {
		s.appended.Add(appended)
		s.unsynced.Store(0)
		wake.Up(s.changed)
	})
}

// BeginBulk announces a long run of writes, however slow, which the search index waits out.
func (s *Store) BeginBulk() (end func()) {
	s.bulk.Add(1)
	return func() { s.bulk.Add(-1) }
}

// busySince reports whether the logs have grown by so many bytes since appended was mark, or are about to.
func (s *Store) busySince(mark, bytes int64) bool {
	return s.appended.Load()+s.unsynced.Load()-mark >= bytes || s.bulk.Load() > 0
}

// Purge removes a bounded part of a block's log and files, and reports whether
// anything was left to remove.
func (s *Store) Purge(tx *db.Tx, blockID string) (found bool, err error) {
	s.noteChange(tx, 0)
	for _, table := range []string{"log_chunks", "file_pieces"} {
		removed, err := tx.Count(`DELETE FROM `+table+` WHERE n IN (SELECT n FROM `+table+` WHERE block_id = ? LIMIT 32)`, blockID)
		if err != nil || removed > 0 {
			return true, err
		}
	}
	return false, nil
}
