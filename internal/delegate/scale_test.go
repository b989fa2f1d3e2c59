package delegate_test

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/db/dbtest"
	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/turn"
)

const crowd = 1000

// forest is a top block, its one subagent, and a crowd below that. It has no
// processes: the tests write what their owners would.
type forest struct {
	*delegate.Trees
	t           *testing.T
	top, middle string
	leaves      []string
}

type oneHost struct{ local proc.Host }

func (h oneHost) Host(string) (proc.Host, error) { return h.local, nil }

func (oneHost) Candidates() ([]string, error) { return nil, nil }

func plant(t *testing.T) *forest {
	t.Helper()
	database := dbtest.Open(t)
	files := filestore.New(database)
	agents, err := catalog.New(nil)
	require.NoError(t, err)
	host, err := proc.NewLocal(proc.LocalConfig{DataDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, host.Close()) })
	env := &turn.Env{DB: database, Files: files, Blocks: blocks.New(database, files), Agents: agents, Hosts: oneHost{host}}
	placer := placement.New(placement.Config{DB: database, Blocks: env.Blocks, Catalog: agents, Workers: oneHost{host}})
	require.NoError(t, placer.Recover())
	require.NoError(t, placer.AwaitReady(t.Context()))
	require.NoError(t, placer.Close())
	f := &forest{Trees: delegate.New(delegate.Config{Env: env, Placer: placer}), t: t, top: "top"}
	fact.Handle(env.Blocks.Facts(), f.OnCreated)
	fact.Handle(env.Blocks.Facts(), f.OnStandingChanged)
	fact.Handle(env.Blocks.Facts(), f.OnTurnEnded)

	dir := t.TempDir()
	f.write(func(tx *db.Tx) error {
		return f.Blocks.Create(tx, &blocks.Block{Record: blocks.Record{
			ID: f.top, Kind: blocks.Session, Agent: "demo", Cwd: dir, Project: dir, Settings: agent.Settings{PermissionMode: agent.ModeDefault},
			Subagents: &blocks.Guards{MaxDepth: 2, MaxTotal: crowd + 1, MaxTasks: crowd},
		}})
	})
	f.middle = f.spawn(f.top, delegate.Task{Prompt: "lead", MaxSubagentsAllowed: crowd})[0]
	f.leaves = f.spawn(f.middle, slices.Repeat([]delegate.Task{{Prompt: "work"}}, crowd)...)
	return f
}

func (f *forest) write(fn func(*db.Tx) error) { require.NoError(f.t, f.DB.Write(fn)) }

func (f *forest) spawn(lead string, tasks ...delegate.Task) (ids []string) {
	children, err := f.Spawn(f.t.Context(), lead, delegate.Person, delegate.Tasks{Tasks: tasks})
	require.NoError(f.t, err)
	for _, child := range children {
		ids = append(ids, child.ID)
	}
	return ids
}

// complete runs a leaf's turn.
func (f *forest) complete(tx *db.Tx, id, answer string) error {
	task, err := blocks.NextMessage(tx, id)
	if err != nil {
		return err
	}
	if err := f.Begin(tx, id, task.ID); err != nil {
		return err
	}
	return f.Finish(tx, id, turn.End{TurnEnd: agent.TurnEnd{
		Result: event.Result{Status: event.StatusOK, Text: answer},
		Spend:  event.Spend{"m": {InputTokens: 7, CostUSD: event.Dollars(0.001)}},
	}})
}

