package filestore

import (
	"bytes"
	"database/sql"
	"errors"
	"io"
	"slices"

	"github.com/belay/belay/internal/db"
)

const (
	pieceSize    = 256 << 10
	afterAnyName = "\U0010FFFF"
)

// File names one of a block's files. A file that was never written is empty.
type File struct {
	BlockID string
	Name    string
}

// FileInfo is a file's name and size.
type FileInfo struct {
	Name string `db:"name"`
	Size int64  `db:"size"`
}

// Size returns the file's length.
func (f File) Size(r db.Reader) (int64, error) {
	var size int64
	err := r.Get(&size, `SELECT coalesce(max(upto), 0) FROM file_pieces WHERE block_id = ? AND name = ?`, f.BlockID, f.Name)
	return size, err
}

// Append adds data to the end of the file.
func (f File) Append(tx *db.Tx, data []byte) error {
	size, err := f.Size(tx)
	if err != nil {
		return err
	}
	for piece := range slices.Chunk(data, pieceSize) {
		size += int64(len(piece))
		if err := tx.Do(`INSERT INTO file_pieces (block_id, name, upto, data) VALUES (?, ?, ?, ?)`,
			f.BlockID, f.Name, size, piece); err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes the file in one step.
func (f File) Remove(tx *db.Tx) error {
	return tx.Do(`DELETE FROM file_pieces WHERE block_id = ? AND name = ?`, f.BlockID, f.Name)
}

// Replace makes data the whole of a small file.
func (f File) Replace(tx *db.Tx, data []byte) error {
	if err := f.Remove(tx); err != nil {
		return err
	}
	return f.Append(tx, data)
}

// Open returns a reader from offset on. It holds one piece at a time, and no connection between reads.
func (f File) Open(r db.Reader, offset int64) io.Reader {
	return &fileReader{db: r, file: f, offset: offset}
}

// ReadAll returns the whole file.
func (f File) ReadAll(r db.Reader) ([]byte, error) {
	var whole bytes.Buffer
	_, err := whole.ReadFrom(f.Open(r, 0))
	return whole.Bytes(), err
}

// ListFiles returns a block's files whose names begin with prefix, oldest first.
func ListFiles(r db.Reader, blockID, prefix string) ([]FileInfo, error) {
	var files []FileInfo
	err := r.Select(&files, `SELECT name, max(upto) AS size FROM file_pieces
		WHERE block_id = ? AND name >= ? AND name < ? GROUP BY name ORDER BY min(n)`,
		blockID, prefix, prefix+afterAnyName)
	return files, err
}

// RemoveFiles deletes, in one step, a block's files whose names begin with prefix.
func RemoveFiles(tx *db.Tx, blockID, prefix string) error {
	return RemoveRange(tx, blockID, prefix, prefix+afterAnyName)
}

// RemoveRange deletes, in one step, a block's files whose names sort at or after from, and before to.
func RemoveRange(tx *db.Tx, blockID, from, to string) error {
	return tx.Do(`DELETE FROM file_pieces WHERE block_id = ? AND name >= ? AND name < ?`, blockID, from, to)
}

type fileReader struct {
	db     db.Reader
	file   File
	offset int64 // of the end of unread
	unread []byte
}

func (r *fileReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		var upto int64
		var piece []byte
		err := r.db.QueryRowx(`SELECT upto, data FROM file_pieces WHERE block_id = ? AND name = ? AND upto > ? ORDER BY upto LIMIT 1`,
			r.file.BlockID, r.file.Name, r.offset).Scan(&upto, &piece)
		if errors.Is(err, sql.ErrNoRows) {
			return 0, io.EOF
		} else if err != nil {
			return 0, err
		}
		if upto-r.offset > int64(len(piece)) {
			return 0, io.ErrUnexpectedEOF // it is being deleted
		}
		r.unread, r.offset = piece[int64(len(piece))-(upto-r.offset):], upto
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
