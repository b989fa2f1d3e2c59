package db

import (
	"fmt"

	"github.com/jmoiron/sqlx"
)

// FreePages cuts up to limit unused pages from a database, or with 0 all of them, and reports whether it cut any.
func FreePages(q sqlx.Queryer, limit int) (freed bool, err error) {
	// The pragma frees one page for each row that is asked of it.
	rows, err := q.Query(fmt.Sprintf(`PRAGMA incremental_vacuum(%d)`, limit))
	if err != nil {
		return false, err
	}
	defer rows.Close()
	for rows.Next() {
		freed = true
	}
	return freed, rows.Err()
}

// Shrink gives the file system back the space that deletes have freed, unless a long read is under way.
func (d *DB) Shrink() error {
	var busy, written, moved int
	err := d.writer.QueryRow(`PRAGMA wal_checkpoint(PASSIVE)`).Scan(&busy, &written, &moved)
	// Truncating waits for readers, and a backup is the only one that takes long.
	if err != nil || moved < written || !d.backingUp.TryLock() {
		return err
	}
	defer d.backingUp.Unlock()
	_, err = d.writer.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
	return err
}
