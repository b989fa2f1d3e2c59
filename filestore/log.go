package filestore

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"iter"
	"strconv"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

const (
	// chunkSize is about how many bytes of events share a row.
	chunkSize = 64 << 10
	// readSize is about how many bytes one Read returns.
	readSize = 256 << 10
)

// Lines is consecutive events, each a line of JSON that ends in a newline.
// Data may be shared between readers, and must not be changed.
type Lines struct {
	Data        []byte
	First, Last int64
}

// Empty reports whether there are no events.
func (l Lines) Empty() bool { return len(l.Data) == 0 }

// AppendList appends the events to dst with commas between them.
func (l Lines) AppendList(dst []byte) []byte {
	for line := range bytes.Lines(l.Data) {
		dst = append(dst, line...)
		dst[len(dst)-1] = ','
	}
	return bytes.TrimSuffix(dst, []byte(","))
}

// Between returns those of the events that follow after and do not pass upTo.
func (l Lines) Between(after, upTo int64) Lines {
	for ; l.First <= after && !l.Empty(); l.First++ {
		l.Data = l.Data[bytes.IndexByte(l.Data, '\n')+1:]
	}
	for ; l.Last > upTo && !l.Empty(); l.Last-- {
		l.Data = l.Data[:bytes.LastIndexByte(l.Data[:len(l.Data)-1], '\n')+1]
	}
	return l
}

// LastSeq returns the number of a block's newest event, or 0.
func LastSeq(r db.Reader, blockID string) (int64, error) {
	var last int64
	err := r.Get(&last, `SELECT coalesce(max(last_seq), 0) FROM log_chunks WHERE block_id = ?`, blockID)
	return last, err
}

// Append adds one event to a block's log, and returns it as stored.
func (s *Store) Append(tx *db.Tx, blockID string, ev event.Event) (event.Event, error) {
	var batch Batch
	ev = batch.Add(ev)
	var err error
	ev.Seq, err = s.AppendBatch(tx, blockID, &batch)
	return ev, err
}

// AppendBatch numbers and stores a batch's events with their blobs, and returns the last number.
func (s *Store) AppendBatch(tx *db.Tx, blockID string, batch *Batch) (int64, error) {
	for _, b := range batch.blobs {
		if err := b.store(tx, blockID); err != nil {
			return 0, err
		}
	}
	seq, err := LastSeq(tx, blockID)
	if err != nil || batch.count == 0 {
		return seq, err
	}

	const numberRoom = len(seqField) + 12
	chunk := Lines{First: seq + 1, Data: make([]byte, 0, min(len(batch.tails)+batch.count*numberRoom, chunkSize+4<<10))}
	end := seq + int64(batch.count)
	for tail := range bytes.Lines(batch.tails) {
		seq++
		chunk.Data = append(strconv.AppendInt(append(chunk.Data, seqField...), seq, 10), tail...)
		chunk.Last = seq
		if len(chunk.Data) < chunkSize && seq < end {
			continue
		}
		if err := tx.Do(`INSERT INTO log_chunks (block_id, first_seq, last_seq, data) VALUES (?, ?, ?, ?)`,
			blockID, chunk.First, chunk.Last, chunk.Data); err != nil {
			return 0, err
		}
		if seq < end {
			chunk = Lines{First: seq + 1, Data: chunk.Data[:0]}
		}
	}
	tx.OnCommit(func() { s.publish(blockID, chunk) })
	s.noteChange(tx, int64(batch.Size()))
	return seq, nil
}

func (b blob) store(tx *db.Tx, blockID string) error {
	file := File{BlockID: blockID, Name: blobPrefix + b.key}
	size, err := file.Size(tx)
	if err != nil || size > 0 {
		return err
	}
	return file.Append(tx, b.data)
}

// Read returns the next few hundred KiB of the events that follow after and do not pass upTo.
func Read(r db.Reader, blockID string, after, upTo int64) (Lines, error) {
	rows, err := r.Query(`SELECT first_seq, last_seq, data FROM log_chunks
		WHERE block_id = ? AND last_seq > ? ORDER BY last_seq`, blockID, after)
	if err != nil {
		return Lines{}, err
	}
	defer rows.Close()

	var lines Lines
	for len(lines.Data) < readSize && lines.Last < upTo && rows.Next() {
		var first int64
		var data sql.RawBytes
		if err := rows.Scan(&first, &lines.Last, &data); err != nil {
			return Lines{}, err
		}
		if lines.Empty() {
			lines.First = first
			if len(data) >= chunkSize/2 { // part of a burst, so more follow
				lines.Data = make([]byte, 0, readSize+max(len(data), chunkSize))
			}
		}
		lines.Data = append(lines.Data, data...)
	}
	return lines.Between(after, upTo), rows.Err()
}

// ReadBack returns a few events of which the last is number upTo, or none if there is no such event.
func ReadBack(r db.Reader, blockID string, upTo int64) (Lines, error) {
	var lines Lines
	err := r.QueryRowx(`SELECT first_seq, last_seq, data FROM log_chunks WHERE block_id = ? AND last_seq >= ?
		ORDER BY last_seq LIMIT 1`, blockID, upTo).Scan(&lines.First, &lines.Last, &lines.Data)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return lines.Between(0, upTo), err
}

// Scan yields all the events that follow after and do not pass upTo, one Read at a time.
func Scan(r db.Reader, blockID string, after, upTo int64) iter.Seq2[Lines, error] {
	return func(yield func(Lines, error) bool) {
		for next := after; next < upTo; {
			lines, err := Read(r, blockID, next, upTo)
			if err == nil && lines.Empty() || !yield(lines, err) || err != nil {
				return
			}
			next = lines.Last
		}
	}
}

// Events is Scan, decoded.
func Events(r db.Reader, blockID string, after, upTo int64) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		for lines, err := range Scan(r, blockID, after, upTo) {
			if err != nil {
				yield(event.Event{}, err)
				return
			}
			for line := range bytes.Lines(lines.Data) {
				var ev event.Event
				err := json.Unmarshal(line, &ev)
				if !yield(ev, err) || err != nil {
					return
				}
			}
		}
	}
}
