package filestore

import (
	"context"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/belay/belay/internal/db"
)

const (
	// One step takes in about indexStep bytes, or takes out removeStep events.
	indexStep  = 256 << 10
	removeStep = 2000
	// The index is rewritten without its deleted words once they are 1/compactAt
	// of it, and always while it is small enough for that to cost little.
	compactAt  = 16
	smallIndex = 16 << 20
)

type logChunk struct {
	N       int64  `db:"n"`
	BlockID string `db:"block_id"`
	First   int64  `db:"first_seq"`
	Data    string `db:"data"`
}

// nextChunks returns the next part of all logs, in the order committed. A deleted block's are empty.
func (x *Index) nextChunks(after int64) ([]logChunk, error) {
	rows, err := x.store.db.Read.Queryx(`SELECT n, block_id, first_seq, iif(block_id IN trash, '', data) AS data
		FROM log_chunks WHERE n > ? ORDER BY n LIMIT 1000`, after)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var chunks []logChunk
	for size := 0; size < indexStep && rows.Next(); {
		var chunk logChunk
		if err := rows.StructScan(&chunk); err != nil {
			return nil, err
		}
		chunks, size = append(chunks, chunk), size+len(chunk.Data)
	}
	return chunks, rows.Err()
}

// addSome commits the next events together with the position after them, so a crash loses and repeats none.
func (x *Index) addSome(ctx context.Context) (more bool, err error) {
	after, _ := x.position()
	chunks, err := x.nextChunks(after)
	if err != nil || len(chunks) == 0 {
		return false, err
	}
	last := chunks[len(chunks)-1].N
	err = x.transact(ctx, func(tx *sqlx.Tx) error {
		for _, ofBlock := range byBlock(chunks) {
			if err := x.addBlock(tx, ofBlock); err != nil {
				return err
			}
		}
		_, err := tx.Exec(`UPDATE progress SET chunk = ?`, last)
		return err
	})
	if err == nil {
		x.advance(last)
	}
	return true, err
}

// byBlock groups chunks, since FTS starts a new segment whenever a document's id falls.
func byBlock(chunks []logChunk) (groups [][]logChunk) {
	place := map[string]int{}
	for _, chunk := range chunks {
		if i, seen := place[chunk.BlockID]; seen {
			groups[i] = append(groups[i], chunk)
		} else if chunk.Data != "" {
			place[chunk.BlockID], groups = len(groups), append(groups, []logChunk{chunk})
		}
	}
	return groups
}

func (x *Index) addBlock(tx *sqlx.Tx, chunks []logChunk) error {
	id := chunks[0].BlockID
	if _, err := tx.Exec(`INSERT INTO indexed (block_id, bytes) VALUES (?, 0) ON CONFLICT DO NOTHING`, id); err != nil {
		return err
	}
	var n, size int64
	if err := tx.Get(&n, `SELECT n FROM indexed WHERE block_id = ?`, id); err != nil {
		return err
	}
	insert, err := tx.Prepare(`INSERT INTO words (docid, text) VALUES (?, ?)`)
	if err != nil {
		return err
	}
	defer insert.Close()
	for _, chunk := range chunks {
		seq := chunk.First - 1
		for line := range strings.Lines(chunk.Data) {
			seq++
			_, text, err := searchable(x.store.db.Read, line)
			if err != nil {
				return err
			}
			for i, part := range parts(text) {
				if _, err := insert.Exec(docID(n, seq)+i, part); err != nil {
					return err
				}
				size += int64(len(part))
			}
		}
	}
	_, err = tx.Exec(`UPDATE indexed SET bytes = bytes + ? WHERE n = ?`, size, n)
	return err
}

// removeSome takes out a bounded part of the deleted blocks, and at last gives their space back.
func (x *Index) removeSome(ctx context.Context) (more bool, err error) {
	var ids []string
	if err := x.store.db.Read.Select(&ids, `SELECT block_id FROM unindex LIMIT 256`); err != nil || len(ids) == 0 {
		return false, err
	}
	left := int64(removeStep)
	if err := x.transact(ctx, func(tx *sqlx.Tx) error {
		for _, id := range ids {
			removed, err := removeBlock(tx, id, left)
			if left -= removed; err != nil || left == 0 {
				return err
			}
		}
		return nil
	}); err != nil || left == 0 {
		return true, err
	}
	if err := x.compact(ctx); err != nil {
		return false, err
	}
	return true, x.store.db.Write(func(tx *db.Tx) error {
		for _, id := range ids {
			if err := tx.Do(`DELETE FROM unindex WHERE block_id = ?`, id); err != nil {
				return err
			}
		}
		return nil
	})
}

// removeBlock deletes up to limit of a block's events, and the block itself if that was all.
func removeBlock(tx *sqlx.Tx, id string, limit int64) (removed int64, err error) {
	var n, last int64
	if err := tx.Get(&n, `SELECT coalesce(max(n), 0) FROM indexed WHERE block_id = ?`, id); err != nil || n == 0 {
		return 0, err
	}
	if err := tx.QueryRow(`SELECT count(*), coalesce(max(docid), 0) FROM (SELECT docid FROM words WHERE docid >= ? AND docid < ?
		ORDER BY docid ASC LIMIT ?)`, docID(n, 0), docID(n+1, 0), limit).Scan(&removed, &last); err != nil {
		return 0, err
	}
	if _, err := tx.Exec(`DELETE FROM words WHERE docid IN (SELECT docid FROM words WHERE docid >= ? AND docid <= ?)`,
		docID(n, 0), last); err != nil || removed == limit {
		return removed, err
	}
	_, err = tx.Exec(`UPDATE progress SET deleted_bytes = deleted_bytes + (SELECT bytes FROM indexed WHERE n = ?);
		DELETE FROM indexed WHERE n = ?`, n, n)
	return removed, err
}

func (x *Index) compact(ctx context.Context) error {
	var deleted, kept int64
	if err := x.write.QueryRowContext(ctx, `SELECT deleted_bytes, (SELECT coalesce(sum(bytes), 0) FROM indexed) FROM progress`).
		Scan(&deleted, &kept); err != nil || deleted == 0 {
		return err
	}
	if kept < smallIndex || deleted*compactAt >= kept {
		if _, err := x.write.ExecContext(ctx, `INSERT INTO words (words) VALUES ('optimize'); UPDATE progress SET deleted_bytes = 0`); err != nil {
			return err
		}
	}
	if _, err := db.FreePages(x.write, 0); err != nil {
		return err
	}
	_, err := x.write.ExecContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`)
	return err
}

func (x *Index) transact(ctx context.Context, fn func(*sqlx.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	tx, err := x.write.Beginx()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after Commit
	if err := fn(tx); err != nil {
		return err
	}
	return tx.Commit()
}
