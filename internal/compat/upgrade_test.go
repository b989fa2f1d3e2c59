package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

func TestAnUpgradeFinishesTheTurnsOnTheReleasesWorker(t *testing.T) {
	t.Parallel()
	s, model, was := testkit.NewServer(t), mockmodel.Start(t), newMemories()
	s.Program = testkit.ReleaseBinary(t)
	s.Configure(s.UseEveryCLI(model.URL))
	s.KeepAgents()
	s.Start()
	asking := map[string]testkit.Block{}
	for _, agent := range everyAgent() {
		asking[agent] = s.Block(startAsking(s, was, agent))
	}
	streaming := startStreaming(s, was, "claude")
	lead := was.newBlock(s, "lead", testkit.JSON{"subagents": true})
	s.Ask(lead, "delegate wait "+filepath.Join(s.Dir, "stream"))
	s.WaitState(s.Get("/blocks?parent_id="+lead).Field("blocks.0.id").Str, "running")
	for _, id := range was.IDs {
		was.noteLog(s, id)
	}
	s.Kill9()

	// The space shows whether a checkpoint has been saved again.
	database := s.OpenDatabase()
	database.MustExec(`UPDATE checkpoints SET state = state || ' '`)
	released := savedCheckpoints(t, database)
	s.Program = ""
	letStream(t, s, model)
	s.Start()

	for agent, b := range asking {
		var resaved string
		testkit.WaitFor(t, "today's checkpoint of "+agent, func() bool {
			resaved = savedCheckpoints(t, database)[b.ID]
			return resaved != released[b.ID]
		})
		assert.Empty(t, dropped(released[b.ID], resaved), "the checkpoint of %s", agent)
		require.Equal(t, b.Requests[0], s.WaitRequest(b.ID), agent)
		s.Answer(b.ID, b.Requests[0].RequestID, "allow")
	}
	for agent, b := range asking {
		assert.Equal(t, &event.Result{Status: event.StatusOK, Text: "Done."}, s.WaitSettled(b.ID).Result, agent)
		ran, err := os.ReadFile(filepath.Join(s.Work, agent))
		require.NoError(t, err)
		assert.Equal(t, "ran\n", string(ran), agent)
		assert.Equal(t, "again", s.Ask(b.ID, script(agent, "say again")).Text, agent)
		assert.Equal(t, b.PID(), s.Block(b.ID).PID(), agent)
		assert.Len(t, s.CheckTurns(b.ID), 3, "the turns of %s: before the upgrade, across it, and after", agent)
	}
	assert.Equal(t, event.StatusOK, s.WaitSettled(streaming).Result.Status)
	assert.Equal(t, []string{"One two three " + streamedLast}, s.Events(streaming).Texts(event.TypeText))
	assert.False(t, s.WaitSettled(lead).Interrupted())
	assert.Len(t, s.Events(lead).OfType(event.TypeUser), 2, "its task, and its subagent's answer")
	was.check(t, s)

	var counted int64
	for name, id := range was.IDs {
		if id != lead && !strings.HasPrefix(name, "demo") {
			counted += s.Block(id).Usage.Own.OutputTokens
		}
	}
	assert.Equal(t, model.Usage().OutputTokens, counted)
	assert.Equal(t, "new", s.Ask(was.newBlock(s, "new", nil), "say new").Text, "the old worker starts agents too")
}

func TestAnUpgradeKeepsTheReleasesWorkspacesUntilTheyAreDeleted(t *testing.T) {
	t.Parallel()
	s, was := testkit.NewServer(t), newMemories()
	s.Program = testkit.ReleaseBinary(t)
	s.Start()
	makeWorkspaces(t, s, was)
	s.Program = ""
	s.Restart()
	was.check(t, s)
	deleteWorkspaces(t, s, was)
}

func TestAReleasesWorkerGradesARunInACopyAndRemovesThat(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t, "--cluster-listen", "127.0.0.1:0")
	w := s.NewWorker("old")
	w.Program = testkit.ReleaseBinary(t)
	w.Start()
	run := s.Post("/runs?wait=done", testkit.JSON{
		"agent": "demo", "worker": w.Name, "cwd": w.Work, "copy": true, "prompt": "say hi", "checks": []testkit.JSON{{"command": "true"}},
	})
	assert.Equal(t, "pass", run.Field("result.verdict").Str)
	assert.NoDirExists(t, run.Field("cwd").Str)
}
