package batches

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wake"
)

type batchRow struct {
	N         int64  `db:"n"`
	ID        string `db:"id"`
	LimitsMet int    `db:"strikes"`
	Record    []byte `db:"record"`
}

func (row batchRow) decode(from db.Reader) (*Batch, error) {
	b := &Batch{limitsMet: row.LimitsMet}
	stored := db.Stored{Source: "batches.record", Key: row.ID, Data: row.Record}
	if stored.Decode(from, b) && b.ID == row.ID && (b.State != BatchPaused || b.Reason != nil) {
		return b, nil
	}
	return salvage(from, row.ID)
}

// salvage returns a stand-in for a damaged batch, counted from its items. It is paused, as its limits are lost.
func salvage(from db.Reader, id string) (*Batch, error) {
	var groups []struct {
		Status string
		Items  int
	}
	if err := from.Select(&groups, `SELECT status, count(*) AS items FROM batch_items WHERE batch_id = ? GROUP BY status`, id); err != nil {
		return nil, fmt.Errorf("salvage batch %s: %w", id, err)
	}
	b := &Batch{ID: id, Name: "Damaged " + id, Concurrency: defaultConcurrency}
	for _, group := range groups {
		*b.Counts.of(group.Status) += group.Items
		b.Total += group.Items
	}
	b.pause(reasonDamaged, "The batch's stored record was damaged, and has been set aside with its concurrency and its cap. Set those, and resume it.")
	b.derive()
	return b, nil
}

func queryBatch(from db.Reader, where, id string) (*Batch, error) {
	var row batchRow
	err := from.Get(&row, `SELECT n, id, strikes, record FROM batches WHERE `+where, id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fault.New(fault.NotFound, "not_found", "no batch %q", id)
	} else if err != nil {
		return nil, fmt.Errorf("read batch %s: %w", id, err)
	}
	return row.decode(from)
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
	if err := m.env.DB.Read.Select(&rows, `SELECT n, id, strikes, record FROM batches WHERE visible AND n < ? ORDER BY n DESC LIMIT ?`,
		before, page.Limit+1); err != nil {
		return nil, nil, fmt.Errorf("list batches: %w", err)
	}
	rows, next := blocks.Paginate(page, rows, func(r batchRow) int64 { return r.N })
	list := make([]*Batch, len(rows))
	for i, row := range rows {
		if list[i], err = row.decode(m.env.DB.Read); err != nil {
			return nil, nil, err
		}
	}
	return list, next, nil
}

// AwaitBatch returns a batch once it is done or, with orStuck, once it needs a person. If ctx ends first, it comes as it stands.
func (m *Manager) AwaitBatch(ctx context.Context, id string, orStuck bool) (*Batch, error) {
	b, err := m.Batch(id)
	if err != nil {
		return nil, err
	}
	changed := make(chan struct{}, 1)
	stop := m.watch(b.ID, changed)
	defer stop()
	for {
		if b, err = m.Batch(b.ID); err != nil || b.State == BatchDone || orStuck && b.NeedsPerson() {
			return b, err
		}
		if err := wake.Await(ctx, changed); err != nil {
			return b, err
		}
	}
}

// watch wakes a channel at each change to a batch, until stop is called.
func (m *Manager) watch(id string, changed chan struct{}) (stop func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waiters[id] == nil {
		m.waiters[id] = map[chan struct{}]struct{}{}
	}
	m.waiters[id][changed] = struct{}{}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.waiters[id], changed)
		if len(m.waiters[id]) == 0 {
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
	was := *b
	change(b)
	b.derive()
	if b.State == BatchDone {
		tx.OnCommit(func() { m.resumed.Delete(id) })
	}
	tx.OnCommit(func() { m.wakeBatch(id) })
	if err := tx.Do(`UPDATE batches SET state = ?, strikes = ?, record = ? WHERE id = ?`, b.State, b.limitsMet, db.JSON(b), id); err != nil {
		return fmt.Errorf("store batch %s: %w", id, err)
	}
	return m.env.Blocks.Facts().Publish(tx, b.factsSince(&was)...)
}

// moveItem gives an item a status, and keeps its batch's counts in step.
func (m *Manager) moveItem(tx *db.Tx, batchID string, item int, to string, notBefore int64) error {
	var row itemRow
	if err := tx.Get(&row, `SELECT item, status FROM batch_items WHERE batch_id = ? AND item = ?`, batchID, item); err != nil {
		return fmt.Errorf("read item %d of batch %s: %w", item, batchID, err)
	}
	return m.moveItems(tx, batchID, []itemRow{row}, to, notBefore)
}

// moveItems changes the counts first, since those of a damaged batch are taken from its items.
func (m *Manager) moveItems(tx *db.Tx, batchID string, rows []itemRow, to string, notBefore int64) error {
	if len(rows) == 0 {
		return nil
	}
	if err := m.updateBatch(tx, batchID, func(b *Batch) {
		for _, row := range rows {
			b.Counts.move(row.Status, to)
		}
		if to == string(event.StatusOK) {
			b.limitsMet = 0
		}
	}); err != nil {
		return err
	}
	for _, row := range rows {
		if err := tx.Do(`UPDATE batch_items SET status = ?, not_before = ? WHERE batch_id = ? AND item = ?`, to, notBefore, batchID, row.Item); err != nil {
			return fmt.Errorf("move item %d of batch %s: %w", row.Item, batchID, err)
		}
	}
	return nil
}

func setBlock(tx *db.Tx, batchID string, item int, blockID *string) error {
	return tx.Do(`UPDATE batch_items SET block_id = ? WHERE batch_id = ? AND item = ?`, blockID, batchID, item)
}
