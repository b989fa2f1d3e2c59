// Package db opens the SQLite database: migrations, one writer that commits in
// groups, and a pool of readers.
//
// Every change goes through Write or Submit. Its function runs on the one writer, so
// it must be brief, must read through its Tx, and must never wait for another write.
// What memory should learn of the change belongs in Tx.OnCommit, since the write may yet fail.
package db

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
	_ "github.com/mattn/go-sqlite3" // the driver
	"github.com/rs/zerolog"
)

const (
	// Every commit is fsynced, and deleting can give space back to the file system.
	writerOptions = "_journal_mode=WAL&_synchronous=FULL&_auto_vacuum=INCREMENTAL&_txlock=immediate&_stmt_cache_size=128"
	readerOptions = "_query_only=true&_stmt_cache_size=64"
	readers       = 4
)

// Reader is the reader pool, or a transaction that must see its own writes.
type Reader interface {
	sqlx.Queryer
	Get(dest any, query string, args ...any) error
	Select(dest any, query string, args ...any) error
	setAside(value Stored, problem error)
}

// DB is an open database.
type DB struct {
	// Read sees what is committed. Keep each query short: an open one holds up checkpoints.
	Read *Pool

	log       *zerolog.Logger
	path      string
	backingUp sync.Mutex

	writer  *sqlx.DB
	mu      sync.Mutex
	arrived *sync.Cond
	queue   []job
	closed  bool
	stats   Stats
	damage  error // once met, nothing more is written; only the writer uses it
	stopped chan struct{}
}

// Stats counts the writer's work since the database was opened.
type Stats struct {
	Commits int64
	Failed  int64 // for a fault of the disk, not of their callers
	Busy    time.Duration
}

// Stats returns the counts so far.
func (d *DB) Stats() Stats {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.stats
}

// Open opens or creates the database at path, and brings its schema up to date.
// Damaged rows are reported to the logger in ctx.
func Open(ctx context.Context, path string) (*DB, error) {
	d := &DB{path: path, log: zerolog.Ctx(ctx), stopped: make(chan struct{})}
	d.arrived = sync.NewCond(&d.mu)

	if err := createOrInspect(ctx, path); err != nil {
		return nil, err
	}
	err := removeBackup(path)
	if err != nil {
		return nil, err
	}
	if d.writer, err = connectWriter(ctx, path); err != nil {
		return nil, err
	}
	pool, err := Connect(ctx, path, readerOptions, readers)
	if err != nil {
		return nil, errors.Join(err, d.writer.Close())
	}
	d.Read = &Pool{pool, d}
	go d.run()
	return d, nil
}

// Close commits what was submitted, and closes the database.
func (d *DB) Close() error {
	d.mu.Lock()
	d.closed = true
	d.arrived.Signal()
	d.mu.Unlock()
	<-d.stopped
	return errors.Join(d.Read.Close(), d.writer.Close())
}

// Connect opens a pool of connections to any SQLite file.
func Connect(ctx context.Context, path, options string, connections int) (*sqlx.DB, error) {
	dsn := url.URL{Scheme: "file", Path: path, OmitHost: true, RawQuery: options}
	pool, err := sqlx.ConnectContext(ctx, "sqlite3", dsn.String())
	if err != nil {
		return nil, fmt.Errorf("database %s: %w", path, err)
	}
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	return pool, nil
}

// Now returns the time as it is stored: in UTC, to the millisecond.
func Now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
