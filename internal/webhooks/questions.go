package webhooks

import (
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/wake"
)

// timeToAnswer is how long a request may stay open before anyone is told. Nothing else
// stands for a person being there: an open page may be in a pocket.
const timeToAnswer = 10 * time.Second

// question is a request to a person that may still be open.
type question struct {
	BlockID   string `db:"block_id"`
	RequestID string `db:"request_id"`
	RootID    string `db:"root_id"`
	Due       *int64 `db:"due"` // nil once it has been notified

	kind event.RequestKind
}

// OnRequestOpened notes a request, to tell of it unless it is answered in time.
func (m *Manager) OnRequestOpened(tx *db.Tx, f fact.RequestOpened) error {
	if m.unused() {
		return nil
	}
	tx.OnCommit(func() { wake.Up(m.asked) })
	err := tx.Do(`INSERT OR REPLACE INTO questions (block_id, request_id, root_id, due) SELECT id, ?, root_id, ? FROM blocks WHERE id = ?`,
		f.RequestID, db.Now().Add(timeToAnswer).UnixMilli(), f.BlockID)
	return db.While("note a request", err)
}

func (m *Manager) watchQuestions() {
	m.repeat(m.ctx, m.asked, func() (next time.Time, err error) {
		var first question
		err = m.config.DB.Read.Get(&first, `SELECT root_id, due FROM questions WHERE due IS NOT NULL ORDER BY due LIMIT 1`)
		if errors.Is(err, sql.ErrNoRows) {
			return next, nil
		} else if err != nil {
			return next, db.While("look for unanswered requests", err)
		}
		if next = time.UnixMilli(*first.Due); next.After(time.Now()) {
			return next, nil
		}
		return next, m.config.DB.Write(func(tx *db.Tx) error { return m.reviewQuestions(tx, first.RootID) })
	})
}

// reviewQuestions sends one notice for all that is open in a tree. While an earlier
// notice is still unanswered the newer requests wait, and get theirs after that.
func (m *Manager) reviewQuestions(tx *db.Tx, rootID string) error {
	open, err := openQuestions(tx, rootID)
	if err != nil || len(open) == 0 {
		return err
	}
	now, first := db.Now(), open[0]
	switch {
	case first.Due == nil:
		return tx.Do(`UPDATE questions SET due = ? WHERE root_id = ? AND due IS NOT NULL`, now.Add(timeToAnswer).UnixMilli(), rootID)
	case *first.Due > now.UnixMilli():
		return nil
	}
	top, err := blocks.Get(tx, rootID)
	if err != nil {
		return err
	}
	notice := blockNotice(BlockNeedsInput, top)
	notice.Data.Code = string(first.kind)
	if first.BlockID != rootID {
		notice.Data.SubagentID = first.BlockID
	}
	if err := m.notify(tx, notice); err != nil {
		return err
	}
	return tx.Do(`UPDATE questions SET due = NULL WHERE root_id = ?`, rootID)
}

// openQuestions forgets a tree's requests that are over, and returns the rest: the notified ones, and then the oldest.
func openQuestions(tx *db.Tx, rootID string) (open []question, err error) {
	var noted []question
	if err := tx.Select(&noted, `SELECT block_id, request_id, root_id, due FROM questions WHERE root_id = ? ORDER BY due NULLS FIRST`, rootID); err != nil {
		return nil, db.While("list a tree's requests", err)
	}
	for _, q := range noted {
		b, err := blocks.Get(tx, q.BlockID)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(b.Requests, func(request event.Event) bool { return request.RequestID == q.RequestID }); i >= 0 {
			q.kind = b.Requests[i].Kind
			open = append(open, q)
		} else if err := tx.Do(`DELETE FROM questions WHERE block_id = ? AND request_id = ?`, q.BlockID, q.RequestID); err != nil {
			return nil, db.While("forget a request", err)
		}
	}
	return open, nil
}
