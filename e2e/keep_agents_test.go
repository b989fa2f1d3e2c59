package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

func startKeeping(t *testing.T, args ...string) *testkit.Server {
	t.Helper()
	s := testkit.NewServer(t, args...)
	s.UseScripted(t)
	s.KeepAgents()
	s.Start()
	return s
}

func ownWorker(t *testing.T, s *testkit.Server) testkit.Process {
	t.Helper()
	record := testkit.ReadFile(t, s.DataDir, "worker", "worker.json")
	return testkit.FindProcess(t, int(gjson.Get(record, "PID").Int()))
}

// busySession returns a session that is in a turn until the file go exists in dir, and its agent.
func busySession(t *testing.T, s *testkit.Server, settings testkit.JSON, dir string, then ...string) (id, message string, agent testkit.Process) {
	t.Helper()
	id = s.NewBlock(settings)
	message = s.Send(id, testkit.Lines(append([]string{"say before", "await " + filepath.Join(dir, "go")}, then...)...))
	s.WaitEvent(id, event.TypeText, "before")
	return id, message, testkit.FindProcess(t, s.Block(id).PID())
}

func TestClaudeOutlivesAKilledServer(t *testing.T) {
	t.Parallel()
	model := mockmodel.Start(t)
	s := testkit.NewServer(t)
	s.UseClaude(t, model.URL)
	s.KeepAgents()
	s.Start()

	script := func(gate string) string {
		return mockmodel.Script("say One two three", "gate "+gate, "say four five.", "sh echo ran >> "+gate, "say Done.")
	}
	asking, streaming := s.NewBlock(nil), s.NewBlock(testkit.JSON{"permission_mode": "accept_edits"})
	model.Open("asking")
	asked, streamed := s.Send(asking, script("asking")), s.Send(streaming, script("streaming"))
	request := s.WaitRequest(asking)
	s.Dial("block_id=" + streaming).UntilDraft("One two three")
	pids := []int{s.Block(asking).PID(), s.Block(streaming).PID()}

	s.Kill9()
	model.Open("streaming")
	testkit.WaitForFile(t, filepath.Join(s.Work, "streaming"))
	s.Start()

	assert.Equal(t, request, s.WaitRequest(asking))
	s.Answer(asking, request.RequestID, "allow")
	for id, message := range map[string]string{asking: asked, streaming: streamed} {
		assert.Equal(t, event.Result{Status: event.StatusOK, Text: "Done."}, s.WaitResult(id, message))
		assert.Equal(t, []string{"One two three four five.", "Done."}, s.Events(id).Texts(event.TypeText))
		assert.False(t, s.Block(id).Interrupted())
	}
	assert.Equal(t, pids, []int{s.Block(asking).PID(), s.Block(streaming).PID()})
	assert.Equal(t, []event.Type{event.TypeUser, event.TypeText, event.TypeToolCall, event.TypeToolResult, event.TypeText, event.TypeResult},
		s.Events(streaming).Types())
	for _, file := range []string{"asking", "streaming"} {
		assert.Equal(t, "ran\n", testkit.ReadFile(t, s.Work, file))
	}

	undisturbed := s.NewBlock(testkit.JSON{"permission_mode": "accept_edits"})
	s.Ask(undisturbed, script("streaming"))
	want := s.Block(undisturbed).Usage.Own
	assert.Positive(t, want.OutputTokens)
	assert.Equal(t, want, s.Block(streaming).Usage.Own)
	assert.Equal(t, want, s.Block(asking).Usage.Own)
}

func TestEveryDriverGoesOnFromItsCheckpoint(t *testing.T) {
	forEachAgent(t, func(t *testing.T, c *trial) {
		c.Stop()
		c.KeepAgents()
		c.Start()
		id := c.NewBlock(nil)
		socket := c.Dial("block_id=" + id)
		message := c.Send(id, c.script("slow 5ms "+counting, "gate streamed", "sh echo ran | tee ran", "say done"))
		socket.Until("unfinished text", func(f testkit.Frame) bool { return f.Type == "delta" && f.Text != "" })
		pid := c.Block(id).PID()

		c.Kill9()
		c.open("streamed")
		c.Start()
		request := c.WaitRequest(id)
		c.Kill9()
		c.Start()
		c.Answer(id, request.RequestID, "allow")

		assert.Equal(t, event.Result{Status: event.StatusOK, Text: "done"}, c.WaitResult(id, message))
		texts := c.Events(id).Texts(event.TypeText)
		assert.Equal(t, counting, texts[0])
		assert.NotContains(t, texts[1:], counting)
		assert.Len(t, c.Events(id).OfType(event.TypeToolResult), 1)
		assert.Equal(t, "again", c.succeed(id, c.script("say again")).Text)
		assert.Equal(t, pid, c.Block(id).PID())
		c.checkUsage(c.Block(id), 2)
	})
}

