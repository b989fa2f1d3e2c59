package db

import (
	"context"
	"errors"
	"io/fs"
	"os"
)

// Identity returns what tells this database from any other, its own backups included.
func (d *DB) Identity() (id string, err error) {
	err = d.Read.Get(&id, `SELECT id FROM identity`)
	return id, err
}

// Backup returns a consistent copy of the database, which goes when it is closed. Writers carry on meanwhile.
func (d *DB) Backup(ctx context.Context) (file *os.File, size int64, err error) {
	d.backingUp.Lock()
	defer d.backingUp.Unlock()
	path := backupPath(d.path)
	defer func() { _ = removeBackup(d.path) }() // or else the next start does
	if err := d.copyTo(ctx, path); err != nil {
		return nil, 0, Explain(err)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	file, err = os.Open(path)
	return file, info.Size(), err
}

func (d *DB) copyTo(ctx context.Context, path string) error {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	if err := execAlone(ctx, d.path, "_synchronous=OFF", `VACUUM INTO ?`, path); err != nil {
		return err
	}
	return execAlone(ctx, path, "_synchronous=OFF&_journal_mode=MEMORY", `UPDATE identity SET id = hex(randomblob(16))`)
}

// execAlone runs a statement on a connection of its own.
func execAlone(ctx context.Context, path, options, query string, args ...any) error {
	connection, err := Connect(ctx, path, options, 1)
	if err != nil {
		return err
	}
	_, err = connection.ExecContext(ctx, query, args...)
	return errors.Join(err, connection.Close())
}

func backupPath(path string) string { return path + "-backup" }

// removeBackup removes the working copy, such as one that a crash left.
func removeBackup(path string) error {
	if err := os.Remove(backupPath(path)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
