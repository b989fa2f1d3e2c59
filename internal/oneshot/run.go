package oneshot

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"reflect"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/sched"
	"github.com/belay/belay/internal/turn"
)

// NewRun asks for a run.
type NewRun struct {
	ID string `json:"id,omitempty" doc:"The client's own, which makes a retry safe. The run can be fetched by it too."`
	runspec.Spec
}

// run is a block together with its row in the runs table.
type run struct {
	*blocks.Block
	options   runspec.Spec
	item      int
	attempts  int
	notBefore time.Time
	stopped   bool
}

func (r *run) underWay() bool { return r.Private.Turn != nil || r.Private.Process != "" }

func loadRun(from db.Reader, id string) (*run, error) {
	b, err := blocks.Get(from, id)
	if err != nil {
		return nil, err
	}
	r := &run{Block: b}
	var options []byte
	var notBefore int64
	err = from.QueryRowx(`SELECT options, coalesce(item, 0), attempts, not_before, stopped FROM runs WHERE block_id = ?`, id).
		Scan(&options, &r.item, &r.attempts, &notBefore, &r.stopped)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, blocks.NotFound(id)
	} else if err != nil {
		return nil, err
	}
	r.notBefore = time.UnixMilli(notBefore)
	return r, json.Unmarshal(options, &r.options)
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

// CreateRun stores a run, which starts as soon as there is a slot, and returns its block's id.
func (m *Manager) CreateRun(ctx context.Context, request NewRun) (id string, err error) {
	if err := cmp.Or(runspec.CheckLabel("id", request.ID), request.Check()); err != nil {
		return "", err
	}
	receipt := receipt{clientID: request.ID, digest: blocks.Digest(request.Spec)}
	if id, err = receipt.earlierRun(m.env.DB.Read); id != "" || err != nil {
		return id, err
	}
	b, err := m.place(ctx, request.Spec)
	if err != nil {
		return "", err
	}
	b.ID = blocks.NewID()
	lease := m.request(b)
	slot := lease.State()
	err = m.env.DB.Write(func(tx *db.Tx) (err error) {
		if id, err = receipt.earlierRun(tx); id != "" || err != nil {
			return err
		}
		id, b.Reason = b.ID, slot.Reason
		tx.OnCommit(func() { m.own(b.ID, func(ctx context.Context) { m.drive(ctx, b.ID, lease) }) })
		if err := m.createBlock(tx, b, request.Spec, nil, receipt); err != nil || !slot.Ready {
			return err
		}
		return m.begin(tx, b.ID)
	})
	if err != nil || id != b.ID {
		lease.Release()
	}
	return id, err
}

// receipt makes a request safe to repeat.
type receipt struct{ clientID, digest string }

func (r receipt) earlierRun(from db.Reader) (string, error) {
	return r.earlier(from, "run", `SELECT block_id, digest FROM runs WHERE client_id = ?`)
}

// earlier returns the id of what the same request made before, if anything.
func (r receipt) earlier(from db.Reader, what, query string) (id string, err error) {
	var digest string
	switch err := from.QueryRowx(query, r.clientID).Scan(&id, &digest); {
	case errors.Is(err, sql.ErrNoRows):
		return "", nil
	case err == nil && digest != r.digest:
		return "", fault.New(fault.Conflict, "id_conflict", "id: a different %s was already made as %q", what, r.clientID)
	default:
		return id, err
	}
}

func (m *Manager) createBlock(tx *db.Tx, b *blocks.Block, spec runspec.Spec, item *int, receipt receipt) error {
	if err := m.env.Blocks.Create(tx, b); err != nil {
		return err
	}
	if err := tx.Do(`INSERT INTO runs (block_id, client_id, digest, item, attempts, not_before, stopped, options)
		VALUES (?, nullif(?, ''), ?, ?, 0, 0, false, ?)`, b.ID, receipt.clientID, receipt.digest, item, optionsOf(spec)); err != nil {
		return err
	}
	return m.post(tx, b, spec.Prompt)
}

// optionsOf encodes the part of a spec that neither the block nor its message holds.
func optionsOf(spec runspec.Spec) driver.Valuer {
	spec.Prompt, spec.SystemPrompt = "", ""
	return db.JSON(spec)
}

// post queues the prompt for an attempt. A batch's comes from a file and not
// from a person, which keeps the CLI from taking any of it for a command.
func (m *Manager) post(tx *db.Tx, b *blocks.Block, prompt string) error {
	message := blocks.Message{Text: prompt}
	if b.BatchID != nil {
		message.From = "batch"
	}
	_, err := m.env.Blocks.Post(tx, b.ID, message)
	return err
}

