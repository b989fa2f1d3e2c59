package e2e

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "github.com/mattn/go-sqlite3" // to inject a fault
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

// slowTree is a lead over a subagent that waits for two more. One of those dies only once it is let.
type slowTree struct {
	*testkit.Server
	lead, middle, slow, quick string
	gate                      string
	let                       func()
	command                   testkit.Process // that the slow one has started
}

func growSlowTree(t *testing.T) slowTree {
	t.Helper()
	r := slowTree{Server: testkit.StartWithScripted(t)}
	r.gate, r.let = newGate(t, r.Server, "exit")
	pidFile := filepath.Join(r.Dir, "command")
	r.lead = r.NewBlock(testkit.JSON{"agent": "demo", "subagents": true})
	r.middle = startTasks(r.Server, r.lead, task("middle", delegating(
		with(task("slow", testkit.Lines("linger "+r.gate, "setsid "+pidFile, "hang"), 0), "agent", "claude"),
		task("quick", "hang", 0)), 3))[0].ID
	r.slow, r.quick = subagent(t, r.Server, r.lead, "slow"), subagent(t, r.Server, r.lead, "quick")
	r.command = testkit.WaitForPIDFile(t, pidFile)
	waitAtWork(r.Server, r.quick)
	r.WaitState(r.middle, "waiting")
	r.WaitState(r.lead, "waiting")
	return r
}

func (r slowTree) assertDrained(t *testing.T) {
	t.Helper()
	assert.False(t, r.command.Alive())
	for _, b := range treeOf(r.Server, r.middle) {
		assert.Equal(t, "idle", b.State, b.Name)
		assert.Zero(t, b.PID(), b.Name)
		assert.False(t, b.Attention, b.Name)
	}
	assert.Len(t, r.Messages(r.middle), 1, "a lead inside the subtree was woken")
}

func TestStopDrainsTheTreeAndWakesNobody(t *testing.T) {
	t.Parallel()
	r := growSlowTree(t)
	before := len(r.Messages(r.lead))
	stopped := r.PostAside("/blocks/"+r.lead+"/stop", nil)

	testkit.WaitForFile(t, r.gate+".dying")
	assert.Equal(t, "stopping", postTasks(r.Server, r.middle, task("late", "hang", 0)).Problem(http.StatusConflict).Code)
	assert.Empty(t, stopped, "it reported before the tree was gone")
	r.let()
	assert.Equal(t, "idle", (<-stopped).Block().State)
	assert.Empty(t, r.Processes())
	r.assertDrained(t)
	assert.Len(t, r.Messages(r.lead), before)

	r.Send(r.lead, "delegate say afresh")
	r.WaitSettled(r.lead)
	assert.Len(t, r.Messages(r.lead), before+2)
}

func TestStopSubagentReportsOnceDrained(t *testing.T) {
	t.Parallel()
	r := growSlowTree(t)
	assert.Contains(t, r.Ask(r.lead, toolCall("stop_subagent", testkit.JSON{"name": "middle"})).Text, "is being stopped")
	testkit.WaitForFile(t, r.gate+".dying")
	assert.Equal(t, "waiting", r.Block(r.lead).State)
	r.let()
	r.WaitSettled(r.lead)
	r.assertDrained(t)
	assert.Contains(t, completionOf(t, r.Server, r.lead, "middle"), "was stopped")
	assert.Contains(t, r.Ask(r.lead, toolCall("stop_subagent", testkit.JSON{"name": "middle"})).Text, "already finished")
}

func TestNothingStartsAFinishedSubagentInsideAStop(t *testing.T) {
	t.Parallel()
	r := growSlowTree(t)
	r.Post("/blocks/"+r.quick+"/stop", nil).Expect(http.StatusOK)
	r.WaitEvent(r.middle, event.TypeUser, "Subagent quick was stopped")
	r.Ask(r.lead, toolCall("stop_subagent", testkit.JSON{"name": "middle"}))
	testkit.WaitForFile(t, r.gate+".dying")

	refused := r.Ask(r.lead, toolCall("message_subagent", testkit.JSON{"name": "quick", "message": "hang"}))
	assert.Contains(t, refused.Text, "is being stopped")
	assert.Equal(t, "stopping", postTasks(r.Server, r.quick, task("late", "hang", 0)).Problem(http.StatusConflict).Code)
	r.let()
	r.WaitSettled(r.lead)
	assert.Len(t, r.Messages(r.quick), 1)
}

