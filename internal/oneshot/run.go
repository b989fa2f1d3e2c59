package oneshot

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/gate"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/sched"
	"github.com/belay/belay/internal/wake"
)

// run is a block together with its row in the runs table.
type run struct {
	*blocks.Block
	options  runspec.Spec
	item     int
	attempts int
	stopped  bool
	damaged  bool // its options cannot be read, and it must not run without them
}

func (r *run) underWay() bool {
	return r.InTurn() || r.Private.Process != "" || r.Private.Assessing != nil
}

func loadRun(from db.Reader, id string) (*run, error) {
	b, err := blocks.Get(from, id)
	if err != nil {
		return nil, err
	}
	r := &run{Block: b}
	options := db.Stored{Source: "runs.options", Key: id}
	err = from.QueryRowx(`SELECT options, coalesce(item, 0), attempts, stopped FROM runs WHERE block_id = ?`, id).
		Scan(&options.Data, &r.item, &r.attempts, &r.stopped)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, blocks.NotFound(id)
	} else if err != nil {
		return nil, fmt.Errorf("read run %s: %w", id, err)
	}
	r.damaged = !options.Decode(from, &r.options)
	return r, nil
}

// FindRun returns the id of a run's block, given that or the client's own id.
func (m *Manager) FindRun(id string) (string, error) {
	var found string
	err := m.env.DB.Read.Get(&found, `SELECT block_id FROM runs WHERE block_id = ?1 OR client_id = ?1 ORDER BY block_id != ?1`, id)
	if errors.Is(err, sql.ErrNoRows) {
		err = fault.New(fault.NotFound, "not_found", "no run %q", id)
	}
	return found, err
}

// RequestSlot queues a run for a slot. All runs outside batches are one owner, so that
// a script which queues a thousand takes turns with the sessions and does not go before them.
func (m *Manager) RequestSlot(b *blocks.Block) *sched.Lease {
	claim := sched.Claim{Owner: "runs", Name: b.Name, Place: b.Worker}
	if b.BatchID != nil {
		claim.Owner, claim.Batch = *b.BatchID, true
	}
	if _, err := m.env.Hosts.Host(b.Worker); err != nil {
		claim.Place = "" // its worker has been removed, and it must get to fail
	}
	return m.slots.Request(claim)
}

// drive takes a run outside a batch through its attempts. lease, unless nil, is for the first.
func (m *Manager) drive(ctx context.Context, id string, lease *sched.Lease) {
	for ctx.Err() == nil {
		r, ok := m.load(id)
		if !ok || r.Private.Finished {
			break
		}
		if !r.underWay() && !m.awaitGate(ctx, r) {
			break
		}
		if lease == nil {
			lease = m.RequestSlot(r.Block)
		}
		if !r.underWay() && !m.awaitSlot(ctx, r, lease) {
			break
		}
		m.attemptIn(ctx, id, lease)
		lease = nil
	}
	if lease != nil {
		lease.Release()
	}
	if ctx.Err() != nil {
		m.retryWrite(id, func(tx *db.Tx) error { return m.abandon(tx, id, whyKilled(ctx)) })
		m.assess(ctx, id)
	}
}

func (m *Manager) load(id string) (r *run, ok bool) {
	ok = m.retry(id, func() (err error) {
		r, err = loadRun(m.env.DB.Read, id)
		return err
	})
	return r, ok
}

// awaitGate waits, with no slot, for as long as the gate says. It returns false
// if the run is to end instead, or now waits for a usage limit, for which it needs no owner.
func (m *Manager) awaitGate(ctx context.Context, r *run) bool {
	var verdict gate.Verdict
	if !m.retry(r.ID, func() (err error) {
		verdict, err = checkGate(m.env.DB.Read, r)
		return err
	}) {
		return false
	}
	if verdict.Limited() {
		return !m.joinLine(r.ID) && ctx.Err() == nil
	}
	if verdict.Decision == gate.Wait && verdict.Reason.Until != nil {
		wake.Wait(ctx, nil, *verdict.Reason.Until)
	}
	return ctx.Err() == nil
}

// awaitSlot waits for a slot, showing why, and begins an attempt.
func (m *Manager) awaitSlot(ctx context.Context, r *run, lease *sched.Lease) bool {
	for shown := r.Private.Waiting; ctx.Err() == nil; {
		slot := lease.State()
		if slot.Ready {
			return m.retryWrite(r.ID, func(tx *db.Tx) error { return m.begin(tx, r.ID) })
		}
		if !reflect.DeepEqual(slot.Reason, shown) {
			shown = slot.Reason
			m.retryWrite(r.ID, func(tx *db.Tx) error { return m.showWaiting(tx, r.ID, slot.Reason) })
		}
		wake.Wait(ctx, lease.Changed(), time.Time{})
	}
	return false
}

func (m *Manager) showWaiting(tx *db.Tx, id string, why *event.Reason) error {
	return m.env.Blocks.Edit(tx, id, func(b *blocks.Block) { b.SetWaiting(why) })
}

// begin opens the turn of a run that has a slot and has done its waiting, unless it is done or the gate refuses it.
func (m *Manager) begin(tx *db.Tx, id string) error {
	r, err := loadRun(tx, id)
	if err != nil || r.Private.Finished {
		return err
	}
	verdict, err := checkGate(tx, r)
	if err != nil {
		return err
	}
	prompt, err := blocks.NextMessage(tx, id)
	switch {
	case err != nil:
		return err
	case verdict.Decision == gate.Refuse:
		return m.endUnstarted(tx, r, verdict.Result)
	case verdict.Limited(): // it was met meanwhile, and the owner asks again
		return m.showWaiting(tx, id, &event.Reason{Code: verdict.Reason.Code, Message: verdict.Reason.Message})
	case r.damaged:
		return m.endUnstarted(tx, r, event.Failed(event.CodeStorage, "The run's stored options were damaged, and have been set aside."))
	case prompt == nil:
		return m.endUnstarted(tx, r, stopped())
	default:
		return m.env.Begin(tx, id, prompt.ID)
	}
}
