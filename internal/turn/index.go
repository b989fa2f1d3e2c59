package turn

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

// A turn that Belay runs gets its row as it begins. The others are only in the
// log: those of format 1, those that a fork inherited, and those from a terminal.
// They get their rows here, when a block's turns are asked for, so that neither
// start-up nor an import pays for them.

const (
	// rowsAtOnce bounds the rows that one commit adds.
	rowsAtOnce = 200
	// ledgerLag is how long after its result a turn's usage may have been entered.
	ledgerLag = time.Second
)

// indexer reads a log from where the last one stopped.
type indexer struct {
	env   *Env
	block *blocks.Block

	open     *Turn // has begun in the log, and not ended
	prompted bool  // the open turn began with a prompt
	imported bool  // and that came from a terminal
	found    []Turn
	upto     int64 // every turn up to here has a row, or is in found
	saved    int64
}

// Index gives every turn in a block's log its row.
func (e *Env) Index(ctx context.Context, b *blocks.Block) error {
	x := &indexer{env: e, block: b}
	if err := x.run(ctx); err != nil {
		return fmt.Errorf("find the turns in the log of block %s: %w", b.ID, err)
	}
	return nil
}

func (x *indexer) run(ctx context.Context) error {
	e, b := x.env, x.block
	if err := e.DB.Read.Get(&x.saved, `SELECT coalesce(max(upto), 0) FROM turns_indexed WHERE block_id = ?`, b.ID); err != nil {
		return err
	}
	x.upto = x.saved
	for {
		// Only what lies between the turns that Belay recorded is read.
		var next row
		err := e.DB.Read.Get(&next, `SELECT first_seq, last_seq FROM turns WHERE block_id = ? AND first_seq > ? AND first_seq <= ?
			AND NOT provisional ORDER BY first_seq LIMIT 1`, b.ID, x.upto, b.LastSeq)
		if errors.Is(err, sql.ErrNoRows) {
			return x.readToEnd(ctx)
		} else if err != nil {
			return err
		}
		if err := x.read(ctx, next.FirstSeq-1); err != nil {
			return err
		}
		x.closeOpen()
		if next.LastSeq == nil {
			x.upto = next.FirstSeq - 1
			return x.save()
		}
		x.upto = *next.LastSeq
	}
}

// readToEnd gives a last turn that may yet grow a provisional row, and leaves it to be read again.
func (x *indexer) readToEnd(ctx context.Context) error {
	if err := x.read(ctx, x.block.LastSeq); err != nil {
		return err
	}
	var last *Turn
	if current := x.block.Private.Turn; x.open != nil && current != nil && current.ID == 0 && !x.imported {
		last = x.open
		last.Status, last.EndedAt = statusRunning, nil
	} else if x.open != nil && x.imported {
		last = x.open
	}
	if err := x.save(); err != nil || last == nil {
		return err
	}
	return x.write(func(tx *db.Tx) error { return x.insert(tx, *last, true) })
}

func (x *indexer) read(ctx context.Context, upTo int64) error {
	for lines, err := range filestore.Scan(x.env.DB.Read, x.block.ID, x.upto, upTo) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		seq := lines.First
		for line := range bytes.Lines(lines.Data) {
			if err := x.take(seq, line); err != nil {
				return err
			}
			seq++
		}
		if len(x.found) >= rowsAtOnce {
			if err := x.save(); err != nil {
				return err
			}
		}
	}
	return nil
}

// take follows one event. A prompt that Belay sent into a turn of its own is a steer, and begins none.
func (x *indexer) take(seq int64, line []byte) error {
	fields := gjson.GetManyBytes(line, "time", "type")
	at := fields[0].Time().UTC()
	switch event.Type(fields[1].Str) {
	case event.TypeUser:
		imported := !gjson.GetBytes(line, "message_id").Exists()
		if isSteer := x.prompted && !x.imported && !imported; !isSteer {
			x.closeOpen()
			x.begin(seq, at)
			x.prompted, x.imported = true, imported
		}
	case event.TypeResult:
		return x.end(seq, at, line)
	case event.TypeText, event.TypeThinking, event.TypeToolCall, event.TypeToolResult, event.TypeRequest:
		x.begin(seq, at)
	default:
		return nil
	}
	x.open.LastSeq, x.open.EndedAt = seq, &at
	return nil
}