func TestStopOutlivesKill9(t *testing.T) {
	t.Parallel()
	r := growSlowTree(t)
	r.Ask(r.lead, toolCall("stop_subagent", testkit.JSON{"name": "middle"}))
	r.Kill9()
	r.let()
	r.Start()
	r.WaitBlock(r.lead, "the held completion", func(b testkit.Block) bool { return b.Pending == 1 })
	r.Post("/blocks/"+r.lead+"/resume?wait=true", nil).Expect(http.StatusOK)
	r.assertDrained(t)
	assert.Contains(t, completionOf(t, r.Server, r.lead, "middle"), "was stopped")
}

func TestDeleteTakesTheSubtreeAndTellsItsLead(t *testing.T) {
	t.Parallel()
	r := growSlowTree(t)
	r.let()
	r.Delete("/blocks/" + r.middle).Expect(http.StatusNoContent)
	assert.False(t, r.command.Alive())
	r.Get("/blocks/" + r.quick).Problem(http.StatusNotFound)
	top := r.WaitSettled(r.lead)
	assert.Contains(t, completionOf(t, r.Server, r.lead, "middle"), "was stopped")
	assert.Len(t, treeOf(r.Server, r.lead), 1)
	assert.Equal(t, top.Usage.Subtree, totalUsage(r.Server))
}

func TestNoChildSlipsPastAStop(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	lead := s.NewBlock(testkit.JSON{"subagents": testkit.JSON{"max_total": 1000, "concurrency": 2}})
	calls := make([]string, 100)
	for i := range calls {
		calls[i] = "delegate hang"
	}
	for range 3 {
		had := len(treeOf(s, lead))
		s.Send(lead, testkit.Lines(calls...))
		testkit.WaitFor(t, "the first subagents", func() bool { return len(treeOf(s, lead)) > had+2 })
		s.Control(lead, "stop")
		tree := treeOf(s, lead)
		assert.Equal(t, len(tree), countState(tree, "idle"))
		assert.Empty(t, s.Processes())
	}
	assert.Len(t, s.Messages(lead), 3)
}

func TestOneResumeReachesTheWholeTree(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*testkit.Server){"kill -9": (*testkit.Server).Kill9, "shutdown": (*testkit.Server).Stop} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := testkit.StartServer(t)
			lead := s.NewBlock(testkit.JSON{"subagents": testkit.JSON{"concurrency": 1}})
			done := startTasks(s, lead, task("done", "say early", 0))[0].ID
			s.WaitSettled(lead)
			middle := startTasks(s, lead, task("middle", "say ready", 2))[0].ID
			s.WaitSettled(lead)
			running := startTasks(s, middle, task("running", "hang", 0))[0].ID
			waitAtWork(s, running)
			queued := startTasks(s, middle, task("queued", "say at last", 0))[0].ID
			s.Send(lead, "hang")
			waitAtWork(s, lead)

			end(s)
			s.Start()
			assert.Equal(t, 5, countState(treeOf(s, lead), "idle"))
			assert.Len(t, s.Messages(middle), 1, "a cut subagent sends no completion")
			assert.Contains(t, s.Get("/blocks/"+lead+"?wait=true").Expect(http.StatusAccepted).Block().Reason.Message, queued)

			assert.Contains(t, s.Post("/blocks/"+lead+"/resume", nil).Message().Text, "already started these subagents: done, middle")
			top := s.WaitSettled(lead)
			assert.Contains(t, completionOf(t, s, middle, "running"), "has finished")
			assert.Contains(t, completionOf(t, s, middle, "queued"), "at last")
			assert.Len(t, heardFrom(s, lead, "middle"), 2+len(waitingNotices(s, lead)))
			assert.Len(t, s.Events(done).OfType(event.TypeResult), 1)
			assert.Equal(t, top.Usage.Subtree, totalUsage(s))
			for _, b := range treeOf(s, lead) {
				assert.False(t, b.Attention, b.Name)
			}
		})
	}
}

func waitingNotices(s *testkit.Server, lead string) (notices testkit.Events) {
	for _, ev := range s.Events(lead).OfType(event.TypeSubagent) {
		if ev.Status == "waiting" {
			notices = append(notices, ev)
		}
	}
	return notices
}

