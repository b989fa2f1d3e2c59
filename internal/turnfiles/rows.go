package turnfiles

import (
	"database/sql"
	"errors"
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/turn"
)

// The states of a row.
const (
	open    = "open"    // it has yet to get its second snapshot
	kept    = "kept"    // it has both, and their change
	missing = "missing" // its code says why
	unsent  = "unsent"  // no agent was given the prompt, so nothing changed
)

// Why a turn has no snapshots, besides the codes of internal/snapshot.
const (
	codeNoRepository = "not_a_repository"
	codeTooSlow      = "snapshot_too_slow"
	codeNotRecorded  = "not_recorded"
)

// row is what is stored of one turn's files.
type row struct {
	Turn      int64       `db:"turn"`
	BlockID   string      `db:"block_id"`
	State     string      `db:"state"`
	Store     string      `db:"store"`
	BeganAt   int64       `db:"began_at"`
	EndedAt   int64       `db:"ended_at"`
	Start     snapshot.ID `db:"start"`
	Finish    snapshot.ID `db:"finish"`
	Head      string      `db:"head"`
	Change    snapshot.ID `db:"change"`
	Files     int         `db:"files"`
	Additions int         `db:"additions"`
	Deletions int         `db:"deletions"`
	Code      string      `db:"code"`
	Message   string      `db:"message"`
	Crowded   bool        `db:"crowded"` // not the whole truth: see isCrowded
	RewoundBy int64       `db:"rewound_by"`
}

func (t *row) fail(code, message string) { t.State, t.Code, t.Message = missing, code, message }

// insert leaves a turn that has a row as it is. One that the first release began has no id, and gets none.
func (t row) insert(tx *db.Tx) error {
	if t.Turn == 0 {
		return nil
	}
	return db.While("store a turn's snapshot", tx.Do(`INSERT OR IGNORE INTO turn_files (turn, block_id, state, store, began_at, start, code, message)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?)`, t.Turn, t.BlockID, t.State, t.Store, t.BeganAt, t.Start, t.Code, t.Message))
}

func (t row) update(tx *db.Tx) error {
	return db.While("store a turn's change", tx.Do(`UPDATE turn_files SET
		(state, store, began_at, ended_at, start, finish, head, change, files, additions, deletions, code, message) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		WHERE turn = ? AND block_id = ?`, t.State, t.Store, t.BeganAt, t.EndedAt, t.Start, t.Finish, t.Head, t.Change,
		t.Files, t.Additions, t.Deletions, t.Code, t.Message, t.Turn, t.BlockID))
}

func getRow(r db.Reader, turnID int64) (t row, err error) {
	err = r.Get(&t, `SELECT * FROM turn_files WHERE turn = ?`, turnID)
	if errors.Is(err, sql.ErrNoRows) {
		return t, fault.New(fault.NotFound, "not_found", "the turn has no snapshots")
	}
	return t, db.While("read a turn's snapshots", err)
}

func hasRow(r db.Reader, turnID int64) (bool, error) {
	_, err := getRow(r, turnID)
	return err == nil, fault.OKIfDeleted(err)
}

type openRow struct {
	Turn  int64 `db:"turn"`
	Ended bool  `db:"ended"`
}

func openRows(r db.Reader, blockID string) (rows []openRow, err error) {
	err = r.Select(&rows, `SELECT turn, (SELECT last_seq FROM turns WHERE id = turn) IS NOT NULL AS ended
		FROM turn_files WHERE block_id = ? AND state = 'open' ORDER BY turn`, blockID)
	return rows, db.While("find the turns that wait for a snapshot", err)
}

// rowOf returns a turn's row, or a stand-in that says why it has none.
func rowOf(r db.Reader, b *blocks.Block, turnID int64) (row, error) {
	t, err := getRow(r, turnID)
	if !fault.Is(err, fault.NotFound) {
		return t, err
	}
	t = row{Turn: turnID, BlockID: b.ID}
	switch {
	case b.Kind != blocks.Session:
		t.fail(codeNotRecorded, "A run has no snapshots.")
	case b.InTurn() && b.Private.Turn.ID == turnID:
		t.State = open
	default:
		t.fail(codeNotRecorded, "The turn has no snapshots: it was made in a terminal, before this session was forked, or by an earlier release of Belay.")
	}
	return t, nil
}

// Describe adds to some turns of a block what they did to the files.
func Describe(r db.Reader, b *blocks.Block, turns []turn.Turn) error {
	for i := range turns {
		t, err := rowOf(r, b, turns[i].ID)
		if err != nil {
			return err
		}
		turns[i].FilesRewound = t.RewoundBy != 0
		switch t.State {
		case kept:
			turns[i].Changes = &turn.FileCounts{Files: t.Files, Additions: t.Additions, Deletions: t.Deletions}
		case missing:
			turns[i].NoSnapshot = &event.Reason{Code: t.Code, Message: t.Message}
		}
	}
	return nil
}

// unusable returns why the row of some turn does not say what that changed, or nil if it does.
func (t row) unusable(turnName string) error {
	switch t.State {
	case missing:
		return fault.New(fault.Conflict, t.Code, "the files of %s are not known. %s", turnName, t.Message)
	case open:
		return fault.New(fault.Conflict, "block_busy", "%s has not ended", turnName)
	default:
		return nil
	}
}

// Recorded is where to find what a turn did.
type Recorded struct {
	Store string
	// Finish is the snapshot that it ended with, and Head the commit of that.
	Finish snapshot.ID
	Head   string
	Change snapshot.ID
}

// Of returns the record of a turn, or an error that says why it has none.
func Of(r db.Reader, b *blocks.Block, of turn.Turn) (Recorded, error) {
	name := fmt.Sprint("turn ", of.N)
	t, err := rowOf(r, b, of.ID)
	if err != nil {
		return Recorded{}, err
	}
	if t.State == unsent {
		t.fail(codeNotRecorded, "It ended before any agent was given its prompt.")
	}
	return Recorded{Store: t.Store, Finish: t.Finish, Head: t.Head, Change: t.Change}, t.unusable(name)
}