func (x *indexer) begin(seq int64, at time.Time) {
	if x.open == nil {
		x.open = &Turn{FirstSeq: seq, Status: statusImported, MessageIDs: []string{}, StartedAt: at}
	}
}

func (x *indexer) end(seq int64, at time.Time, line []byte) error {
	var result event.Event
	if err := json.Unmarshal(line, &result); err != nil {
		return fmt.Errorf("read event %d: %w", seq, err)
	}
	x.begin(seq, at)
	t := x.open
	t.LastSeq, t.EndedAt, t.Status = seq, &at, string(result.Status)
	t.MessageIDs = append(t.MessageIDs, result.MessageIDs...)
	x.prompted = true
	// What a fork inherited was spent by its original.
	if result.Usage != nil && at.After(x.block.CreatedAt) {
		t.Usage = *result.Usage
		if err := x.findModel(t); err != nil {
			return err
		}
	}
	x.closeOpen()
	return nil
}

func (x *indexer) findModel(t *Turn) error {
	if t.Usage.Tokens() == 0 {
		return nil
	}
	err := x.env.DB.Read.Get(&t.Model, `SELECT model FROM ledger WHERE time BETWEEN ? AND ? AND block_id = ? ORDER BY time, output_tokens DESC LIMIT 1`,
		t.EndedAt.UnixMilli(), t.EndedAt.Add(ledgerLag).UnixMilli(), x.block.ID)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}

// closeOpen keeps the open turn, unless it is only what a background task said between two turns.
func (x *indexer) closeOpen() {
	if x.open != nil && x.prompted {
		x.found, x.upto = append(x.found, *x.open), x.open.LastSeq
	}
	x.open, x.prompted, x.imported = nil, false, false
}

// save stores the turns that were found, with how far the log has been read.
func (x *indexer) save() error {
	if x.upto == x.saved {
		return nil
	}
	err := x.write(func(tx *db.Tx) error {
		for _, t := range x.found {
			if err := x.insert(tx, t, false); err != nil {
				return err
			}
		}
		if err := tx.Do(`DELETE FROM turns WHERE block_id = ? AND first_seq > ? AND first_seq <= ? AND provisional`, x.block.ID, x.saved, x.upto); err != nil {
			return err
		}
		return db.While("note how far the turns are indexed", tx.Do(`INSERT INTO turns_indexed (block_id, upto) VALUES (?, ?) ON CONFLICT DO UPDATE SET upto = max(upto, excluded.upto)`, x.block.ID, x.upto))
	})
	x.found, x.saved = nil, x.upto
	return err
}

func (x *indexer) write(rows func(*db.Tx) error) error {
	return x.env.DB.Write(func(tx *db.Tx) error {
		if _, err := blocks.StateOf(tx, x.block.ID); err != nil {
			return err // rows written after a delete would never be removed
		}
		return rows(tx)
	})
}

// insert leaves a final row alone, as another indexer may have come further.
func (x *indexer) insert(tx *db.Tx, t Turn, provisional bool) error {
	var endedAt *int64
	if t.EndedAt != nil {
		endedAt = new(t.EndedAt.UnixMilli())
	}
	return db.While("store an earlier turn", tx.Do(`INSERT INTO turns (block_id, first_seq, last_seq, status, message_ids, model, started_at, ended_at, usage, provisional)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
		(last_seq, status, message_ids, model, ended_at, usage, provisional) =
		(excluded.last_seq, excluded.status, excluded.message_ids, excluded.model, excluded.ended_at, excluded.usage, excluded.provisional)
		WHERE provisional`,
		x.block.ID, t.FirstSeq, t.LastSeq, t.Status, db.JSON(t.MessageIDs), t.Model, t.StartedAt.UnixMilli(), endedAt, db.JSON(t.Usage), provisional))
}
