package turn

import (
	"context"
	"fmt"
	"strconv"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/history"
)

// Find returns one of a block's turns. field names the number in the error for a turn that does not exist.
func (e *Env) Find(ctx context.Context, b *blocks.Block, field string, n int64) (Turn, error) {
	var found []Turn
	err := e.Index(ctx, b)
	if err == nil && n > 0 {
		found, err = e.turnsAfter(b, n-1, b.LastSeq, 1)
	}
	if err != nil {
		return Turn{}, err
	} else if len(found) == 0 {
		return Turn{}, fault.New(fault.NotFound, "not_found", "%s: block %q has no turn %d", field, b.ID, n)
	}
	return found[0], nil
}

// Running reports whether the turn has yet to end.
func (t Turn) Running() bool { return t.Status == statusRunning }

// BoundaryAfter returns the place that follows an event, in a block whose turns have just been listed or found.
func BoundaryAfter(r db.Reader, b *blocks.Block, seq int64) (history.Boundary, error) {
	var rows []struct {
		row
		Mirror []byte `db:"mirror"`
	}
	if err := r.Select(&rows, `SELECT id, first_seq, coalesce(last_seq, ?) AS last_seq, message_ids, started_at, usage, mirror
		FROM turns WHERE block_id = ? AND first_seq > ? ORDER BY first_seq`, b.LastSeq, b.ID, seq); err != nil {
		return history.Boundary{}, fmt.Errorf("read the later turns of block %s: %w", b.ID, err)
	}
	boundary := history.Boundary{Seq: seq}
	for _, stored := range rows {
		t := stored.decode(r)
		later := history.Later{FirstSeq: t.FirstSeq, LastSeq: t.LastSeq}
		var position history.Position
		if stored.Mirror != nil && (db.Stored{Source: "turns.mirror", Key: strconv.FormatInt(t.ID, 10), Data: stored.Mirror}).Decode(r, &position) {
			later.Mirror = &position
		}
		boundary.Later = append(boundary.Later, later)
	}
	return boundary, nil
}

// BegunAfter reports whether a block has a turn that follows an event. Before it, call Index.
func BegunAfter(r db.Reader, blockID string, seq int64) (begun bool, err error) {
	err = r.Get(&begun, `SELECT EXISTS (SELECT 1 FROM turns WHERE block_id = ? AND first_seq > ?)`, blockID, seq)
	return begun, db.While("look for a later turn", err)
}
