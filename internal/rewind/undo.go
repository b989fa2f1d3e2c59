package rewind

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/turnfiles"
)

// made is a rewind that has not been undone.
type made struct {
	ID      int64       `db:"id"`
	Divider int64       `db:"divider_seq"`
	Store   string      `db:"store"`
	Change  snapshot.ID `db:"change"`
}

// Undo takes back a session's latest rewind, unless a turn has begun since. Edits made since are kept, as by a rewind.
func (r *Rewinder) Undo(ctx context.Context, id string) (Rewound, error) {
	b, unlock, err := r.claim(ctx, id)
	if err != nil {
		return Rewound{}, err
	}
	defer unlock()
	if err := r.Env.Index(ctx, b); err != nil {
		return Rewound{}, err
	}
	latest, err := undoable(r.Env.DB.Read, id)
	if err != nil {
		return Rewound{}, err
	}
	divider, err := eventAt(r.Env.DB.Read, id, latest.Divider)
	if err != nil {
		return Rewound{}, err
	}
	what := *divider.Rewind
	what.Undoes = latest.Divider

	op := &operation{block: b, endsProcess: what.Conversation}
	if latest.Change != "" {
		if err := r.plan(ctx, op, latest.Store, latest.Change); err != nil {
			return Rewound{}, err
		}
	}
	op.commit = func(tx *db.Tx) error { return r.forget(tx, id, latest, what) }
	return describe(op.plan), r.carryOut(op)
}

func undoable(r db.Reader, blockID string) (latest made, err error) {
	err = r.Get(&latest, `SELECT id, divider_seq, store, change FROM rewinds WHERE block_id = ? ORDER BY divider_seq DESC LIMIT 1`, blockID)
	if errors.Is(err, sql.ErrNoRows) {
		return latest, fault.New(fault.Conflict, "nothing_to_undo", "this session has no rewind to undo")
	} else if err != nil {
		return latest, fmt.Errorf("find the latest rewind: %w", err)
	}
	begun, err := turn.BegunAfter(r, blockID, latest.Divider)
	if begun {
		return latest, fault.New(fault.Conflict, "nothing_to_undo", "a turn has begun since the latest rewind, so that stands: fork a dropped turn instead")
	}
	return latest, err
}

// forget makes an undo count.
func (r *Rewinder) forget(tx *db.Tx, id string, rewind made, what event.Rewind) error {
	if _, err := r.addDivider(tx, id, event.DividerRewindUndone, what); err != nil {
		return err
	}
	if err := tx.Do(`DELETE FROM rewinds WHERE id = ?`, rewind.ID); err != nil {
		return fmt.Errorf("forget the rewind: %w", err)
	}
	if err := turnfiles.UnmarkRewound(tx, rewind.ID); err != nil || !what.Conversation {
		return err
	}
	return r.History.Undrop(tx, id, rewind.Divider)
}
