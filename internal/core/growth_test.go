package core_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/batches"
	"github.com/belay/belay/internal/db/dbmeter"
	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/testkit"
)

// metered starts the server afresh, with so many slots and a meter on its database.
func (s *server) metered(slots int) *dbmeter.Meter {
	require.NoError(s.t, s.Close())
	s.config.DataDir, s.config.MaxAgents = s.t.TempDir(), slots
	meter := dbmeter.New(s.t, s.config.DataDir, "belay.db")
	s.start()
	return meter
}

func measure(meter *dbmeter.Meter, action func()) dbmeter.Work {
	synctest.Wait()
	meter.Take()
	action()
	synctest.Wait()
	return meter.Take()
}

// wideLead returns a lead that may have any number of subagents, eight at a time.
func (s *server) wideLead() string {
	return s.session(engine.NewSession{Bounds: engine.Bounds{Subagents: s.guards(`{"max_total": 100000, "max_tasks": 1000}`)}})
}

func (s *server) guards(text string) *delegate.Setting {
	setting := new(delegate.Setting)
	require.NoError(s.t, setting.UnmarshalJSON([]byte(text)))
	return setting
}

func (s *server) spawnMany(lead string, size int) (ids []string) {
	for prompts := range slices.Chunk(slices.Repeat([]string{"task"}, size), 1000) {
		ids = append(ids, s.spawn(lead, prompts...)...)
	}
	return ids
}

// finishAll ends one turn at a time, the newest first, until only those of the first few agents are left.
func (s *server) finishAll(spared int) {
	for {
		var next *fakeAgent
		live := s.host.live()[spared:]
		s.host.set(func() {
			for _, a := range live {
				if a.inTurn {
					next = a
				}
			}
		})
		if next == nil {
			return
		}
		s.do(next.succeed)
	}
}

func (s *server) broadcast(id, text string) {
	_, err := s.Trees.Broadcast(id, delegate.Broadcast{Text: text, Target: "all_nested"})
	require.NoError(s.t, err)
}

func (s *server) delete(id string) { require.NoError(s.t, s.Engine.Delete(s.t.Context(), id, "")) }

// shareWorkingTree stores what there would be if all the blocks were in one repository, where each turn had changed a file.
func (s *server) shareWorkingTree() {
	s.exec(`INSERT INTO workspaces (id, worker, repository, path, branch, origin, state) VALUES ('shared', '', '/project', '/project', '', '{}', 'held')`)
	s.exec(`INSERT INTO workspace_holds (block_id, workspace_id, is_current) SELECT id, 'shared', true FROM blocks`)
	s.exec(`INSERT INTO snapshot_stores (name, workspace_id, worker, path) VALUES ('store', 'shared', '', '/project')`)
	s.exec(`UPDATE turns SET started_at = started_at + id, ended_at = ended_at + id + 8`) // so that eight ran at once
	s.exec(`REPLACE INTO turn_files (turn, block_id, state, store, began_at, ended_at, files)
		SELECT id, block_id, 'kept', 'store', started_at, ended_at, 1 FROM turns WHERE ended_at IS NOT NULL`)
}

// checkGrowth does some work at two sizes, and fails for a statement whose cost grows faster than that.
// The work passes each of its steps to count. In one that is brief, the longest commit must not grow at all.
func checkGrowth(t *testing.T, slots int, work func(s *server, size int, count func(step string, action func())), brief ...string) {
	small, large := 40, 120
	if testkit.Thorough() {
		small, large = 100, 1000
	}
	inBubble(t, func(t *testing.T, s *server) {
		before := map[string]dbmeter.Work{}
		for _, size := range []int{small, large} {
			meter := s.metered(slots)
			work(s, size, func(step string, action func()) {
				now := measure(meter, action)
				t.Logf("%s, %d: %d steps each, %d in the longest commit, %.1f writes of a block each",
					step, size, now.Steps/size, now.LongestCommit, float64(now.Runs("UPDATE blocks"))/float64(size))
				if size == small {
					before[step] = now
					return
				}
				noise := now.Steps / 100 // of a statement whose runs depend on who comes first
				for text, statement := range now.Statements {
					assert.LessOrEqual(t, statement.Steps, 2*before[step].Statements[text].Steps*large/small+noise, "%s: %s", step, text)
				}
				if slices.Contains(brief, step) {
					assert.Less(t, now.LongestCommit, 2*before[step].LongestCommit, "%s: the longest commit", step)
				}
			})
		}
	})
}

