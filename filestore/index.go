package filestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/rs/zerolog"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wake"
)

const (
	// indexFormat changes with the schema, or with what counts as a word. The index is then built again.
	indexFormat = 2
	indexSchema = `
		CREATE VIRTUAL TABLE words USING fts4 (text, order=desc, matchinfo=fts3);
		INSERT INTO words (words) VALUES ('automerge=8');
		CREATE TABLE indexed (n INTEGER PRIMARY KEY, block_id TEXT NOT NULL UNIQUE, bytes INTEGER NOT NULL) STRICT;
		CREATE TABLE progress (source TEXT NOT NULL, chunk INTEGER NOT NULL, deleted_bytes INTEGER NOT NULL) STRICT;`
	indexWriterOptions = "_journal_mode=WAL&_synchronous=NORMAL&_auto_vacuum=INCREMENTAL&_txlock=immediate&_stmt_cache_size=16"
	indexReaderOptions = "_query_only=true&_stmt_cache_size=16"

	// A document's id is its block's number in the index, its event's seq, and which part of that it is.
	seqBits, partBits = 32, 6

	// The indexer rests while the logs grow by more than burstBytes in a quietPeriod.
	quietPeriod = 250 * time.Millisecond
	burstBytes  = 256 << 10
	// retryIndexing is how long it rests after a failure.
	retryIndexing = 10 * time.Second
)

func docID(block, seq int64) int64 { return (block<<seqBits | seq) << partBits }

func splitDocID(doc int64) (block, seq int64) {
	return doc >> (seqBits + partBits), doc >> partBits & (1<<seqBits - 1)
}

// Index is the full-text index of all logs. It is a database of its own, so that
// no commit ever waits for it, and it holds nothing that cannot be made again.
type Index struct {
	store       *Store
	log         zerolog.Logger
	write, read *sqlx.DB
	hurry       chan struct{}
	stop        context.CancelFunc
	running     sync.WaitGroup

	mu       sync.Mutex
	chunk    int64         // the last that is indexed
	advanced chan struct{} // closed when chunk changes
}

// OpenIndex opens the index at path, and keeps it up to date until it is closed.
// One that is missing, damaged or made from another database is built again.
func (s *Store) OpenIndex(ctx context.Context, path string, log zerolog.Logger) (*Index, error) {
	x := &Index{store: s, log: log, hurry: make(chan struct{}, 1), advanced: make(chan struct{})}
	source, err := s.db.Identity()
	if err != nil {
		return nil, err
	}
	source = fmt.Sprint(source, "/", indexFormat)
	if !x.reopen(ctx, path, source) {
		if err := x.create(ctx, path, source); err != nil {
			return nil, fmt.Errorf("search index: %w", err)
		}
	}
	if x.read, err = db.Connect(ctx, path, indexReaderOptions, 4); err != nil {
		return nil, errors.Join(err, x.write.Close())
	}
	ctx, x.stop = context.WithCancel(context.WithoutCancel(ctx))
	x.running.Go(func() { x.run(ctx) })
	return x, nil
}

func (x *Index) reopen(ctx context.Context, path, source string) (usable bool) {
	var err error
	if x.write, err = db.Connect(ctx, path, indexWriterOptions, 1); err != nil {
		return false
	}
	var issued int64
	err = errors.Join(
		x.write.Get(&x.chunk, `SELECT chunk FROM progress WHERE source = ?`, source),
		x.store.db.Read.Get(&issued, `SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'log_chunks'`))
	if err == nil && x.chunk <= issued {
		return true
	}
	_ = x.write.Close() // its files are about to go
	return false
}

func (x *Index) create(ctx context.Context, path, source string) (err error) {
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if x.write, err = db.Connect(ctx, path, indexWriterOptions, 1); err != nil {
		return err
	}
	x.chunk = 0
	if _, err := x.write.ExecContext(ctx, `BEGIN;`+indexSchema+`INSERT INTO progress VALUES (?, 0, 0); COMMIT`, source); err != nil {
		return errors.Join(err, x.write.Close())
	}
	return nil
}

// noteDamage has the next start build the index again, if err says that it is damaged. It returns the error to show.
func (x *Index) noteDamage(err error) error {
	if !db.IsDamage(err) {
		return err
	}
	if _, err := x.write.Exec(`UPDATE progress SET source = ''`); err != nil && !db.IsDamage(err) {
		return err
	}
	return fault.New(fault.Unavailable, "storage_damaged", "the search index is damaged, and is built again when Belay next starts; nothing is lost")
}

// Close stops indexing. What is left is done after the next start.
func (x *Index) Close() error {
	x.stop()
	x.running.Wait()
	return errors.Join(x.read.Close(), x.write.Close())
}

// run sleeps until the logs change, and then catches up with them whenever they are quiet.
func (x *Index) run(ctx context.Context) {
	runtime.LockOSThread() // the C allocator keeps freed memory for each thread that has used it
	for ctx.Err() == nil {
		done, err := x.catchUp(ctx)
		if err != nil && ctx.Err() == nil {
			x.log.Error().Err(err).Msg("the search index could not be updated, and will be tried again")
			pause(ctx, retryIndexing, nil)
			continue
		}
		if done {
			select {
			case <-x.store.changed:
			case <-ctx.Done():
			}
		}
		x.awaitQuiet(ctx)
	}
}

// awaitQuiet returns after a period without a burst, or when a search is waiting.
func (x *Index) awaitQuiet(ctx context.Context) {
	for {
		before := x.store.appended.Load()
		if !pause(ctx, quietPeriod, x.hurry) || !x.store.busySince(before, burstBytes) {
			return
		}
	}
}

// pause reports whether it lasted its whole time.
func pause(ctx context.Context, d time.Duration, cut <-chan struct{}) bool {
	select {
	case <-time.After(d):
		return true
	case <-cut:
	case <-ctx.Done():
	}
	return false
}

// catchUp works in small steps, and gives way as soon as a burst begins.
func (x *Index) catchUp(ctx context.Context) (done bool, err error) {
	for _, step := range []func(context.Context) (bool, error){x.addSome, x.removeSome} {
		for more := true; more; {
			before := x.store.appended.Load()
			if more, err = step(ctx); err != nil || x.store.busySince(before, burstBytes/4) {
				return false, err
			}
		}
	}
	return true, nil
}

// awaitCurrent gives the index a moment to take in what is committed, so that what was just said is found.
func (x *Index) awaitCurrent(ctx context.Context) error {
	var newest int64
	if err := x.store.db.Read.Get(&newest, `SELECT coalesce(max(n), 0) FROM log_chunks`); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, searchPatience)
	defer cancel()
	for ctx.Err() == nil {
		chunk, advanced := x.position()
		if chunk >= newest {
			break
		}
		wake.Up(x.hurry)
		pause(ctx, searchPatience, advanced)
	}
	return nil
}

func (x *Index) position() (chunk int64, advanced <-chan struct{}) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.chunk, x.advanced
}

func (x *Index) advance(chunk int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	close(x.advanced)
	x.chunk, x.advanced = chunk, make(chan struct{})
}
