package oneshot

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"reflect"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/sched"
)

// anyWorker, as a spec's worker, leaves the choice to Config.Place.
const anyWorker = "any"

// dispatcher starts one batch's items. It holds one item and one place in the
// scheduler's queue at a time, however many are left.
type dispatcher struct {
	m        *Manager
	id       string
	wake     chan struct{}
	defaults *runspec.Spec
	next     *candidate
	lease    *sched.Lease
	claim    sched.Claim
}

// candidate is the item that starts when there is a slot.
type candidate struct {
	item    int
	spec    runspec.Spec
	block   *blocks.Block
	isFirst bool // the block is not stored yet
}

// wakeBatch tells a batch's waiters and its dispatcher of a change, starting that if need be. It never blocks.
func (m *Manager) wakeBatch(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for waiter := range m.waiters[id] {
		signal(waiter)
	}
	if wake, ok := m.dispatchers[id]; ok {
		signal(wake)
	} else if m.ctx.Err() == nil {
		d := &dispatcher{m: m, id: id, wake: make(chan struct{}, 1)}
		m.dispatchers[id] = d.wake
		m.running.Go(d.run)
	}
}

func (d *dispatcher) run() {
	defer d.standDown()
	for d.m.ctx.Err() == nil {
		var alarm time.Time
		var more bool
		if !d.m.insist(d.id, func() (err error) {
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
		due = time.After(time.Until(alarm))
	}
	var slot <-chan struct{}
	if d.lease != nil {
		slot = d.lease.Changed()
	}
	select {
	case <-d.wake:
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
	case <-d.wake:
		return false
	default:
		delete(d.m.dispatchers, d.id)
		return true
	}
}

func (d *dispatcher) standDown() {
	if d.lease != nil {
		d.lease.Release()
	}
	d.next, d.lease = nil, nil
}

// step does what the batch is ready for. It says whether there will be more
// to do without a person, and when to look again if nothing happens before.
func (d *dispatcher) step() (more bool, alarm time.Time, err error) {
	b, err := d.m.Batch(d.id)
	if err != nil {
		return false, alarm, err
	}
	if b.State != BatchRunning || b.Counts.Queued == 0 || b.Counts.Running >= b.Concurrency {
		d.standDown()
	}
	switch {
	case b.State == BatchDone || b.NeedsPerson():
		return false, alarm, nil
	case b.State == BatchPaused && time.Now().Before(*b.Reason.Until):
		return true, *b.Reason.Until, nil
	case b.State == BatchPaused:
		return true, alarm, d.update(func(b *Batch) {
			if b.State == BatchPaused && !b.NeedsPerson() && !time.Now().Before(*b.Reason.Until) {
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
	var why *event.Reason
	if d.next == nil || d.next.isFirst && d.next.spec.Worker == anyWorker && !d.lease.State().Ready {
		if alarm, why, err = d.choose(); err != nil {
			return alarm, err
		}
	}
	if d.next == nil {
		return alarm, d.show(b, why)
	}
	slot := d.lease.State()
	if !slot.Ready {
		if d.next.spec.Worker == anyWorker { // another worker may have room first
			alarm = time.Now().Add(tryAgainAfter)
		}
		return alarm, d.show(b, slot.Reason)
	}
	started := false
	err = d.m.env.DB.Write(func(tx *db.Tx) (err error) {
		started, err = d.start(tx, d.next, d.lease)
		return err
	})
	if started && err == nil {
		d.lease = nil // the item's owner has it
	}
	d.standDown()
	signal(d.wake)
	return alarm, err
}

// choose finds the next item and queues for its slot. If none can start, it says until when, and why.
func (d *dispatcher) choose() (alarm time.Time, why *event.Reason, err error) {
	row, alarm, err := d.nextItem()
	if err != nil || row == nil {
		d.standDown()
		return alarm, &event.Reason{Code: event.ReasonRetrying, Message: "Its failed items wait to be tried again", Until: &alarm}, err
	}
	next, err := d.prepare(row)
	if err != nil {
		d.standDown()
		return time.Now().Add(tryAgainAfter), &event.Reason{Code: event.ReasonQueued, Message: "Its next item cannot be placed: " + err.Error()}, nil
	}
	wanted := claim(next.block)
	if _, err := d.m.env.Hosts.Host(wanted.Place); err != nil {
		wanted.Place = "" // the worker has been removed, and the item must get to fail
	}
	if d.lease == nil || wanted.Place != d.claim.Place {
		d.standDown()
		d.lease, d.claim = d.m.slots.Request(wanted), wanted
	}
	d.next = next
	return time.Time{}, nil, nil
}

// nextItem returns a retry that is due, or else the first item that has no
// reason to wait, or else nil and the time of the earliest retry.
func (d *dispatcher) nextItem() (*itemRow, time.Time, error) {
	first := func(clauses string) (*itemRow, error) {
		row := new(itemRow)
		err := d.m.env.DB.Read.Get(row, `SELECT item, not_before, block_id, spec FROM batch_items `+clauses+` LIMIT 1`, d.id)
		if errors.Is(err, sql.ErrNoRows) {
			return nil, nil
		}
		return row, err
	}
	retry, err := first(`INDEXED BY batch_items_to_retry WHERE batch_id = ? AND not_before > 0 ORDER BY not_before`)
	due := time.Now().Add(tryAgainAfter).UTC()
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
	if d.defaults == nil {
		if d.defaults, err = loadDefaults(d.m.env.DB.Read, d.id); err != nil {
			return nil, err
		}
	}
	next = &candidate{item: row.Item, isFirst: row.BlockID == nil}
	if err := json.Unmarshal(row.Spec, &next.spec); err != nil {
		return nil, err
	}
	next.spec = next.spec.Over(*d.defaults)
	if !next.isFirst {
		next.block, err = blocks.Get(d.m.env.DB.Read, *row.BlockID)
		return next, err
	}
	next.block, err = d.m.place(d.m.ctx, next.spec)
	if fault.Is(err, fault.Invalid) && next.spec.Worker != anyWorker {
		next.block = unplaced(next.spec)
	} else if err != nil {
		return nil, err
	}
	next.block.BatchID = &d.id
	return next, nil
}

// unplaced is the block of an item that was valid once. Its start then fails, with the proper code.
func unplaced(spec runspec.Spec) *blocks.Block {
	return &blocks.Block{Record: blocks.Record{
		Kind: blocks.Run, Name: spec.Name, Agent: spec.Agent, Worker: spec.Worker, Cwd: spec.Cwd, Project: spec.Cwd, MaxCostUSD: spec.MaxCostUSD,
		Settings: agent.Settings{Model: spec.Model, SystemPrompt: spec.SystemPrompt, PermissionMode: cmp.Or(spec.PermissionMode, agent.ModeDefault)},
	}}
}

// start begins an item's attempt, unless the item or the batch has changed since it was chosen.
func (d *dispatcher) start(tx *db.Tx, next *candidate, lease *sched.Lease) (bool, error) {
	b, err := queryBatch(tx, `visible AND id = ?`, d.id)
	if err != nil || b.State != BatchRunning || b.Counts.Running >= b.Concurrency {
		return false, err
	}
	var row itemRow
	err = tx.Get(&row, `SELECT status, block_id FROM batch_items WHERE batch_id = ? AND item = ?`, d.id, next.item)
	if err != nil || row.Status != itemQueued || (row.BlockID == nil) != next.isFirst {
		return false, err
	}
	if err := d.queueBlock(tx, next); err != nil {
		return false, err
	}
	if err := d.m.moveItem(tx, d.id, next.item, itemRunning, 0); err != nil {
		return false, err
	}
	id := next.block.ID
	tx.OnCommit(func() { d.m.own(id, func(ctx context.Context) { d.m.attempt(ctx, id, lease) }) })
	return true, d.m.begin(tx, id)
}

// queueBlock sees that the item has a block with its prompt queued.
func (d *dispatcher) queueBlock(tx *db.Tx, next *candidate) error {
	b := next.block
	if next.isFirst {
		if err := d.m.createBlock(tx, b, next.spec, &next.item, receipt{}); err != nil {
			return err
		}
		return tx.Do(`UPDATE batch_items SET block_id = ? WHERE batch_id = ? AND item = ?`, b.ID, d.id, next.item)
	}
	wasDone := false
	err := d.m.env.Blocks.Edit(tx, b.ID, func(b *blocks.Block) { wasDone, b.Private.Finished = b.Private.Finished, false })
	if err != nil || !wasDone {
		return err
	}
	if err := tx.Do(`UPDATE runs SET attempts = 0, stopped = false, options = ? WHERE block_id = ?`, optionsOf(next.spec), b.ID); err != nil {
		return err
	}
	return d.m.post(tx, b, next.spec.Prompt)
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