// makeWriteOnly turns a table into a view that takes inserts, and fails any query that reads certain columns.
func (f *forest) makeWriteOnly(table string, readable, unreadable []string) {
	selected := slices.Clone(readable)
	for _, column := range unreadable {
		selected = append(selected, "json('unreadable ' || n) AS "+column)
	}
	all := slices.Concat(readable, unreadable)
	f.write(func(tx *db.Tx) error {
		return tx.Do(`ALTER TABLE ` + table + ` RENAME TO hidden_` + table + `;
			CREATE VIEW ` + table + ` AS SELECT ` + strings.Join(selected, ", ") + ` FROM hidden_` + table + `;
			CREATE TRIGGER fill_` + table + ` INSTEAD OF INSERT ON ` + table + ` BEGIN
				INSERT INTO hidden_` + table + ` (` + strings.Join(all, ", ") + `) VALUES (new.` + strings.Join(all, ", new.") + `);
			END`)
	})
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only sets pooled buffers aside
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestCompletionsCostTheSameHoweverManyCameBefore(t *testing.T) {
	f := plant(t)
	f.makeWriteOnly("log_chunks", strings.Fields("n block_id first_seq last_seq"), []string{"data"})
	f.makeWriteOnly("ledger", nil, strings.Fields(`time block_id block_name agent model
		input_tokens output_tokens cache_read_tokens cache_write_tokens cost_usd estimated incomplete`))
	var data []byte
	require.ErrorContains(t, f.DB.Read.Get(&data, `SELECT data FROM log_chunks`), "JSON", "a transcript can still be read")

	answer, before := strings.Repeat("word ", 1000), liveHeap()
	rowsWritten := map[int]int{} // how many completions wrote so many rows
	f.write(func(tx *db.Tx) error {
		for i, id := range f.leaves[1:] {
			var was, is int
			require.NoError(t, tx.Get(&was, `SELECT total_changes()`))
			require.NoError(t, f.complete(tx, id, answer))
			require.NoError(t, tx.Get(&is, `SELECT total_changes()`))
			if i >= crowd/10 { // by when the lead's inbox is long enough to have its counts stored
				rowsWritten[is-was]++
			}
		}
		return nil
	})
	assert.Len(t, rowsWritten, 1)
	assert.Less(t, liveHeap()-before, int64(100*crowd), "finished subagents hold memory while their sibling runs")
	f.write(func(tx *db.Tx) error { return f.complete(tx, f.leaves[0], answer) })

	var entries int
	require.NoError(t, f.DB.Read.Get(&entries, `SELECT count(*) FROM hidden_ledger`))
	assert.Equal(t, crowd, entries)
	tree, err := blocks.Subtree(f.DB.Read, f.top)
	require.NoError(t, err)
	assert.Equal(t, event.Usage{InputTokens: 7 * crowd, CostUSD: event.Dollars(1)}, tree[0].Usage.Subtree)
	assert.Equal(t, 1+crowd, tree[1].Pending, "its task, and every completion")

	liveView := f.Blocks.Watch("", make(chan struct{}, 1))
	defer liveView.Close()
	reached, err := f.Broadcast(f.top, delegate.Broadcast{Text: "more", Target: "names", Names: []string{tree[crowd].Name}})
	require.NoError(t, err)
	assert.Equal(t, []string{tree[crowd].ID}, reached)
	assert.NotEmpty(t, taken(t, liveView))
}

func taken(t *testing.T, w *blocks.Watcher) (snapshots []*blocks.Block) {
	for changes, err := range w.Take() {
		assert.NoError(t, err)
		snapshots = append(snapshots, changes.Changed...)
	}
	return snapshots
}

func TestACrowdsProgressIsPaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := plant(t)
		wake := make(chan struct{}, 1)
		reader, blocked := f.Blocks.Watch("", wake), f.Blocks.Watch("", make(chan struct{}, 1))
		defer reader.Close()
		defer blocked.Close()

		// For 250 ms, ten agents report in each millisecond.
		began := time.Now()
		var updates []time.Duration
		for ms := range 400 {
			f.write(func(tx *db.Tx) error {
				for i := 10 * ms; i < 10*ms+10 && ms < 250; i++ {
					require.NoError(t, f.Blocks.Edit(tx, f.leaves[i%crowd], func(b *blocks.Block) { b.LastAction = strconv.Itoa(i) }))
				}
				return nil
			})
			synctest.Wait()
			select {
			case <-wake:
				if len(taken(t, reader)) > 0 {
					updates = append(updates, time.Since(began))
				}
			default:
			}
			time.Sleep(time.Millisecond)
		}
		assert.Equal(t, []time.Duration{0, 100 * time.Millisecond, 200 * time.Millisecond, 300 * time.Millisecond}, updates)

		// Nothing was kept for the other but ids: it gets each block once, as it is now.
		snapshots := taken(t, blocked)
		require.Len(t, snapshots, crowd)
		assert.Equal(t, "2000", snapshots[0].LastAction)
	})
}

func TestNothingIsSerializedForBlockedClients(t *testing.T) {
	f := plant(t)
	id, reports := f.leaves[0], 0
	report := func() {
		reports++
		text := strconv.Itoa(reports)
		f.Files.ShowDrafts(id, []filestore.Draft{{Item: "item", Kind: event.TypeText, Text: text}})
		f.write(func(tx *db.Tx) error {
			_, err := f.Files.Append(tx, id, event.Notice(text))
			require.NoError(t, err)
			return f.Blocks.Edit(tx, id, func(b *blocks.Block) { b.LastAction = text })
		})
	}
	alone := testing.AllocsPerRun(20, report)
	for range crowd {
		wake := make(chan struct{}, 1)
		t.Cleanup(f.Blocks.Watch("", wake).Close)
		t.Cleanup(f.Files.Follow(id, 0, wake).Close)
	}
	assert.InDelta(t, alone, testing.AllocsPerRun(20, report), crowd/10, "allocations for one report")
}
