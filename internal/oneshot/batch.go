package oneshot

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
)

// BatchState is what a batch is doing.
type BatchState string

// The states of a batch. A paused one starts nothing, and lets its running items end.
const (
	BatchRunning BatchState = "running"
	BatchPaused  BatchState = "paused"
	BatchDone    BatchState = "done"
)

// The status of an item is one of these, or else that of its result.
const (
	itemQueued  = "queued"
	itemRunning = "running"
)

// Why a batch is paused, besides the code of an item's failure.
const (
	reasonPaused     = "paused"
	reasonBilling    = "billing"
	reasonCancelling = "cancelling"
)

// How long a rate limit pauses a batch when the agent names no time.
const (
	firstPause = 30 * time.Second
	maxPause   = 15 * time.Minute
)

// Batch is many runs, started a few at a time.
type Batch struct {
	ID          string        `json:"id"`
	Name        string        `json:"name"`
	State       BatchState    `json:"state" enum:"running,paused,done"`
	Reason      *event.Reason `json:"reason" doc:"Why it is paused, or waits for a slot. With until, it goes on by itself."`
	Total       int           `json:"total"`
	Counts      Counts        `json:"counts"`
	Concurrency int           `json:"concurrency"`
	MaxCostUSD  *float64      `json:"max_cost_usd"`
	Usage       event.Usage   `json:"usage"`
	CreatedAt   time.Time     `json:"created_at"`

	strikes int
}

// Counts is a batch's items by status.
type Counts struct {
	Queued      int `json:"queued"`
	Running     int `json:"running"`
	OK          int `json:"ok"`
	Error       int `json:"error"`
	Timeout     int `json:"timeout"`
	Cancelled   int `json:"cancelled"`
	Interrupted int `json:"interrupted"`
}

func (c *Counts) of(status string) *int {
	switch event.Status(status) {
	case itemQueued:
		return &c.Queued
	case itemRunning:
		return &c.Running
	case event.StatusOK:
		return &c.OK
	case event.StatusTimeout:
		return &c.Timeout
	case event.StatusCancelled:
		return &c.Cancelled
	case event.StatusInterrupted:
		return &c.Interrupted
	default:
		return &c.Error
	}
}

func (c *Counts) move(from, to string) {
	*c.of(from)--
	*c.of(to)++
}

// NeedsPerson reports whether the batch will not go on by itself.
func (b *Batch) NeedsPerson() bool { return b.halted() && !b.cancelling() }

// halted reports whether the batch is paused with no time to go on.
func (b *Batch) halted() bool { return b.State == BatchPaused && b.Reason.Until == nil }

func (b *Batch) cancelling() bool { return b.State == BatchPaused && b.Reason.Code == reasonCancelling }

// derive keeps the state true to the counts and the cap.
func (b *Batch) derive() {
	if b.State == BatchDone || b.State == BatchPaused && b.Reason.Code == event.CodeBudget {
		b.resume()
	}
	switch {
	case b.Counts.Queued+b.Counts.Running == 0:
		b.State, b.Reason = BatchDone, nil
	case b.Counts.Queued > 0 && reached(b.MaxCostUSD, b.Usage) && !b.halted():
		b.pause(event.CodeBudget, fmt.Sprintf("The batch has spent $%g of its max_cost_usd of $%g. Raise that to go on.", b.Usage.Cost(), *b.MaxCostUSD))
	}
}

func (b *Batch) resume() { b.State, b.Reason = BatchRunning, nil }

func (b *Batch) pause(code, message string) {
	b.State, b.Reason = BatchPaused, &event.Reason{Code: code, Message: message}
}

// pauseUntil pauses until the later of two times, and never shortens a pause.
func (b *Batch) pauseUntil(why event.Reason, least time.Time) {
	if why.Until == nil || why.Until.Before(least) {
		why.Until = &least
	}
	if b.State != BatchPaused || b.Reason.Until != nil && b.Reason.Until.Before(*why.Until) {
		b.State, b.Reason = BatchPaused, &why
	}
}

// strike pauses the batch for an obstacle that ended one of its items.
func (b *Batch) strike(obstacle event.Reason) {
	now := db.Now()
	switch {
	case b.halted():
	case obstacle.Code != event.CodeRateLimited:
		b.pause(obstacle.Code, obstacle.Message)
	case obstacle.Until != nil && obstacle.Until.After(now):
		b.pauseUntil(obstacle, now.Add(time.Second))
	default:
		if b.State != BatchPaused || b.strikes == 0 { // items that fail together count once
			b.strikes++
		}
		b.pauseUntil(obstacle, now.Add(backoff(firstPause, maxPause, b.strikes)))
	}
}