// request queues a run for a slot. All runs outside batches are one owner, so that
// a script which queues a thousand takes turns with the sessions and does not go before them.
func (m *Manager) request(b *blocks.Block) *sched.Lease {
	claim := sched.Claim{Owner: "runs", Name: b.Name, Place: b.Worker}
	if b.BatchID != nil {
		claim.Owner, claim.Batch = *b.BatchID, true
	}
	if _, err := m.env.Hosts.Host(b.Worker); err != nil {
		claim.Place = "" // its worker has been removed, and it must get to fail
	}
	return m.slots.Request(claim)
}

// drive takes a run outside a batch through its attempts. lease may be nil.
func (m *Manager) drive(ctx context.Context, id string, lease *sched.Lease) {
	for {
		r, ok := m.load(id)
		if ok = ok && !r.Private.Finished && sleepUntil(ctx, r.notBefore); ok && lease == nil {
			lease = m.request(r.Block)
		}
		if ok = ok && (r.underWay() || m.admit(ctx, r, lease)); !ok {
			break
		}
		m.attempt(ctx, id, lease)
		lease = nil
	}
	if lease != nil {
		lease.Release()
	}
	if ctx.Err() != nil {
		m.insistOnWrite(id, func(tx *db.Tx) error { return m.abandon(tx, id, cutResult(ctx)) })
	}
}

func (m *Manager) load(id string) (r *run, ok bool) {
	ok = m.insist(id, func() (err error) {
		r, err = loadRun(m.env.DB.Read, id)
		return err
	})
	return r, ok
}

// admit waits for a slot, showing why, and begins an attempt.
func (m *Manager) admit(ctx context.Context, r *run, lease *sched.Lease) bool {
	for shown := r.Reason; ctx.Err() == nil; {
		slot := lease.State()
		if slot.Ready {
			return m.insistOnWrite(r.ID, func(tx *db.Tx) error { return m.begin(tx, r.ID) })
		}
		if !reflect.DeepEqual(slot.Reason, shown) {
			shown = slot.Reason
			m.insistOnWrite(r.ID, func(tx *db.Tx) error {
				return m.env.Blocks.Edit(tx, r.ID, func(b *blocks.Block) { b.Reason = slot.Reason })
			})
		}
		_ = await(ctx, lease.Changed()) // the loop looks at ctx
	}
	return false
}

// begin opens the turn of a run that has a slot, unless it is done or may spend no more.
func (m *Manager) begin(tx *db.Tx, id string) error {
	r, err := loadRun(tx, id)
	if err != nil || r.Private.Finished {
		return err
	}
	if reached(r.MaxCostUSD, r.Usage.Own) {
		return m.endUnstarted(tx, r, overBudget(r.Block))
	}
	prompt, err := blocks.NextMessage(tx, id)
	if err != nil {
		return err
	} else if prompt == nil {
		return m.endUnstarted(tx, r, stopped())
	}
	if err := m.env.Blocks.Edit(tx, id, func(b *blocks.Block) { b.Reason = nil }); err != nil {
		return err
	}
	return m.env.Begin(tx, id, prompt.ID)
}

// Stop ends a run as cancelled, with no further attempt, and returns once its
// process tree is gone. It kills even if nothing can be stored.
func (m *Manager) Stop(ctx context.Context, id string) error {
	err := m.env.DB.Write(func(tx *db.Tx) error { return m.markStopped(tx, id) })
	gone := m.kill(id, stopped())
	if err != nil {
		return err
	}
	return await(ctx, gone)
}

// markStopped ends a run that is queued. One that is under way is left to its owner.
func (m *Manager) markStopped(tx *db.Tx, id string) error {
	r, err := loadRun(tx, id)
	if err != nil || r.Private.Finished {
		return err
	}
	if r.underWay() {
		return tx.Do(`UPDATE runs SET stopped = true WHERE block_id = ?`, id)
	}
	return m.endUnstarted(tx, r, stopped())
}

// abandon settles a run whose owner was cancelled while it had no process.
// At a shutdown, a queued run stays queued, and one that was detached goes on.
func (m *Manager) abandon(tx *db.Tx, id string, result event.Result) error {
	r, err := loadRun(tx, id)
	switch {
	case err != nil || r.Private.Finished || r.Private.Process != "":
		return err
	case r.underWay():
		return m.settle(tx, id, turn.EndWith(result))
	case result.Status == event.StatusInterrupted:
		return nil
	default:
		return m.endUnstarted(tx, r, result)
	}
}
