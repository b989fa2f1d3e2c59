package db_test

import (
	"errors"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/db/dbtest"
	"github.com/belay/belay/internal/fault"
)

func insert(id string) func(*db.Tx) error {
	return func(tx *db.Tx) error { return tx.Do(`INSERT INTO trash VALUES (?)`, id) }
}

func stored(t *testing.T, d *db.DB) (ids []string) {
	t.Helper()
	require.NoError(t, d.Read.Select(&ids, `SELECT block_id FROM trash ORDER BY block_id`))
	return ids
}

// inOneGroup submits writes while the writer is busy, and returns their outcomes.
func inOneGroup(d *db.DB, writes ...func(*db.Tx) error) []error {
	busy, proceed := make(chan struct{}), make(chan struct{})
	d.Submit(func(*db.Tx) error { close(busy); <-proceed; return nil }, func(error) {})
	<-busy
	var done sync.WaitGroup
	outcomes := make([]error, len(writes))
	for i, write := range writes {
		done.Add(1)
		d.Submit(write, func(err error) { outcomes[i] = err; done.Done() })
	}
	close(proceed)
	done.Wait()
	return outcomes
}

func TestOneFailureInAGroupSparesTheOthers(t *testing.T) {
	d := dbtest.Open(t)
	refused, announced := errors.New("refused"), []string{}
	announcing := func(id string, outcome error) func(*db.Tx) error {
		return func(tx *db.Tx) error {
			tx.OnCommit(func() { announced = append(announced, id) })
			return errors.Join(insert(id)(tx), outcome)
		}
	}

	outcomes := inOneGroup(d, announcing("a", nil), announcing("b", refused),
		func(tx *db.Tx) error { _ = insert("c")(tx); panic("oops") }, announcing("d", nil))

	require.NoError(t, errors.Join(outcomes[0], outcomes[3]))
	require.ErrorIs(t, outcomes[1], refused)
	require.ErrorContains(t, outcomes[2], "oops")
	assert.Equal(t, []string{"a", "d"}, stored(t, d))
	assert.Equal(t, []string{"a", "d"}, announced)
}

func TestAPanicInAnAttemptUndoesItsWholeWrite(t *testing.T) {
	d := dbtest.Open(t)
	outcomes := inOneGroup(d, insert("other"), func(tx *db.Tx) error {
		return errors.Join(insert("half")(tx), tx.Attempt(func() error { panic("oops") }))
	})
	require.ErrorContains(t, outcomes[1], "oops")
	assert.Equal(t, []string{"other"}, stored(t, d))
}

func TestAFailedAttemptUndoesOnlyItself(t *testing.T) {
	d := dbtest.Open(t)
	require.NoError(t, d.Write(func(tx *db.Tx) error {
		assert.Error(t, tx.Attempt(func() error {
			tx.OnCommit(func() { t.Error("an undone attempt was announced") })
			return errors.Join(insert("undone")(tx), errors.New("refused"))
		}))
		return insert("kept")(tx)
	}))
	assert.Equal(t, []string{"kept"}, stored(t, d))
}

func TestAFullDiskAcknowledgesOnlyWhatIsStored(t *testing.T) {
	d := dbtest.Open(t)
	require.NoError(t, d.Write(func(tx *db.Tx) error { return tx.Do(`PRAGMA max_page_count = 200`) }))
	tooLarge := func(tx *db.Tx) error {
		return tx.Do(`INSERT INTO file_pieces (block_id, name, upto, data) VALUES ('b', 'f', 1, zeroblob(50000000))`)
	}

	outcomes := inOneGroup(d, insert("a"), tooLarge, insert("c"))

	assert.True(t, fault.Is(outcomes[1], fault.StorageFull), outcomes[1])
	assert.Equal(t, outcomes[0] == nil, len(stored(t, d)) == 2)
	assert.Equal(t, outcomes[0], outcomes[2])
	require.NoError(t, d.Write(insert("later")))
}

func TestEveryCommitIsSynced(t *testing.T) {
	var mode string
	var synchronous int
	require.NoError(t, dbtest.Open(t).Write(func(tx *db.Tx) error {
		return errors.Join(tx.Get(&mode, `PRAGMA journal_mode`), tx.Get(&synchronous, `PRAGMA synchronous`))
	}))
	assert.Equal(t, "wal", mode)
	assert.Equal(t, 2, synchronous, "FULL")
}

func TestANewerFormatIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "odd ?#% name.db")
	d, err := db.Open(t.Context(), path)
	require.NoError(t, err)
	require.NoError(t, d.Write(func(tx *db.Tx) error {
		return tx.Do(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)`)
	}))
	require.NoError(t, d.Close())
	assert.True(t, fault.Is(d.Write(insert("late")), fault.Unavailable))
	assert.FileExists(t, path)

	_, err = db.Open(t.Context(), path)
	assert.ErrorContains(t, err, "newer version of Belay")
}
