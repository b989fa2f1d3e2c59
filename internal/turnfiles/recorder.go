// Package turnfiles keeps what each turn of a session did to the files, as a snapshot at each of its ends.
//
// A session's owner calls BeforePrompt and BeforeResult. Neither fails, and each waits only so long:
// a turn whose snapshots could not be taken says why. Facts cover the turns that begin or end some other way.
// Runs have no snapshots. The snapshots themselves are in a store on the workspace's host: see internal/snapshot.
package turnfiles

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/wake"
)

// backgroundTimeout bounds a snapshot that no turn waits for.
const backgroundTimeout = time.Minute

// Config is what a Recorder works with.
type Config struct {
	DB     *db.DB
	Blocks *blocks.Store
	Hosts  proc.Hosts
	Placer *placement.Placer
	Log    zerolog.Logger
	// Wait is how long a prompt, or a result, waits for its snapshot.
	Wait time.Duration
	// Limit is the most bytes that one workspace's store may take.
	Limit int64
}

// Recorder takes the snapshots of all sessions.
type Recorder struct {
	config  Config
	working wake.Locks[string] // by block
	probing wake.Locks[string] // by store
	tidying wake.Locks[string] // by store
	slow    sync.Map           // the names of the stores that no prompt waits for

	mu      sync.Mutex
	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns a recorder.
func New(config Config) *Recorder {
	ctx, stop := context.WithCancel(context.Background())
	return &Recorder{config: config, ctx: ctx, stop: stop}
}

// Recover gives up the turns that ended under the last server without their second snapshot:
// by now it would show what others have done since. It runs before the sessions are recovered.
func (r *Recorder) Recover() error {
	return r.config.DB.Write(func(tx *db.Tx) error {
		return db.While("give up the snapshots that were missed", tx.Do(`UPDATE turn_files SET state = 'missing', code = ?, message = ?
			WHERE state = 'open' AND (start = '' OR (SELECT last_seq FROM turns WHERE id = turn) IS NOT NULL)`,
			snapshot.CodeFailed, "The server stopped before it had taken the snapshot."))
	})
}

// Close cuts short the snapshots that are being taken.
func (r *Recorder) Close() error {
	r.mu.Lock()
	r.stop()
	r.mu.Unlock()
	r.running.Wait()
	return nil
}

// inBackground runs work, unless the recorder is closed, and returns a channel that is closed after it.
func (r *Recorder) inBackground(work func(context.Context)) <-chan struct{} {
	done := make(chan struct{})
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		close(done)
		return done
	}
	r.running.Go(func() {
		defer close(done)
		work(r.ctx)
	})
	return done
}

