package oneshot

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/sched"
)

// dispatcher starts one batch's items. It queues for one item at a time, however many are left.
type dispatcher struct {
	m        *Manager
	id       string
	wake     chan struct{}
	defaults *runspec.Spec
	// queued is the next item, once for each place where it waits: one that
	// may run on any worker starts on the first to have room.
	queued []*candidate
	// stuck is why the last item could not be placed, and until when not to try again.
	stuck      *event.Reason
	stuckUntil time.Time
}

// candidate is an item that starts when its lease is ready.
type candidate struct {
	item    int
	spec    runspec.Spec
	block   *blocks.Block
	isFirst bool // the block is not stored yet
	lease   *sched.Lease
}

func (c *candidate) movable() bool { return c.spec.Worker == anyWorker }

// anyWorker, as a spec's worker, leaves the choice to Config.Place.
const anyWorker = "any"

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
	if len(d.queued) > 0 {
		slot = d.queued[0].lease.Changed() // the alarm covers the others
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
	if b.State != BatchRunning || b.Counts.Queued == 0 || b.Counts.Running >= b.Concurrency {
		d.standDown()
	}
	switch {
	case b.State == BatchDone || b.halted():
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
	started := false
	err = d.m.env.DB.Write(func(tx *db.Tx) (err error) {
		started, err = d.start(tx, d.queued[i])
		return err
	})
	if started && err == nil {
		d.queued = slices.Delete(d.queued, i, i+1) // the item's owner has its lease
	}
	d.standDown()
	signal(d.wake)
	return time.Time{}, err
}

// enqueue finds the next item and queues for its slot. It says when to look again, and why if none could queue.
func (d *dispatcher) enqueue() (alarm time.Time, why *event.Reason, err error) {
	if time.Now().Before(d.stuckUntil) {
		return d.stuckUntil, d.stuck, nil
	}
	row, due, err := d.nextItem()
	if row == nil || len(d.queued) > 0 && d.queued[0].item != row.Item {
		d.standDown()
	}
	if err != nil || row == nil {
		return due, &event.Reason{Code: event.ReasonRetrying, Message: "Its failed items wait to be tried again", Until: &due}, err
	}
	next, err := d.prepare(row)
	if alarm = time.Now().Add(tryAgainAfter); err != nil {
		d.stuck, d.stuckUntil = &event.Reason{Code: event.ReasonQueued, Message: "Its next item cannot be placed: " + err.Error()}, alarm
		return alarm, d.stuck, nil
	}
	if !slices.ContainsFunc(d.queued, func(c *candidate) bool { return c.block.Worker == next.block.Worker }) {
		next.lease = d.m.request(next.block)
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
	if !next.isFirst && !next.movable() {
		next.block, err = blocks.Get(d.m.env.DB.Read, *row.BlockID)
		return next, err
	}
	next.block, err = d.m.place(d.m.ctx, next.spec)
	if fault.Is(err, fault.Invalid) && !next.movable() {
		next.block = unplaced(next.spec)
	} else if err != nil {
		return nil, err
	}
	next.block.ID, next.block.BatchID = *cmp.Or(row.BlockID, new(blocks.NewID())), &d.id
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
func (d *dispatcher) start(tx *db.Tx, next *candidate) (bool, error) {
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
	tx.OnCommit(func() { d.m.own(id, func(ctx context.Context) { d.m.attempt(ctx, id, next.lease) }) })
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
	err := d.m.env.Blocks.Edit(tx, b.ID, func(stored *blocks.Block) {
		wasDone, stored.Private.Finished = stored.Private.Finished, false
		if stored.Worker != b.Worker { // a further attempt need not wait for the worker of the last
			stored.Worker, stored.Cwd, stored.Project, stored.Private.Origin = b.Worker, b.Cwd, b.Project, b.Private.Origin
		}
	})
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
