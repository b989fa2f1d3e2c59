package batches

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/limits"
	"github.com/belay/belay/internal/oneshot"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/sched"
	"github.com/belay/belay/internal/wake"
	"github.com/belay/belay/internal/workers"
)

// dispatcher starts one batch's items. It queues for one item at a time, however many are left.
type dispatcher struct {
	m        *Manager
	id       string
	woken    chan struct{}
	defaults *runspec.Spec
	layout   layout
	// queued is the next item, once for each place where it waits: one that
	// may run on any worker starts on the first to have room.
	queued []*candidate
	// stuck is why the last item could not be placed, and until when not to try again.
	stuck      *event.Reason
	stuckUntil time.Time
}

// candidate is an item that starts when its lease is ready.
type candidate struct {
	oneshot.Item
	lease *sched.Lease
	// stays says that it goes on where its last attempt was.
	stays bool
}

func (c *candidate) movable() bool { return c.Spec.Worker == workers.Any && !c.stays }

// wakeBatch tells a batch's waiters and its dispatcher of a change, starting that if need be. It never blocks.
func (m *Manager) wakeBatch(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for waiter := range m.waiters[id] {
		wake.Up(waiter)
	}
	if woken, ok := m.dispatchers[id]; ok {
		wake.Up(woken)
	} else if m.ctx.Err() == nil {
		d := &dispatcher{m: m, id: id, woken: make(chan struct{}, 1)}
		m.dispatchers[id] = d.woken
		m.running.Go(d.run)
	}
}

func (d *dispatcher) run() {
	defer d.leaveQueue()
	for d.m.ctx.Err() == nil {
		var alarm time.Time
		var more bool
		if !d.m.retry(d.id, func() (err error) {
			more, alarm, err = d.step()
			return err
		}) {
			more = false
		}
		if more {
			d.wait(alarm)
		} else if d.retire() {
			return
		}
	}
}

func (d *dispatcher) wait(alarm time.Time) {
	var due <-chan time.Time
	if !alarm.IsZero() {
		due = wake.After(alarm)
	}
	var slot <-chan struct{}
	if len(d.queued) > 0 {
		slot = d.queued[0].lease.Changed() // the alarm covers the others
	}
	select {
	case <-d.woken:
	case <-slot:
	case <-due:
	case <-d.m.ctx.Done():
	}
}

// retire ends the dispatcher, unless its batch has changed meanwhile.
func (d *dispatcher) retire() bool {
	d.m.mu.Lock()
	defer d.m.mu.Unlock()
	select {
	case <-d.woken:
		return false
	default:
		delete(d.m.dispatchers, d.id)
		return true
	}
}

func (d *dispatcher) leaveQueue() {
	for _, c := range d.queued {
		c.lease.Release()
	}
	d.queued = nil
}

// step does what the batch is ready for. It says whether there will be more
// to do without a person, and when to look again if nothing happens before.
func (d *dispatcher) step() (more bool, alarm time.Time, err error) {
	b, err := d.m.Batch(d.id)
	if err != nil {
		return false, alarm, err
	}
	inLine, err := limits.IsWaiting(d.m.env.DB.Read, d.id)
	if err != nil {
		return false, alarm, err
	}
	if inLine || b.State != BatchRunning || b.Counts.Queued == 0 || b.Counts.Running >= b.Concurrency {
		d.leaveQueue()
	}
	switch {
	case inLine || b.State == BatchDone || b.halted():
		return false, alarm, nil
	case b.State == BatchPaused && time.Now().Before(*b.Reason.Until):
		return true, *b.Reason.Until, nil
	case b.State == BatchPaused:
		return true, alarm, d.update(func(b *Batch) {
			if b.State == BatchPaused && !b.halted() && !time.Now().Before(*b.Reason.Until) {
				b.resume()
			}
		})
	case b.Counts.Queued == 0 || b.Counts.Running >= b.Concurrency:
		return true, alarm, d.show(b, nil)
	}
	alarm, err = d.startNext(b)
	return true, alarm, err
}

func (d *dispatcher) startNext(b *Batch) (alarm time.Time, err error) {
	ready := func(c *candidate) bool { return c.lease.State().Ready }
	var why *event.Reason
	if len(d.queued) == 0 || d.queued[0].movable() && !slices.ContainsFunc(d.queued, ready) {
		if alarm, why, err = d.enqueue(); err != nil {
			return alarm, err
		}
	}
	i := slices.IndexFunc(d.queued, ready)
	if i < 0 {
		if len(d.queued) > 0 {
			why = d.queued[0].lease.State().Reason
		}
		return alarm, d.show(b, why)
	}
	next, started := d.queued[i], false
	err = d.m.env.DB.Write(func(tx *db.Tx) (err error) {
		started, err = d.start(tx, next)
		return err
	})
	if started && err == nil {
		d.queued = slices.Delete(d.queued, i, i+1) // the item's owner has its lease
	}
	d.leaveQueue()
	wake.Up(d.woken)
	return time.Time{}, err
}

