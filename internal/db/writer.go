package db

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/rs/zerolog"

	"github.com/belay/belay/internal/fault"
)

// maxGroup bounds how long the first writer in a group waits for the last.
const maxGroup = 128

// Tx is one caller's share of a transaction.
type Tx struct {
	*sqlx.Tx
	log      *zerolog.Logger
	onCommit []func()
	lost     error // why SQLite gave up the whole transaction, as it does on a full disk
}

// Attempt runs fn, and if it fails undoes what it did and nothing else.
func (tx *Tx) Attempt(fn func() error) error { return tx.withSavepoint("attempt", fn) }

// withSavepoint is Attempt, under a name. A write's own differs from its attempts', since a panic leaves theirs open.
func (tx *Tx) withSavepoint(name string, fn func() error) error {
	if _, err := tx.Exec("SAVEPOINT " + name); err != nil {
		return err
	}
	hooks := len(tx.onCommit)
	failure := fn()
	if failure != nil {
		tx.onCommit = tx.onCommit[:hooks]
		if _, err := tx.Exec("ROLLBACK TO " + name); err != nil {
			// Later statements would commit one by one, so refuse them all.
			tx.lost = cmp.Or(tx.lost, failure)
			_ = tx.Rollback()
			return failure
		}
	}
	if _, err := tx.Exec("RELEASE " + name); err != nil {
		return err
	}
	return failure
}

// OnCommit runs fn once the transaction is on disk, before its caller is told.
// fn runs on the writer's goroutine, so it must not block.
func (tx *Tx) OnCommit(fn func()) { tx.onCommit = append(tx.onCommit, fn) }

// Do runs a statement whose result is of no interest.
func (tx *Tx) Do(query string, args ...any) error {
	_, err := tx.Exec(query, args...)
	return err
}

// Count runs a statement and returns how many rows it changed.
func (tx *Tx) Count(query string, args ...any) (int64, error) {
	result, err := tx.Exec(query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

type job struct {
	write func(*Tx) error
	done  func(error)
	tx    Tx
	err   error
}

// Write runs fn atomically, and returns once its changes are fsynced. fn runs
// on the writer's goroutine: it must be brief, and must not call Write.
func (d *DB) Write(fn func(*Tx) error) error {
	done := make(chan error, 1)
	d.Submit(fn, func(err error) { done <- err })
	return <-done
}

// Submit is Write without the wait. Writes run in the order submitted. done
// gets the outcome before any later group starts, and must not block.
func (d *DB) Submit(fn func(*Tx) error, done func(error)) {
	d.mu.Lock()
	closed := d.closed
	if !closed {
		d.queue = append(d.queue, job{write: fn, done: done})
		d.arrived.Signal()
	}
	d.mu.Unlock()
	if closed {
		done(fault.ShuttingDown())
	}
}

// run commits, with no timer, whatever arrived while the last commit ran.
func (d *DB) run() {
	defer close(d.stopped)
	for group := d.nextGroup(); len(group) > 0; group = d.nextGroup() {
		began := time.Now()
		groupErr := d.commit(group)
		d.count(time.Since(began), groupErr)
		for i := range group {
			j := &group[i]
			if j.err == nil {
				j.err = groupErr
			}
			if j.err == nil {
				for _, fn := range j.tx.onCommit {
					fn()
				}
			}
			if IsDamage(j.err) {
				d.damage = j.err
			}
			j.done(Explain(j.err))
			*j = job{}
		}
	}
}

func (d *DB) count(took time.Duration, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stats.Commits++
	d.stats.Busy += took
	if diagnose(err) > badStatement {
		d.stats.Failed++
	}
}

func (d *DB) nextGroup() []job {
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(d.queue) == 0 && !d.closed {
		d.arrived.Wait()
	}
	n := min(len(d.queue), maxGroup)
	group := d.queue[:n:n]
	d.queue = d.queue[n:]
	return group
}

// commit records each job's own failure in the job, and returns one that fails them all.
func (d *DB) commit(group []job) error {
	if d.damage != nil {
		return d.damage
	}
	tx, err := d.writer.Beginx()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after Commit

	for i := range group {
		j := &group[i]
		j.tx.Tx, j.tx.log = tx, d.log
		if len(group) == 1 {
			j.err = j.run()
		} else {
			j.err = j.tx.withSavepoint("write", j.run)
		}
		if j.tx.lost != nil {
			j.err = j.tx.lost
		}
		if j.err != nil && (len(group) == 1 || j.tx.lost != nil) {
			return j.err
		}
	}
	return tx.Commit()
}

func (j *job) run() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in a write: %v\n%s", cause, debug.Stack())
		}
	}()
	return j.write(&j.tx)
}