func TestATreeCostsNoMoreThanItsSubagents(t *testing.T) {
	// With the lead and eight subagents the slots are all taken. So whenever one ends, the rest wait for a slot, and then for their tree again.
	const others = 3
	checkGrowth(t, others+1+8, func(s *server, size int, count func(string, func())) {
		for range others {
			s.send(s.newSession(), "busy")
		}
		lead := s.wideLead()
		s.send(lead, "busy")
		count("spawn", func() { s.spawnMany(lead, size) })
		count("finish", func() { s.finishAll(others + 1) })
		count("hear", func() { s.finishAll(others) })
		require.Equal(s.t, blocks.Idle, s.block(lead).State)

		count("broadcast", func() { s.broadcast(lead, "more") })
		count("patch", func() {
			s.patch(lead, engine.BlockPatch{Archived: new(true), ContinueAfterLimit: new(true), PermissionMode: new(agent.ModePlan)})
		})
		count("stop", func() { s.stop(lead) })
		s.shareWorkingTree()
		require.NoError(s.t, s.Placer.Close()) // so that the trash waits, and shares no commit with the delete
		count("delete", func() { s.delete(lead) })
		count("empty the trash", func() { require.NoError(s.t, s.Env.Blocks.EmptyTrash(s.t.Context())) })
	}, "finish", "hear", "broadcast", "patch", "stop", "delete")
}

func TestASpawnWritesItsLeadOnceAndARefusedOneLooksAtNoTask(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		meter := s.metered(1)
		lead := s.newLead()
		request := delegate.Tasks{Tasks: slices.Repeat([]delegate.Task{{Prompt: "task"}}, 5000)}
		refused := measure(meter, func() {
			_, err := s.Trees.Spawn(t.Context(), lead, delegate.Person, request)
			assert.ErrorContains(t, err, "there are 5000, and one call may start 30")
		})
		assert.Less(t, refused.Runs("SELECT"), 10)

		before := s.block(lead).Version
		s.spawnMany(lead, 30)
		assert.Equal(t, before+1, s.block(lead).Version)
		assert.Equal(t, 30, s.block(lead).Private.BusyChildren)
		assert.Len(t, s.events(lead), 30)
		assert.Equal(t, 1, s.count(`log_chunks WHERE block_id = ?`, lead))
	})
}

func TestASessionCostsNoMoreThanItsTurns(t *testing.T) {
	checkGrowth(t, 1, func(s *server, size int, count func(string, func())) {
		id := s.newSession()
		count("queue", func() {
			for i := range size {
				s.send(id, fmt.Sprint("queued ", i))
			}
		})
		count("steer", func() {
			for i := range size {
				s.steer(id, fmt.Sprint("steer ", i))
			}
			s.do(s.agent().readSteers)
		})
		count("answer", func() { s.finishAll(0) })
		count("converse", func() {
			for i := range size {
				s.send(id, fmt.Sprint("turn ", i))
				s.succeed()
				_, _, err := blocks.ListMessages(s.Env.DB.Read, id, "pending", blocks.Page{Limit: 100})
				require.NoError(s.t, err)
			}
		})
		count("delete", func() { s.delete(id) })
	}, "queue", "steer", "converse")
}

func TestSessionsAndBatchesCostNoMoreThanTheirTurns(t *testing.T) {
	checkGrowth(t, 4, func(s *server, size int, count func(string, func())) {
		var ids []string
		count("sessions", func() {
			for range size {
				ids = append(ids, s.newSession())
				s.send(ids[len(ids)-1], "one")
			}
			s.finishAll(0)
		})
		count("delete the sessions", func() {
			for _, id := range ids {
				s.do(func() { s.delete(id) })
			}
		})
		var batch *batches.Batch
		count("batch", func() {
			var err error
			batch, err = s.Batches.CreateBatch(s.t.Context(), batches.NewBatch{
				Defaults: runspec.Spec{Agent: "demo"},
				Items:    slices.Repeat([]batches.RawItem{{RawMessage: json.RawMessage(`{"prompt": "item"}`)}}, size),
			})
			require.NoError(s.t, err)
			synctest.Wait()
			s.finishAll(0)
			batch, err = s.Batches.Batch(batch.ID)
			require.NoError(s.t, err)
			require.EqualValues(s.t, "done", batch.State)
		})
		count("delete the batch", func() { require.NoError(s.t, s.Batches.DeleteBatch(s.t.Context(), batch.ID, "")) })
	}, "sessions", "delete the sessions")
}