type batchRow struct {
	N       int64  `db:"n"`
	Strikes int    `db:"strikes"`
	Record  []byte `db:"record"`
}

func (r batchRow) decode() (*Batch, error) {
	b := &Batch{strikes: r.Strikes}
	return b, json.Unmarshal(r.Record, b)
}

func queryBatch(from db.Reader, where, id string) (*Batch, error) {
	var row batchRow
	err := from.Get(&row, `SELECT n, strikes, record FROM batches WHERE `+where, id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fault.New(fault.NotFound, "not_found", "no batch %q", id)
	} else if err != nil {
		return nil, err
	}
	return row.decode()
}

// Batch returns a batch, given its id or the client's own.
func (m *Manager) Batch(id string) (*Batch, error) {
	return queryBatch(m.env.DB.Read, `visible AND (id = ?1 OR client_id = ?1) ORDER BY id != ?1`, id)
}

// Batches returns a page of batches, newest first, and the cursor of the next.
func (m *Manager) Batches(page blocks.Page) ([]*Batch, *string, error) {
	before, err := page.Position(math.MaxInt64)
	if err != nil {
		return nil, nil, err
	}
	var rows []batchRow
	if err := m.env.DB.Read.Select(&rows, `SELECT n, strikes, record FROM batches WHERE visible AND n < ? ORDER BY n DESC LIMIT ?`,
		before, page.Limit+1); err != nil {
		return nil, nil, err
	}
	rows, next := blocks.Paginate(page, rows, func(r batchRow) int64 { return r.N })
	list := make([]*Batch, len(rows))
	for i, row := range rows {
		if list[i], err = row.decode(); err != nil {
			return nil, nil, err
		}
	}
	return list, next, nil
}

// AwaitBatch returns a batch once it is done or, with orStuck, once it needs a person.
func (m *Manager) AwaitBatch(ctx context.Context, id string, orStuck bool) (*Batch, error) {
	b, err := m.Batch(id)
	if err != nil {
		return nil, err
	}
	changed := make(chan struct{}, 1)
	defer m.notify(b.ID, changed)()
	for {
		if b, err = m.Batch(b.ID); err != nil || b.State == BatchDone || orStuck && b.NeedsPerson() {
			return b, err
		}
		if err := await(ctx, changed); err != nil {
			return nil, err
		}
	}
}

func (m *Manager) notify(id string, changed chan struct{}) (stop func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waiters[id] == nil {
		m.waiters[id] = map[chan struct{}]struct{}{}
	}
	m.waiters[id][changed] = struct{}{}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if delete(m.waiters[id], changed); len(m.waiters[id]) == 0 {
			delete(m.waiters, id)
		}
	}
}

// updateBatch changes a batch, and wakes whoever waits on it.
func (m *Manager) updateBatch(tx *db.Tx, id string, change func(*Batch)) error {
	b, err := queryBatch(tx, `id = ?`, id)
	if err != nil {
		return err
	}
	change(b)
	b.derive()
	tx.OnCommit(func() { m.wakeBatch(id) })
	return tx.Do(`UPDATE batches SET state = ?, strikes = ?, record = ? WHERE id = ?`, b.State, b.strikes, db.JSON(b), id)
}

// moveItem gives an item a status, and keeps its batch's counts in step.
func (m *Manager) moveItem(tx *db.Tx, batchID string, item int, to string, notBefore int64) error {
	var from string
	if err := tx.Get(&from, `SELECT status FROM batch_items WHERE batch_id = ? AND item = ?`, batchID, item); err != nil {
		return err
	}
	if err := setStatus(tx, batchID, item, to, notBefore); err != nil {
		return err
	}
	return m.updateBatch(tx, batchID, func(b *Batch) {
		if b.Counts.move(from, to); to == string(event.StatusOK) {
			b.strikes = 0
		}
	})
}

func setStatus(tx *db.Tx, batchID string, item int, status string, notBefore int64) error {
	return tx.Do(`UPDATE batch_items SET status = ?, not_before = ? WHERE batch_id = ? AND item = ?`, status, notBefore, batchID, item)
}