// BeforePrompt takes the snapshot that a block's next turn begins from. The function that it returns,
// unless nil, stores that for the turn: call it in the transaction that stores the prompt.
func (r *Recorder) BeforePrompt(ctx context.Context, b *blocks.Block) func(*db.Tx) error {
	if b.InTurn() { // it goes on in another process, perhaps from a snapshot that it has
		if known, err := hasRow(r.config.DB.Read, b.Private.Turn.ID); known || err != nil {
			return nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, r.config.Wait)
	defer cancel()
	var begun row
	if err := r.Settle(ctx, b.ID); err != nil {
		begun.fail(r.explain(err))
	} else {
		r.takeFirst(ctx, b.ID, &begun)
	}
	return func(tx *db.Tx) error {
		b, err := blocks.Get(tx, b.ID)
		if err != nil || !b.InTurn() {
			return err
		}
		begun.Turn, begun.BlockID = b.Private.Turn.ID, b.ID
		return begun.insert(tx)
	}
}

func (r *Recorder) takeFirst(ctx context.Context, blockID string, into *row) {
	into.State, into.BeganAt = open, time.Now().UnixMilli()
	store, err := r.storeFor(ctx, blockID)
	if err != nil {
		into.fail(r.explain(err))
		return
	}
	into.Store = store.Name
	if _, slow := r.slow.Load(store.Name); slow {
		err = context.DeadlineExceeded // without waiting to find that out again
	} else {
		into.Start, err = r.take(ctx, store)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		r.slow.Store(store.Name, true)
		r.inBackground(func(ctx context.Context) { r.probe(ctx, store) })
	}
	if err != nil {
		into.fail(r.explain(err))
	}
}

func (r *Recorder) take(ctx context.Context, store Store) (snapshot.ID, error) {
	defer r.removeIfReleased(store)
	taken, err := store.Take(ctx)
	return taken.ID, err
}

// probe has prompts wait for a slow store again once it is quick enough. The first try may only fill the caches.
func (r *Recorder) probe(ctx context.Context, store Store) {
	ctx, cancel := context.WithTimeout(ctx, backgroundTimeout)
	defer cancel()
	unlock, err := r.probing.Lock(ctx, store.Name)
	if err != nil {
		return
	}
	defer unlock()
	defer r.tidySoon(store.Name) // no turn will say that these have filled it
	for range 2 {
		began := time.Now()
		_, _ = r.take(ctx, store) // one that fails quickly holds nothing up either
		if time.Since(began) < r.config.Wait && ctx.Err() == nil {
			r.slow.Delete(store.Name)
			return
		}
	}
}

// BeforeResult takes the snapshot that a block's turn ends with. It comes before the result is stored, so
// that what a person does on seeing that is not taken for the turn's. If it is slow, it is finished in the background.
func (r *Recorder) BeforeResult(blockID string) {
	if rows, err := openRows(r.config.DB.Read, blockID); err != nil || len(rows) == 0 {
		return // OnTurnEnded looks again
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.config.Wait)
	defer cancel()
	_ = wake.Await(ctx, r.advanceSoon(blockID, true))
}

// Settle returns once every turn of a block that has ended has its snapshots, or says why not.
func (r *Recorder) Settle(ctx context.Context, blockID string) error {
	if rows, err := openRows(r.config.DB.Read, blockID); err != nil || len(rows) == 0 {
		return err
	}
	return wake.Await(ctx, r.advanceSoon(blockID, false))
}

// OnAgentBeganTurn takes a first snapshot as soon as can be. An edit that comes before it is not counted as the turn's.
func (r *Recorder) OnAgentBeganTurn(tx *db.Tx, f fact.AgentBeganTurn) error {
	tx.OnCommit(func() { r.advanceSoon(f.BlockID, false) })
	return row{Turn: f.TurnID, BlockID: f.BlockID, State: open}.insert(tx)
}

// OnTurnEnded sees to a turn that BeforeResult has not, as after a crash.
func (r *Recorder) OnTurnEnded(tx *db.Tx, f fact.TurnEnded) error {
	if !f.InSession {
		return nil
	}
	if err := (row{Turn: f.TurnID, BlockID: f.BlockID, State: unsent}).insert(tx); err != nil {
		return err
	}
	rows, err := openRows(tx, f.BlockID)
	if len(rows) > 0 {
		tx.OnCommit(func() { r.advanceSoon(f.BlockID, false) })
	}
	return err
}

// advanceSoon takes the snapshots that a block's turns are due. With ending, that includes the second of the turn in hand.
func (r *Recorder) advanceSoon(blockID string, ending bool) <-chan struct{} {
	return r.inBackground(func(ctx context.Context) {
		if err := r.advance(ctx, blockID, ending); err != nil && ctx.Err() == nil {
			r.config.Log.Warn().Err(err).Str("block", blockID).Msg("a turn's snapshot could not be recorded")
		}
	})
}

func (r *Recorder) advance(ctx context.Context, blockID string, ending bool) error {
	rows, err := openRows(r.config.DB.Read, blockID) // now, since by the time of the lock another turn may be in hand
	if err != nil {
		return err
	}
	unlock, err := r.working.Lock(ctx, blockID)
	if err != nil {
		return err
	}
	defer unlock()
	ctx, cancel := context.WithTimeout(ctx, backgroundTimeout)
	defer cancel()
	for _, due := range rows {
		t, err := getRow(r.config.DB.Read, due.Turn)
		if err != nil {
			return fault.OKIfDeleted(err)
		}
		if t.State != open {
			continue
		}
		if t.Start == "" {
			r.takeFirst(ctx, blockID, &t)
		}
		untidy := false
		if t.State == open && (ending || due.Ended) {
			untidy = r.takeSecond(ctx, &t)
		}
		if err := r.config.DB.Write(t.update); err != nil {
			return err
		}
		if untidy {
			r.tidySoon(t.Store)
		}
	}
	return nil
}

func (r *Recorder) takeSecond(ctx context.Context, t *row) (untidy bool) {
	store, err := r.Store(ctx, t.Store)
	if err != nil {
		t.fail(r.explain(err))
		return false
	}
	defer r.removeIfReleased(store)
	result, err := store.TakeAndCompare(ctx, t.Start, r.config.Limit)
	if err != nil {
		t.fail(r.explain(err))
		return true // it may have copied much before it failed
	}
	t.State, t.EndedAt = kept, time.Now().UnixMilli()
	t.Finish, t.Head, t.Change = result.ID, result.Commit, result.Change
	t.Files, t.Additions, t.Deletions = result.Files, result.Additions, result.Deletions
	return result.Untidy
}

// explain returns the code and the words for a snapshot that could not be taken.
func (r *Recorder) explain(err error) (code, message string) {
	switch {
	case errors.Is(err, errNoRepository):
		return codeNoRepository, "The session did not begin in a git repository, so its turns have no snapshots."
	case errors.Is(err, context.DeadlineExceeded):
		return codeTooSlow, fmt.Sprintf("The snapshot took too long. A prompt waits %s for it (--snapshot-wait).", r.config.Wait)
	case fault.HasCode(err, snapshot.CodeTooLarge):
		return snapshot.CodeTooLarge, fmt.Sprintf("The snapshot was too large: %v.", err)
	default:
		return snapshot.CodeFailed, fmt.Sprintf("The snapshot failed: %v.", err)
	}
}