func TestKeptOutputArrivesOnceThroughManyKills(t *testing.T) {
	t.Parallel()
	s := startKeeping(t)
	const turns, frames = 6, 400
	id := s.NewBlock(nil)
	var want, prompts []string
	for turn := range turns {
		var script []string
		for frame := range frames {
			want = append(want, fmt.Sprint(turn, ".", frame))
			script = append(script, "say "+want[len(want)-1])
		}
		prompts = append(prompts, testkit.Lines(script...))
		s.Send(id, prompts[turn])
		if turn > 0 {
			s.Kill9() // with the message anywhere between the inbox and its result
			s.Start()
		} else {
			s.WaitSettled(id)
		}
	}
	b := s.WaitSettled(id)
	assert.Equal(t, want, s.Events(id).Texts(event.TypeText))
	assert.EqualValues(t, turns*20, b.Usage.Own.OutputTokens)
	assert.False(t, b.Interrupted())
	processes := s.ScriptedProcesses(t)
	require.Len(t, processes, 1)
	assert.Equal(t, prompts, processes[0].Prompts)
}

func TestKeptAgentsFinishWhileTheServerIsStopped(t *testing.T) {
	t.Parallel()
	s := startKeeping(t)
	id, message, agent := busySession(t, s, nil, s.Work, "say after", "result", "exit 0")
	run := s.Post("/runs", testkit.JSON{"prompt": testkit.Lines("say before", "await "+filepath.Join(s.Work, "go"), "say after")}).Block().ID
	s.WaitEvent(run, event.TypeText, "before")

	s.Stop()
	testkit.WriteFile(t, filepath.Join(s.Work, "go"), "")
	testkit.WaitGone(t, agent)
	s.Env["ADDED_SINCE"] = "yes"
	s.Start()

	assert.Equal(t, "after", s.WaitResult(id, message).Text)
	assert.Equal(t, "after", s.WaitSettled(run).Result.Text)
	b := s.WaitBlock(id, "its exit", func(b testkit.Block) bool { return b.PID() == 0 })
	assert.False(t, b.Interrupted())
	testkit.WaitFor(t, "the worker to discard their output", func() bool {
		streams, _ := filepath.Glob(filepath.Join(s.DataDir, "worker", "jetstream", "*", "streams", "output-*"))
		return len(streams) == 0
	})

	s.Ask(id, "say again")
	if environ, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", s.Block(id).PID())); err == nil {
		assert.Contains(t, strings.Split(string(environ), "\x00"), "ADDED_SINCE=yes", "a new agent has the present server's environment")
	}
}

func TestKeptAgentsEndWithTheirWorker(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		args []string
		end  func(t *testing.T, s *testkit.Server)
	}{
		"killed": {nil, func(t *testing.T, s *testkit.Server) { require.NoError(t, ownWorker(t, s).Kill()) }},
		"stopped by command": {nil, func(t *testing.T, s *testkit.Server) {
			s.Stop()
			output, status := s.Run("worker", "stop")
			require.Zero(t, status, output)
			assert.Empty(t, s.Processes())
		}},
		"abandoned": {[]string{"--keep-for", "1s"}, func(_ *testing.T, s *testkit.Server) {
			s.Kill9()
			s.WaitNoProcesses()
		}},
		"no longer wanted": {nil, func(t *testing.T, s *testkit.Server) {
			s.Stop()
			s.Args = nil
			s.Start()
			assert.Empty(t, s.Processes())
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startKeeping(t, c.args...)
			id, message, agent := busySession(t, s, nil, s.Work)
			if c.end(t, s); !s.Running() {
				s.Start()
			}
			assert.Equal(t, event.StatusInterrupted, s.WaitResult(id, message).Status)
			assert.False(t, agent.Alive())
			assert.True(t, s.Block(id).Interrupted())
			assert.Equal(t, "again", s.Ask(id, "say again").Text)
		})
	}
}

func TestOwnWorkerIsListedAndGoesWhenItKeepsNothing(t *testing.T) {
	t.Parallel()
	s := startKeeping(t)
	listed := s.Get("/workers").Field("workers.0")
	assert.Equal(t, "local", listed.Get("name").String())
	assert.True(t, listed.Get("online").Bool())
	assert.Empty(t, s.Block(s.NewBlock(testkit.JSON{"worker": "local"})).Worker)
	s.Delete("/workers/local").Problem(http.StatusConflict)

	worker := ownWorker(t, s)
	s.Stop()
	assert.False(t, worker.Alive())
}

func TestKeptLeadDelegatesWhileTheServerIsAway(t *testing.T) {
	t.Parallel()
	model := mockmodel.Start(t)
	s := testkit.NewServer(t)
	s.UseClaude(t, model.URL)
	s.KeepAgents()
	s.Start()
	lead := s.NewBlock(testkit.JSON{"subagents": true})
	s.Send(lead, mockmodel.Script("gate lead", `call subagents {"tasks":[{"prompt":"[[gate child ;; say From below.]]"}]}`, "say Delegated."))
	model.AwaitGate(t, "lead")

	s.Kill9()
	model.Open("lead")
	s.Start()
	model.AwaitGate(t, "child")
	s.WaitState(lead, "waiting")
	s.Kill9()
	model.Open("child")
	s.Start()

	assert.False(t, s.WaitSettled(lead).Interrupted())
	assert.Equal(t, `["From below."]`, s.Get("/blocks?parent_id="+lead).Field("blocks.#.result.text").Raw)
	heard := s.Events(lead).Texts(event.TypeUser)
	require.Len(t, heard, 2)
	assert.Contains(t, heard[1], "From below.")
}
