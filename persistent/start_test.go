package persistent

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/db/dbtest"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/sched"
	"github.com/belay/belay/internal/turn"
)

const sessionID = "session"

// slowHosts holds every start until it is released, and then fails it.
type slowHosts struct{ asked, release chan struct{} }

func (h slowHosts) Host(string) (proc.Host, error) {
	select {
	case h.asked <- struct{}{}:
	default:
	}
	<-h.release
	return nil, errors.New("no host")
}

// startingSession returns a manager whose one session is in the middle of its start, and the means to end that.
func startingSession(t *testing.T, observer func(tx *db.Tx, before, after *blocks.Block) error) (m *Manager, release func()) {
	database, hosts := dbtest.Open(t), slowHosts{asked: make(chan struct{}, 1), release: make(chan struct{})}
	agents, err := catalog.New(nil)
	require.NoError(t, err)
	files := filestore.New(database)
	env := &turn.Env{DB: database, Files: files, Blocks: blocks.New(database, files), Hosts: hosts, Agents: agents, Log: zerolog.Nop()}
	env.Blocks.Observe(observer)
	m = New(Config{Env: env, Slots: sched.New(1)})
	require.NoError(t, m.Recover(t.Context()))
	t.Cleanup(func() { assert.NoError(t, m.Close()) })

	require.NoError(t, database.Write(func(tx *db.Tx) error {
		require.NoError(t, env.Blocks.Create(tx, &blocks.Block{Record: blocks.Record{ID: sessionID, Kind: blocks.Session}}))
		_, err := env.Blocks.Post(tx, sessionID, blocks.Message{Text: "hello"})
		return err
	}))
	<-hosts.asked
	return m, func() { close(hosts.release) }
}

// during runs a command on the owner, then calls release, and waits for the command's effect.
func during(t *testing.T, m *Manager, run func(*owner) (condition, error), release func()) error {
	return m.ask(t.Context(), sessionID, func(o *owner) (condition, error) {
		defer release()
		return run(o)
	})
}

func requireAtRest(t *testing.T, m *Manager) {
	require.Eventually(t, func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return len(m.owners) == 0 && m.config.Slots.Stats().Held == 0
	}, 30*time.Second, time.Millisecond, "the owner or its slot is still there")
}

func TestABlockThatIsDeletedDuringItsStartGivesUpItsSlot(t *testing.T) {
	t.Parallel()
	m, release := startingSession(t, func(*db.Tx, *blocks.Block, *blocks.Block) error { return nil })
	require.NoError(t, m.env.DB.Write(func(tx *db.Tx) error { return m.env.Blocks.Delete(tx, sessionID) }))
	require.Eventually(t, func() bool { // no wake-up is left over that would hide a stuck owner
		var pending int
		assert.NoError(t, m.ask(t.Context(), sessionID, func(o *owner) (condition, error) {
			pending = len(o.lease.Changed()) + len(o.woken)
			return nil, nil
		}))
		return pending == 0
	}, 30*time.Second, time.Millisecond)

	require.NoError(t, during(t, m, (*owner).stop, release))
	requireAtRest(t, m)
}

func TestACancelledStartStaysCancelledWhenThatCannotBeStoredAtOnce(t *testing.T) {
	t.Parallel()
	var broken atomic.Bool
	errDisk := errors.New("the disk has failed")
	m, release := startingSession(t, func(*db.Tx, *blocks.Block, *blocks.Block) error {
		if broken.Load() {
			return errDisk
		}
		return nil
	})
	broken.Store(true)
	err := during(t, m, (*owner).cancel, release)
	broken.Store(false)
	require.ErrorIs(t, err, errDisk, "a cancel that was not stored is not acknowledged")

	requireAtRest(t, m)
	b, err := blocks.Get(m.env.DB.Read, sessionID)
	require.NoError(t, err)
	assert.Equal(t, event.StatusCancelled, b.Result.Status)
}