func TestCompletionIsHeldForALeadThatIsStillCut(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	lead := newLead(s)
	started := startTasks(s, lead, task("first", "hang", 0), task("second", "hang", 0))
	waitAtWork(s, started[0].ID, started[1].ID)
	s.Kill9()
	s.Start()

	s.Post("/blocks/"+started[0].ID+"/resume?wait=true", nil).Expect(http.StatusOK)
	held := s.Messages(lead)
	require.Len(t, held, 1)
	assert.Equal(t, "held", held[0].State)

	s.Send(lead, toolCall("message_subagent", testkit.JSON{"name": "second", "message": "say and this"}))
	s.WaitSettled(lead)
	assert.Contains(t, completionOf(t, s, lead, "first"), "has finished")
	assert.Contains(t, completionOf(t, s, lead, "second"), "and this")
}

func TestLateOutputOfAFinishedSubagentChangesNothing(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	exit, let := newGate(t, s, "exit")
	spoken := filepath.Join(s.Dir, "spoken")
	lead := s.NewBlock(testkit.JSON{"agent": "demo", "subagents": true})
	child := startTasks(s, lead, with(task("child", testkit.Lines("linger "+exit, "say the answer", "result",
		"await "+exit+".dying", "init", "say an afterthought", "result", "await "+s.Dir, "touch "+spoken), 0), "agent", "claude"))[0].ID
	testkit.WaitForFile(t, spoken)
	let()

	b := s.WaitBlock(child, "its exit", func(b testkit.Block) bool { return b.PID() == 0 })
	s.WaitSettled(lead)
	assert.Equal(t, "the answer", b.Result.Text)
	assert.EqualValues(t, 100, b.Usage.Own.InputTokens)
	assert.Contains(t, completionOf(t, s, lead, "child"), "the answer")
}

func TestStorageFailureLeavesNoSubagentUntracked(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	database := s.OpenDatabase()
	_, err := database.ExecContext(t.Context(), `
		CREATE TRIGGER fault_at_launch BEFORE INSERT ON message_texts WHEN new.text = 'doomed' BEGIN SELECT RAISE(ABORT, 'injected'); END;
		CREATE TRIGGER fault BEFORE INSERT ON messages WHEN new.sender = 'unlucky' BEGIN SELECT RAISE(ABORT, 'injected'); END`)
	require.NoError(t, err)

	lead := newLead(s)
	postTasks(s, lead, task("first", "hang", 0), task("second", "doomed", 0)).Problem(http.StatusInternalServerError)
	assert.Len(t, treeOf(s, lead), 1, "a failure at launch takes the siblings along")
	assert.Empty(t, s.Processes())

	gate, open := newGate(t, s, "finish")
	started := startTasks(s, lead, task("unlucky", "wait "+gate, 0), task("sibling", "hang", 0))
	waitAtWork(s, started[0].ID, started[1].ID)
	unlucky := testkit.FindProcess(t, s.Block(started[0].ID).PID())
	open()
	testkit.WaitGone(t, unlucky)
	assert.Nil(t, s.Block(started[0].ID).Result, "a result was stored without its completion")

	_, err = database.ExecContext(t.Context(), `DROP TRIGGER fault`)
	require.NoError(t, err)
	s.WaitEvent(lead, event.TypeUser, "unlucky")
	assert.Contains(t, completionOf(t, s, lead, "unlucky"), "(storage)")
	assert.Equal(t, "running", s.Block(started[1].ID).State)
	s.Control(lead, "stop")
	assert.Empty(t, s.Processes())
}

// The server is killed again and again, wherever the tree happens to be.
func TestEveryCompletionArrivesOnceWheneverTheServerIsKilled(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	lead := s.NewBlock(testkit.JSON{"subagents": testkit.JSON{"concurrency": 3}})
	leaf := testkit.JSON{"prompt": "say done"}
	startTasks(s, lead, slices.Repeat([]testkit.JSON{task("", delegating(leaf, leaf, leaf), 3)}, 4)...)
	for range 5 {
		before := totalUsage(s).InputTokens
		testkit.WaitFor(t, "two more turns", func() bool { return totalUsage(s).InputTokens >= before+200 || s.Block(lead).State == "idle" })
		s.Kill9()
		s.Start()
		s.Post("/blocks/"+lead+"/resume", nil).Block()
	}
	assert.Equal(t, s.WaitSettled(lead).Usage.Subtree, totalUsage(s))

	tree := treeOf(s, lead)
	memories := map[string]string{} // what each lead's own conversation holds
	for _, b := range tree[1:] {
		assert.Equal(t, event.StatusOK, b.Result.Status, b.Name)
		if memories[b.ParentID] == "" {
			memories[b.ParentID] = s.Ask(b.ParentID, "recall").Text
		}
		assert.Equal(t, 1, strings.Count(memories[b.ParentID], "Subagent "+b.Name+" has finished"), b.Name)
	}
}
