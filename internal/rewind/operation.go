package rewind

import (
	"context"
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/turnfiles"
	"github.com/belay/belay/internal/wake"
)

// operation is a rewind or an undo that has been planned.
type operation struct {
	block *blocks.Block // as it was then
	store turnfiles.Store
	plan  snapshot.Plan

	endsProcess bool
	// prepare, unless nil, makes the mirror of the session sessionID.
	prepare   func(context.Context) error
	sessionID string
	commit    func(*db.Tx) error
}

// note is what to take back of an operation that does not reach its end.
type note struct {
	BlockID   string      `db:"block_id"`
	Store     string      `db:"store"`
	Change    snapshot.ID `db:"change"`
	SessionID string      `db:"session_id"`
}

// carryOut does all of an operation or none of it. It carries on if the client hangs up.
func (r *Rewinder) carryOut(op *operation) error {
	if !r.enter() {
		return fault.ShuttingDown()
	}
	defer r.running.Done()
	n := note{BlockID: op.block.ID, Store: op.store.Name, SessionID: op.sessionID}
	if err := r.Env.DB.Write(func(tx *db.Tx) error { return r.begin(tx, op, n) }); err != nil {
		return err
	}
	ctx, cancel := r.Workers.UntilSilent(r.ctx, op.block.Worker)
	defer cancel()
	err := r.steps(ctx, op, &n)
	if err == nil {
		return nil
	}
	if r.takeBack(ctx, n) != nil {
		r.takeBackLater(n)
	}
	if r.ctx.Err() != nil {
		return fault.ShuttingDown()
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (r *Rewinder) enter() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return false
	}
	r.running.Add(1)
	return true
}

func (r *Rewinder) begin(tx *db.Tx, op *operation, n note) error {
	if _, err := r.Env.Blocks.Update(tx, n.BlockID, func(b *blocks.Block) error {
		err := checkIdle(b)
		b.BeginRewind()
		return err
	}); err != nil {
		return err
	}
	if err := checkUnchanged(tx, op.block); err != nil {
		return err
	}
	return n.store(tx)
}

func (n note) store(tx *db.Tx) error {
	return db.While("note the rewind", tx.Do(`INSERT OR REPLACE INTO rewinds_under_way (block_id, store, change, session_id) VALUES (?, ?, ?, ?)`,
		n.BlockID, n.Store, n.Change, n.SessionID))
}

// checkUnchanged refuses a plan that a turn has overtaken.
func checkUnchanged(r db.Reader, planned *blocks.Block) error {
	begun, err := turn.BegunAfter(r, planned.ID, planned.LastSeq)
	if begun {
		return fault.New(fault.Conflict, "block_busy", "it cannot be rewound now: another turn has just begun")
	}
	return err
}

func (r *Rewinder) steps(ctx context.Context, op *operation, n *note) error {
	if op.endsProcess {
		if err := r.Sessions.EndIdleProcess(ctx, n.BlockID); err != nil {
			return err
		}
	}
	if op.prepare != nil {
		if err := op.prepare(ctx); err != nil {
			return err
		}
	}
	if op.plan.Change != "" {
		n.Change = op.plan.Change
		if err := r.Env.DB.Write(n.store); err != nil {
			return err
		}
		if err := op.store.Apply(ctx, n.Change); snapshot.IsConflict(err) {
			n.Change = "" // it has touched nothing, and a file that is as it would have left it is someone else's doing
			return err
		} else if err != nil {
			return fmt.Errorf("restore the files: %w", err)
		}
	}
	return r.Env.DB.Write(func(tx *db.Tx) error {
		if err := checkUnchanged(tx, op.block); err != nil {
			return err
		}
		if err := op.commit(tx); err != nil {
			return err
		}
		if n.Change != "" {
			if err := r.Env.Blocks.Facts().Publish(tx, fact.FilesRewound{Block: op.block.Ref()}); err != nil {
				return err
			}
		}
		return r.end(tx, n.BlockID)
	})
}

// end opens the session's gate again.
func (r *Rewinder) end(tx *db.Tx, id string) error {
	if err := tx.Do(`DELETE FROM rewinds_under_way WHERE block_id = ?`, id); err != nil {
		return fmt.Errorf("end the rewind: %w", err)
	}
	return fault.OKIfDeleted(r.Env.Blocks.Edit(tx, id, (*blocks.Block).EndRewind))
}

// takeBack leaves a session as it was before an operation began. It is safe to repeat.
func (r *Rewinder) takeBack(ctx context.Context, n note) error {
	if err := r.rollBackFiles(ctx, n); err != nil {
		return fmt.Errorf("take back the files of a rewind that did not finish: %w", err)
	}
	return r.Env.DB.Write(func(tx *db.Tx) error {
		if err := history.DiscardSession(tx, n.BlockID, n.SessionID); err != nil {
			return err
		}
		return r.end(tx, n.BlockID)
	})
}

func (r *Rewinder) rollBackFiles(ctx context.Context, n note) error {
	if n.Change == "" {
		return nil
	}
	b, err := blocks.Get(r.Env.DB.Read, n.BlockID)
	if err != nil {
		return fault.OKIfDeleted(err)
	}
	if _, err := r.Env.Hosts.Host(b.Worker); err != nil {
		return nil //nolint:nilerr // on a worker that was removed, nothing is touched
	}
	store, err := r.Snapshots.Store(ctx, n.Store)
	if err != nil {
		return fault.OKIfDeleted(err)
	}
	store.Cwd = b.Cwd
	return store.RollBack(ctx, n.Change)
}

// takeBackLater tries until it works. Meanwhile the session starts no turn.
func (r *Rewinder) takeBackLater(n note) {
	if !r.enter() {
		return // the next server will
	}
	go func() {
		defer r.running.Done()
		wake.Retry(r.ctx, r.Env.Log, n.BlockID, func() error { return r.takeBack(r.ctx, n) })
	}()
}

// Recover takes back the operations that the last server did not finish. It does not wait for a worker.
func (r *Rewinder) Recover() error {
	var notes []note
	if err := r.Env.DB.Read.Select(&notes, `SELECT block_id, store, change, session_id FROM rewinds_under_way`); err != nil {
		return fmt.Errorf("find the rewinds that did not finish: %w", err)
	}
	for _, n := range notes {
		b, err := blocks.Get(r.Env.DB.Read, n.BlockID)
		if onWorker := err == nil && b.Worker != "" && n.Change != ""; onWorker || r.takeBack(r.ctx, n) != nil {
			r.takeBackLater(n)
		}
	}
	return nil
}

// Close cuts short the operations under way. The next server takes them back.
func (r *Rewinder) Close() error {
	r.mu.Lock()
	r.stop()
	r.mu.Unlock()
	r.running.Wait()
	return nil
}
