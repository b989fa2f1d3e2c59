package blocks

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

const selectBlocks = `SELECT n, id, record, progress, private,
	(SELECT coalesce(max(last_seq), 0) FROM log_chunks WHERE block_id = blocks.id) AS last_seq FROM blocks `

// row is a block as it is stored: three JSON documents.
type row struct {
	N        int64  `db:"n"`
	ID       string `db:"id"`
	Record   string `db:"record"`
	Progress string `db:"progress"`
	Private  string `db:"private"`
	LastSeq  int64  `db:"last_seq"`
}

func load(r db.Reader, id string) (row, *Block, error) {
	var stored row
	err := r.Get(&stored, selectBlocks+`WHERE id = ?`, id)
	if errors.Is(err, sql.ErrNoRows) {
		return stored, nil, NotFound(id)
	} else if err != nil {
		return stored, nil, fmt.Errorf("read block %s: %w", id, err)
	}
	b, err := stored.decode(r)
	return stored, b, err
}

func (stored row) decode(r db.Reader) (*Block, error) {
	read := func(column, data string, into any) bool {
		return db.Stored{Source: "blocks." + column, Key: stored.ID, Data: []byte(data)}.Decode(r, into)
	}
	b := &Block{LastSeq: stored.LastSeq}
	read("progress", stored.Progress, &b.Progress)
	recordIsWhole := read("record", stored.Record, &b.Record) && b.ID == stored.ID && b.Meta != nil
	privateIsWhole := read("private", stored.Private, &b.Private)
	b.upgrade()
	b.fillLists()
	if recordIsWhole && privateIsWhole {
		return b, nil
	}
	return b, b.salvage(r, stored.ID)
}

// salvage fills in a damaged block from the columns beside its documents, so
// that its transcript can still be read, and it can be forked or deleted.
func (b *Block) salvage(r db.Reader, id string) error {
	var session string
	if err := r.QueryRowx(`SELECT id, kind, state, parent_id, root_id, batch_id, archived, coalesce(session, '') FROM blocks WHERE id = ?`, id).
		Scan(&b.ID, &b.Kind, &b.State, &b.ParentID, &b.Private.RootID, &b.BatchID, &b.Archived, &session); err != nil {
		return fmt.Errorf("salvage block %s: %w", id, err)
	}
	if b.Meta == nil {
		b.Meta = Meta{}
	}
	if session != "" && b.Private.Lost == nil {
		b.Meta.Set(MetaSessionID, session)
	}
	b.Name = cmp.Or(b.Name, "Damaged "+id)
	b.PermissionMode = cmp.Or(b.PermissionMode, agent.ModeDefault)
	b.LastAction = "Its stored record was damaged, and has been set aside."
	b.Private.Finished = b.State == Done
	if err := b.salvageTurn(r); err != nil {
		return fmt.Errorf("find the open turn of block %s: %w", id, err)
	}
	return b.countMessages(r)
}

// salvageTurn finds a turn that was under way, so that it is ended and its prompt is not sent again.
func (b *Block) salvageTurn(r db.Reader) error {
	if b.InTurn() || b.State.Settled() {
		return nil
	}
	var open sql.NullInt64
	if err := r.Get(&open, `SELECT max(id) FROM turns WHERE block_id = ? AND last_seq IS NULL`, b.ID); err != nil {
		return err
	}
	if open.Valid {
		b.Private.Turn = &Turn{ID: open.Int64}
	}
	return nil
}

func encode(b *Block) (encoded row, err error) {
	if encoded.Record, err = encodePart(b, &b.Record); err != nil {
		return encoded, err
	}
	if encoded.Progress, err = encodePart(b, &b.Progress); err != nil {
		return encoded, err
	}
	encoded.Private, err = encodePart(b, &b.Private)
	return encoded, err
}

func encodePart(b *Block, part any) (string, error) {
	data, err := event.Encode(part)
	if err != nil {
		return "", fmt.Errorf("store block %s: %w", b.ID, err)
	}
	return string(data), nil
}

// changingColumns returns the values of state, session, archived, attention, unsettled, progress, private and record.
func changingColumns(b *Block, encoded row) []any {
	session := b.SessionID()
	if session == "" && b.Private.Lost != nil {
		session = b.Private.Lost.SessionID
	}
	unsettled := !b.State.Settled() || b.Private.Process != "" || b.ActivePID() != 0 || b.Private.Stopping
	return []any{
		b.State, sql.NullString{String: session, Valid: session != ""}, b.Archived, b.Attention, unsettled,
		encoded.Progress, encoded.Private, encoded.Record,
	}
}