func TestALimitsLineCostsNoMoreThanWhatWaits(t *testing.T) {
	checkGrowth(t, 1, func(s *server, size int, count func(string, func())) {
		newSession := func() string { return s.session(engine.NewSession{ContinueAfterLimit: new(true)}) }
		for range size {
			s.send(newSession(), "task")
		}
		s.refuse(time.Hour)
		require.Equal(s.t, size, s.count(`limit_line`))
		count("reset", func() { s.sleep(time.Hour) })
		count("await the first", func() { s.sleep(time.Duration(size) * time.Second / 10) })
		count("go on", s.answerAll)
		require.Zero(s.t, s.count(`blocks WHERE state != 'idle'`))
	}, "await the first", "go on")
}

func TestScheduledMessagesCostNoMoreThanTheirNumber(t *testing.T) {
	checkGrowth(t, 1, func(s *server, size int, count func(string, func())) {
		id, first := s.newSession(), time.Now().Add(time.Hour)
		count("schedule", func() {
			for i := range size {
				s.post(id, engine.NewMessage{Text: fmt.Sprint("later ", i), NotBefore: new(first.Add(time.Duration(i) * time.Minute))})
			}
		})
		s.sleep(time.Hour - time.Minute)
		count("fall due", func() {
			for i := range size {
				require.WithinDuration(s.t, first.Add(time.Duration(i)*time.Minute), *s.block(id).Reason.Until, 0)
				s.sleep(time.Minute)
				s.succeed()
			}
		})
		require.Equal(s.t, blocks.Idle, s.block(id).State)
	}, "schedule", "fall due")
}

func TestADeletedSessionsTurnsGoInPieces(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		longestCommit := func(turns int) int {
			meter := s.metered(1)
			ids := s.spawn(s.newLead(), "goes", "stays")
			s.finishAll(0)
			for _, id := range ids {
				s.exec(`WITH RECURSIVE more(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM more WHERE i < ?1)
					INSERT INTO turns (block_id, first_seq, last_seq, status, model, started_at, ended_at)
					SELECT ?2, 100 + i, 100 + i, 'ok', '', 0, 0 FROM more`, turns, id)
			}
			s.shareWorkingTree()
			// Each turn of the one ran beside a turn of the other.
			s.exec(`UPDATE turns SET started_at = ?1 + 10 * first_seq, ended_at = ?1 + 10 * first_seq + 5`, time.Now().UnixMilli())
			s.exec(`UPDATE turn_files SET (began_at, ended_at) = (SELECT started_at, ended_at FROM turns WHERE id = turn)`)

			work := measure(meter, func() { s.delete(ids[0]) })
			assert.Equal(t, 1+turns, s.count(`turn_files WHERE block_id = ? AND crowded`, ids[1]))
			assert.Zero(t, s.count(`turns WHERE block_id = ?`, ids[0])+s.count(`former_neighbours`))
			return work.LongestCommit
		}
		few, many := longestCommit(200), longestCommit(1000)
		assert.Less(t, many, few*3/2)
	})
}

func TestAMessagesTextIsWrittenOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		const messages, pagesEach = 4, 256
		meter := s.metered(1)
		id := s.newSession()
		s.send(id, "running")
		text := strings.Repeat("word", pagesEach*1024)
		for i := range messages {
			_, err := s.Engine.Send(id, engine.NewMessage{ID: fmt.Sprint(i), Text: text})
			require.NoError(t, err)
		}
		for _, step := range []struct {
			name   string
			action func()
		}{
			{"hold", s.crash},
			{"release", func() { s.resume(id) }},
			{"withdraw", func() { require.NoError(t, s.Engine.Withdraw(t.Context(), id, "0")) }},
			{"stop", func() { s.stop(id) }},
		} {
			assert.Less(t, measure(meter, step.action).PagesWritten, pagesEach, step.name)
		}
		assert.Equal(t, blocks.MessageDone, s.message(id, "1").State)
		assert.Equal(t, text, s.message(id, "1").Text)
	})
}

func TestAnItemsSpecIsWrittenOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		const pagesEach = 256
		meter := s.metered(1)
		batch := s.batchOf(1, "running", strings.Repeat("word", pagesEach*1024))()
		work := measure(meter, func() {
			cancelled, err := s.Batches.CancelBatch(t.Context(), batch.ID)
			require.NoError(t, err)
			require.Equal(t, 2, cancelled.Counts.Cancelled)
		})
		assert.Less(t, work.PagesWritten, pagesEach)
	})
}

// copyBlock adds so many idle sessions, and as many finished items of a batch.
func (s *server) copyBlock(id string, copies int) {
	for _, kind := range []string{`'session', 'idle', NULL`, `'run', 'done', 'batch'`} {
		s.exec(`WITH RECURSIVE copies(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM copies WHERE i < ?)
			INSERT INTO blocks (id, kind, state, batch_id, root_id, archived, attention, unsettled, progress, private, record)
			SELECT hex(randomblob(8)), `+kind+`, '', false, false, false, progress, private, record FROM copies, blocks WHERE id = ?`, copies, id)
	}
}

func TestADeleteReadsNoOtherBlock(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		removed := 0
		s.config.Local = &worktreeHost{fakeHost: s.host, onCheck: func() {}, onRm: func() { removed++ }}
		meter := s.metered(1)
		cost := func(others int) int {
			id := s.newSession()
			s.copyBlock(id, others)
			s.exec(`INSERT OR IGNORE INTO workspaces (id, worker, repository, path, branch, base, origin, state)
				SELECT id, '', '/repository', iif(id = ?, '/worktree', '/' || id), id, 'refs/heads/main', '{}', 'held' FROM blocks`, id)
			s.exec(`INSERT OR IGNORE INTO workspace_holds (block_id, workspace_id, is_current) SELECT id, id, true FROM blocks`)
			s.exec(`UPDATE blocks SET private = json_set(private, '$.has_attachments', json('true')) WHERE id = ?`, id)
			return measure(meter, func() {
				_, err := s.Engine.PreviewDelete(t.Context(), id)
				require.NoError(t, err)
				require.NoError(t, s.Engine.Delete(t.Context(), id, placement.Discard))
			}).Steps
		}
		few, many := cost(1), cost(500)
		assert.Less(t, many, few*3/2)
		assert.Equal(t, 2, removed)
	})
}

func TestAListReadsOnlyItsPage(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		meter := s.metered(1)
		lead := s.newLead()
		s.spawn(lead, "task")
		s.crash() // so that they need a person
		s.patch(s.newSession(), engine.BlockPatch{Archived: new(true)})
		plain := s.newSession()

		filters := []blocks.Filter{
			{}, {Attention: true}, {Archived: "any"}, {Archived: "true"}, {Attention: true, Archived: "any"}, {Attention: true, BatchID: "any"},
			{State: blocks.Running}, {State: blocks.Idle}, {State: blocks.Idle, Archived: "any"}, {State: blocks.NeedsInput, Archived: "any", BatchID: "any"},
			{ParentID: lead}, {ParentID: lead, Archived: "any"}, {ParentID: "none"}, {Kind: blocks.Session, Archived: "any"},
			{BatchID: "batch"}, {BatchID: "batch", Archived: "any"}, {BatchID: "any", Archived: "any"},
		}
		costs := func(copies int) (steps []int) {
			s.copyBlock(plain, copies)
			for _, filter := range filters {
				steps = append(steps, measure(meter, func() {
					_, _, err := blocks.List(s.Env.DB.Read, filter, blocks.Page{Limit: 10})
					require.NoError(t, err)
				}).Steps)
			}
			return steps
		}
		few, many := costs(20), costs(500)
		for i, filter := range filters {
			assert.Less(t, many[i], 2*few[i], "%+v", filter)
		}
	})
}