// enqueue finds the next item and queues for its slot. It says when to look again, and why if none could queue.
func (d *dispatcher) enqueue() (alarm time.Time, why *event.Reason, err error) {
	if time.Now().Before(d.stuckUntil) {
		return d.stuckUntil, d.stuck, nil
	}
	row, due, err := d.nextItem()
	if row == nil || len(d.queued) > 0 && d.queued[0].Position != row.Item {
		d.leaveQueue()
	}
	if err != nil || row == nil {
		return due, &event.Reason{Code: event.ReasonRetrying, Message: "Its failed items wait to be tried again", Until: &due}, err
	}
	next, err := d.prepare(row)
	alarm = time.Now().Add(wake.RetryAfter)
	if err != nil {
		d.stuck, d.stuckUntil = &event.Reason{Code: event.ReasonQueued, Message: "Its next item cannot be placed: " + err.Error()}, alarm
		return alarm, d.stuck, nil
	}
	if !slices.ContainsFunc(d.queued, func(c *candidate) bool { return c.Draft.Worker == next.Draft.Worker }) {
		next.lease = d.m.runs.RequestSlot(next.Draft.Block)
		d.queued = append(d.queued, next)
	}
	if !next.movable() {
		alarm = time.Time{}
	}
	return alarm, nil, nil
}

// nextItem returns a retry that is due, or else the first item that has no
// reason to wait, or else nil and the time of the earliest retry.
func (d *dispatcher) nextItem() (*itemRow, time.Time, error) {
	first := func(clauses string) (*itemRow, error) {
		row := new(itemRow)
		err := d.m.env.DB.Read.Get(row, `SELECT item, not_before, block_id FROM batch_items `+clauses+` LIMIT 1`, d.id)
		if errors.Is(err, sql.ErrNoRows) {
			return nil, nil
		}
		return row, err
	}
	retry, err := first(`INDEXED BY batch_items_to_retry WHERE batch_id = ? AND not_before > 0 ORDER BY not_before`)
	due := time.Now().Add(wake.RetryAfter).UTC()
	if retry != nil {
		due = time.UnixMilli(retry.NotBefore).UTC()
	}
	if err != nil || !due.After(time.Now()) {
		return retry, due, err
	}
	fresh, err := first(`INDEXED BY batch_items_by_status WHERE batch_id = ? AND status = 'queued' AND not_before = 0 ORDER BY item`)
	return fresh, due, err
}

func (d *dispatcher) prepare(row *itemRow) (next *candidate, err error) {
	next = &candidate{Item: oneshot.Item{Position: row.Item, IsFirst: row.BlockID == nil}}
	if next.Spec, err = d.specAt(row.Item); err != nil {
		return nil, err
	}
	if !next.IsFirst {
		stored, err := blocks.Get(d.m.env.DB.Read, *row.BlockID)
		if err != nil {
			return nil, err
		}
		next.stays = staysPut(next.Spec)
		if next.stays {
			next.Draft = &placement.Draft{Block: stored}
			return next, nil
		}
	}
	next.Draft, err = d.m.runs.Place(d.m.ctx, next.Spec)
	if fault.Is(err, fault.Invalid) && !next.movable() {
		next.Draft = oneshot.Unchecked(next.Spec)
	} else if err != nil {
		return nil, err
	}
	next.Draft.ID, next.Draft.BatchID = *cmp.Or(row.BlockID, &next.Draft.ID), &d.id
	return next, nil
}

// specAt returns the whole spec of the trial at a position.
func (d *dispatcher) specAt(position int) (spec runspec.Spec, err error) {
	from := d.m.env.DB.Read
	if d.defaults == nil {
		if d.layout, err = loadLayout(from, d.id); err != nil {
			return spec, err
		}
		if d.defaults, err = loadDefaults(from, d.id); err != nil {
			return spec, fmt.Errorf("read the batch's defaults: %w", err)
		}
	}
	var data []byte
	if err = from.Get(&data, `SELECT spec FROM item_specs WHERE batch_id = ? AND item = ?`, d.id, d.layout.first(position)); err == nil {
		err = json.Unmarshal(data, &spec)
	}
	if err != nil {
		return spec, fmt.Errorf("read item %d: %w", position, err)
	}
	return d.layout.Arms[d.layout.at(position).arm].Over(spec.Over(*d.defaults)), nil
}

// start begins an item's attempt, unless the item or the batch has changed since it was chosen.
func (d *dispatcher) start(tx *db.Tx, next *candidate) (bool, error) {
	b, err := queryBatch(tx, `visible AND id = ?`, d.id)
	if err != nil || b.State != BatchRunning || b.Counts.Running >= b.Concurrency {
		return false, err
	}
	var row itemRow
	err = tx.Get(&row, `SELECT item, status, block_id FROM batch_items WHERE batch_id = ? AND item = ?`, d.id, next.Position)
	if err != nil || row.Status != itemQueued || (row.BlockID == nil) != next.IsFirst {
		return false, err
	}
	if admitted, err := d.m.admit(tx, d.id, next.Draft.Block); !admitted || err != nil {
		return false, err
	}
	if err := setBlock(tx, d.id, row.Item, &next.Draft.ID); err != nil {
		return false, err
	}
	if err := d.m.moveItems(tx, d.id, []itemRow{row}, itemRunning, 0); err != nil {
		return false, err
	}
	return true, d.m.runs.StartItem(tx, next.Item, next.lease)
}

// show has a running batch say why it starts nothing.
func (d *dispatcher) show(b *Batch, why *event.Reason) error {
	if reflect.DeepEqual(b.Reason, why) {
		return nil
	}
	return d.update(func(b *Batch) {
		if b.State == BatchRunning {
			b.Reason = why
		}
	})
}

func (d *dispatcher) update(change func(*Batch)) error {
	return d.m.env.DB.Write(func(tx *db.Tx) error { return d.m.updateBatch(tx, d.id, change) })
}
