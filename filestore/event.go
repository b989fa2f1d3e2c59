package filestore

import (
	"database/sql"
	"errors"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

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

// Whole returns a stored event with the field that went to a blob put back.
func Whole(r db.Reader, ev event.Event) (event.Event, error) {
	if ev.Blob == nil {
		return ev, nil
	}
	data, err := ReadBlob(r, ev.Blob.URL)
	if err != nil {
		return ev, err
	}
	switch {
	case ev.Blob.Field == "text":
		ev.Text = event.TextOf(string(data))
	case ev.Blob.Field == "input":
		ev.Input = data
	case ev.Type == event.TypeToolResult:
		ev.Output = event.JSON(string(data))
	default:
		ev.Output = data
	}
	ev.Blob = nil
	return ev, nil
}
