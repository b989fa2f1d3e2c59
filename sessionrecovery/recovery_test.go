package sessionrecovery_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/db/dbtest"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/sessionrecovery"
)

type fixture struct {
	*sessionrecovery.Recovery
	t   *testing.T
	env *turn.Env
	log *strings.Builder
}

func newFixture(t *testing.T) fixture {
	database, log := dbtest.Open(t), &strings.Builder{}
	agents, err := catalog.New(nil)
	require.NoError(t, err)
	files := filestore.New(database)
	env := &turn.Env{DB: database, Files: files, Blocks: blocks.New(database, files), Agents: agents, Log: zerolog.New(log)}
	return fixture{sessionrecovery.New(env), t, env, log}
}

// session makes a block with queued messages, whose ids are their texts.
func (f fixture) session(id string, messages ...string) {
	f.write(id, func(tx *db.Tx) {
		require.NoError(f.t, f.env.Blocks.Create(tx, &blocks.Block{Record: blocks.Record{ID: id, Kind: blocks.Session}}))
		for _, text := range messages {
			_, err := f.env.Blocks.Post(tx, id, blocks.Message{ID: text, Text: text})
			require.NoError(f.t, err)
		}
	})
}

// write commits, and returns the block afterwards.
func (f fixture) write(id string, write func(*db.Tx)) *blocks.Block {
	require.NoError(f.t, f.env.DB.Write(func(tx *db.Tx) error { write(tx); return nil }))
	return f.block(id)
}

func (f fixture) block(id string) *blocks.Block {
	b, err := blocks.Get(f.env.DB.Read, id)
	require.NoError(f.t, err)
	return b
}

func (f fixture) events(id string) (events []event.Event) {
	for ev, err := range filestore.Events(f.env.DB.Read, id, 0, math.MaxInt64) {
		require.NoError(f.t, err)
		events = append(events, ev)
	}
	return events
}

func TestAnOldExitLeavesTheNewPIDAlone(t *testing.T) {
	f := newFixture(t)
	f.session("b")
	assert.Equal(t, 2, f.write("b", func(tx *db.Tx) {
		f.MarkActivePID(tx, "b", 1)
		f.MarkActivePID(tx, "b", 2)
		f.ClearActivePIDIfPID(tx, "b", 1)
	}).ActivePID())
	assert.Zero(t, f.write("b", func(tx *db.Tx) { f.ClearActivePIDIfPID(tx, "b", 2) }).ActivePID())
}

func TestARejectedResumeBlanksTheID(t *testing.T) {
	f := newFixture(t)
	f.session("b")
	b := f.write("b", func(tx *db.Tx) {
		assert.NoError(t, f.env.Blocks.Edit(tx, "b", func(b *blocks.Block) { b.Meta.Set(blocks.MetaSessionID, "stale") }))
		f.MarkResumeFailed(tx, "b")
	})
	assert.JSONEq(t, `{"session:resume_failed":true}`, string(event.JSON(b.Meta)))
	assert.Empty(t, f.write("b", func(tx *db.Tx) { f.ClearResumeFailed(tx, "b") }).Meta)
}

func TestAFlagThatCannotBeWrittenIsOnlyLogged(t *testing.T) {
	f := newFixture(t)
	f.session("b")
	f.env.Blocks.Observe(func(_ *db.Tx, _, after *blocks.Block) error {
		if after.ActivePID() != 0 {
			return errors.New("no flags today")
		}
		return nil
	})
	b := f.write("b", func(tx *db.Tx) {
		f.MarkActivePID(tx, "b", 7)
		assert.NoError(t, f.env.Blocks.Edit(tx, "b", func(b *blocks.Block) { b.Name = "goes on" }))
	})
	assert.Equal(t, "goes on", b.Name)
	assert.Zero(t, b.ActivePID())
	assert.Contains(t, f.log.String(), "no flags today")
}

func TestScanOrphans(t *testing.T) {
	f := newFixture(t)
	f.session("untouched")
	f.session("waited for a slot", "first")
	f.session("idle")
	f.write("idle", func(tx *db.Tx) { f.MarkActivePID(tx, "idle", 1) })
	f.session("cut", "first", "second")
	f.write("cut", func(tx *db.Tx) { assert.NoError(t, f.env.Begin(tx, "cut", "first")) })

	for range 2 { // a second scan finds nothing more
		runnable, err := f.ScanOrphans(func(*blocks.Block) bool { return false })
		require.NoError(t, err)
		assert.Equal(t, []string{"waited for a slot"}, runnable)
	}

	assert.Empty(t, f.block("untouched").Meta)
	assert.Empty(t, f.block("waited for a slot").Meta)
	for id, turnCut := range map[string]bool{"idle": false, "cut": true} {
		b, events := f.block(id), f.events(id)
		assert.JSONEq(t, `{"session:was_interrupted":true}`, string(event.JSON(b.Meta)), id)
		assert.Equal(t, blocks.Idle, b.State, id)
		assert.Equal(t, &turnCut, events[len(events)-1].TurnCut, id)
	}
	assert.Len(t, f.events("idle"), 1)
	assert.Len(t, f.events("cut"), 3, "user, result, divider")
	assert.Equal(t, event.StatusInterrupted, f.block("cut").Result.Status)
	second, err := blocks.GetMessage(f.env.DB.Read, "cut", "second")
	require.NoError(t, err)
	assert.Equal(t, blocks.MessageHeld, second.State)

	assert.False(t, f.write("cut", func(tx *db.Tx) { f.MarkActivePID(tx, "cut", 2) }).Meta.Flag(blocks.MetaInterrupted))
}
