package db

import (
	"bytes"
	"database/sql/driver"
	"encoding/json"
	"errors"

	"github.com/jmoiron/sqlx"
	"github.com/rs/zerolog"

	"github.com/belay/belay/internal/event"
)

// JSON returns a statement's argument that stores a value as JSON text.
// If the value cannot be encoded the statement fails, and the row stays as it was.
func JSON(value any) driver.Valuer { return jsonArgument{value} }

type jsonArgument struct{ value any }

func (a jsonArgument) Value() (driver.Value, error) {
	data, err := event.Encode(a.value)
	return string(data), err
}

// Stored is one JSON value of a row.
type Stored struct {
	Source string // its table and column
	Key    string // of its row
	Data   []byte
}

// Decode reads the value, and reports whether it could. One that it cannot read
// is copied to the set_aside table and logged, once. The caller goes on with a
// stand-in, so that one bad row keeps nothing else from working.
func (s Stored) Decode(r Reader, into any) bool {
	err := json.Unmarshal(s.Data, into)
	if err == nil && bytes.Equal(s.Data, []byte("null")) {
		err = errors.New("it is null")
	}
	if err != nil {
		r.setAside(s, err)
	}
	return err == nil
}

// Pool is the connections that read what is committed.
type Pool struct {
	*sqlx.DB
	db *DB
}

// setAside does not wait: any write that replaces the value reads it first, and sets it aside too.
func (p *Pool) setAside(s Stored, problem error) {
	p.db.Submit(func(tx *Tx) error {
		tx.setAside(s, problem)
		return nil
	}, func(error) {})
}

func (tx *Tx) setAside(s Stored, problem error) {
	added, err := tx.Count(`INSERT OR IGNORE INTO set_aside (source, key, content, problem, time) VALUES (?, ?, ?, ?, ?)`,
		s.Source, s.Key, append([]byte{}, s.Data...), problem.Error(), Now().UnixMilli())
	report := func() *zerolog.Event {
		return tx.log.Error().Str("source", s.Source).Str("key", s.Key).AnErr("problem", problem)
	}
	if err != nil {
		report().Err(err).Msg("a damaged row could not be set aside")
	} else if added > 0 {
		tx.OnCommit(func() {
			report().Msg("a damaged row was copied to the set_aside table, and a stand-in takes its place")
		})
	}
}
