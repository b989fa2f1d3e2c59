package db

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

// checkWholeUpTo is the size up to which every page is checked before the
// database is used. A larger one would make start-up depend on history: its
// header, length and schema are checked, and other damage stops the writer when it is met.
const checkWholeUpTo = 32 << 20

func newMigrator(pool *sqlx.DB) (*goose.Provider, error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectSQLite3, pool.DB, files)
}

// connectWriter opens the one connection that writes, and brings the schema up to date.
func connectWriter(ctx context.Context, path string) (*sqlx.DB, error) {
	writer, err := Connect(ctx, path, writerOptions, 1)
	if err != nil {
		return nil, err
	}
	err = migrate(ctx, writer)
	if err == nil {
		_, err = writer.Exec(`PRAGMA journal_size_limit = 33554432`) // or the WAL stays as large as it ever was
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("database %s: %w", path, err), writer.Close())
	}
	return writer, nil
}

// migrate does not sync each migration. The next commit syncs them all, and those that a power cut loses before it are run again.
func migrate(ctx context.Context, writer *sqlx.DB) error {
	migrator, err := newMigrator(writer)
	if err != nil {
		return err
	}
	if _, err := writer.Exec(`PRAGMA synchronous = NORMAL`); err != nil {
		return err
	}
	if _, err := migrator.Up(ctx); err != nil {
		return err
	}
	_, err = writer.Exec(`PRAGMA synchronous = FULL`)
	return err
}

// createOrInspect leaves at path a database that is fit to open, or says why the one there is not.
func createOrInspect(ctx context.Context, path string) error {
	file, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return create(ctx, path)
	} else if err != nil {
		return err
	}
	err = inspect(ctx, path, file.Size())
	if found := diagnose(err); found == damage || found == badStatement {
		return damaged(path, err.Error())
	}
	return err
}

// create gives the database its name only once it has a schema, so that one without is known to be damaged.
func create(ctx context.Context, path string) error {
	if hasWAL(path) {
		return damaged(path, "it is missing, and its -wal file is not")
	}
	draft := path + ".new"
	for _, suffix := range []string{"", "-wal", "-shm", "-journal"} {
		_ = os.Remove(draft + suffix) // what a crash in here left
	}
	writer, err := connectWriter(ctx, draft)
	if err != nil {
		return err
	}
	if err := writer.Close(); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// inspect only reads, so a database that is refused stays as it was.
func inspect(ctx context.Context, path string, size int64) error {
	if size == 0 {
		return damaged(path, "it is empty")
	}
	options := "mode=ro&immutable=1" // creates no file beside it
	if hasWAL(path) {
		options = "mode=ro"
	}
	reader, err := Connect(ctx, path, options, 1)
	if err != nil {
		return err
	}
	defer reader.Close()

	var found int64
	if err := reader.Get(&found, `SELECT max(version_id) FROM `+goose.DefaultTablename); err != nil {
		return err
	}
	migrator, err := newMigrator(reader)
	if err != nil {
		return err
	}
	sources := migrator.ListSources()
	if known := sources[len(sources)-1].Version; found > known {
		return fmt.Errorf("the database %s was written by a newer version of Belay (format %d; this one reads up to %d): upgrade Belay", path, found, known)
	}

	verdict := "ok"
	if size <= checkWholeUpTo {
		err = reader.Get(&verdict, `PRAGMA quick_check(1)`)
	}
	if err == nil && verdict != "ok" {
		return damaged(path, verdict)
	}
	return err
}

func hasWAL(path string) bool {
	wal, err := os.Stat(path + "-wal")
	return err == nil && wal.Size() > 0
}

func damaged(path, how string) error {
	return fmt.Errorf("the database %s is damaged, and has been left as it is: restore a backup, or move it away to start afresh (%s)", path, how)
}
