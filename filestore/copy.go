package filestore

import (
	"context"

	"github.com/belay/belay/internal/db"
)

// copyStep is about how many bytes of a copy share a commit.
const copyStep = 1 << 20

// Stage allows rows to be written for a block that does not exist yet. Unless
// Unstage follows, they go to the trash: with DiscardStaged, or at the next start.
func Stage(tx *db.Tx, blockID string) error {
	return tx.Do(`INSERT INTO staged (block_id) VALUES (?)`, blockID)
}

// Unstage keeps a staged block's rows.
func Unstage(tx *db.Tx, blockID string) error {
	return tx.Do(`DELETE FROM staged WHERE block_id = ?`, blockID)
}

// DiscardStaged puts a staged block's rows in the trash, or with an empty id those of all.
func DiscardStaged(tx *db.Tx, blockID string) error {
	if err := tx.Do(`INSERT OR IGNORE INTO trash SELECT block_id FROM staged WHERE ? IN ('', block_id)`, blockID); err != nil {
		return err
	}
	return tx.Do(`DELETE FROM staged WHERE ? IN ('', block_id)`, blockID)
}

// CopyLog gives a staged block another's events up to upTo, and its blobs, in bounded commits.
func (s *Store) CopyLog(ctx context.Context, from, to string, upTo int64) error {
	// Blobs go first, so that no event is ever without its own.
	blobs, err := ListFiles(s.db.Read, from, blobPrefix)
	if err != nil {
		return err
	}
	for _, blob := range blobs {
		for at := int64(0); at < blob.Size; at += copyStep {
			if err := s.copySome(ctx, 0, `INSERT INTO file_pieces (block_id, name, upto, data) SELECT ?, name, upto, data
				FROM file_pieces WHERE block_id = ? AND name = ? AND upto > ? AND upto <= ?`, to, from, blob.Name, at, at+copyStep); err != nil {
				return err
			}
		}
	}
	for after := int64(0); after < upTo; {
		last, size, err := s.nextStep(from, after, upTo)
		if err != nil {
			return err
		} else if last == after {
			return s.copyBeginning(ctx, from, to, after, upTo)
		}
		if err := s.copySome(ctx, size, `INSERT INTO log_chunks (block_id, first_seq, last_seq, data) SELECT ?, first_seq, last_seq, data
			FROM log_chunks WHERE block_id = ? AND last_seq > ? AND last_seq <= ? ORDER BY last_seq`, to, from, after, last); err != nil {
			return err
		}
		after = last
	}
	return nil
}

// copyBeginning copies the events up to upTo, which is in the middle of a chunk.
func (s *Store) copyBeginning(ctx context.Context, from, to string, after, upTo int64) error {
	part, err := Read(s.db.Read, from, after, upTo)
	if err != nil || part.Empty() {
		return err
	}
	return s.copySome(ctx, int64(len(part.Data)), `INSERT INTO log_chunks (block_id, first_seq, last_seq, data) VALUES (?, ?, ?, ?)`,
		to, part.First, part.Last, part.Data)
}

// nextStep returns the last event, and the size, of the chunks after a given event that make one commit.
func (s *Store) nextStep(blockID string, after, upTo int64) (last, size int64, err error) {
	rows, err := s.db.Read.Query(`SELECT last_seq, length(data) FROM log_chunks
		WHERE block_id = ? AND last_seq > ? AND last_seq <= ? ORDER BY last_seq LIMIT 1000`, blockID, after, upTo)
	if err != nil {
		return 0, 0, err
	}
	defer rows.Close()
	for last = after; size < copyStep && rows.Next(); {
		var length int64
		if err := rows.Scan(&last, &length); err != nil {
			return 0, 0, err
		}
		size += length
	}
	return last, size, rows.Err()
}

func (s *Store) copySome(ctx context.Context, logBytes int64, query string, args ...any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.db.Write(func(tx *db.Tx) error {
		s.noteChange(tx, logBytes)
		return tx.Do(query, args...)
	})
}
