package e2e

import (
	"net/http"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc/ptable"
	"github.com/belay/belay/internal/testkit"
)

// postTogether posts each body at the same moment, and returns the statuses.
func postTogether(s *testkit.Server, path string, bodies ...any) (statuses []int) {
	var replies []<-chan testkit.Response
	for _, body := range bodies {
		replies = append(replies, s.PostAside(path, body))
	}
	for _, reply := range replies {
		statuses = append(statuses, (<-reply).Status)
	}
	return statuses
}

func TestTwoSendsToAStoppedBlockShareOneProcess(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id := s.NewBlock(nil)
	s.Ask(id, "say first")
	s.Control(id, "stop")

	statuses := postTogether(s, "/blocks/"+id+"/messages?wait=true", testkit.JSON{"text": "say a"}, testkit.JSON{"text": "say b"})
	assert.Equal(t, []int{http.StatusOK, http.StatusOK}, statuses)
	processes := s.ScriptedProcesses(t)
	require.Len(t, processes, 2)
	assert.ElementsMatch(t, []string{"say a", "say b"}, processes[1].Prompts)
}

func TestASendWaitsForTheDyingProcessWhichDelaysNobodyElse(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id, other, release := s.NewBlock(nil), s.NewBlock(nil), filepath.Join(s.Dir, "release")
	s.Ask(id, "linger "+release)
	old := testkit.FindProcess(t, s.Block(id).PID())

	stopped := s.PostAside("/blocks/"+id+"/stop", nil)
	testkit.WaitForFile(t, release+".dying")
	message := s.Send(id, "say after")
	assert.Equal(t, "meanwhile", s.Ask(other, "say meanwhile").Text)
	if started := len(s.ScriptedProcesses(t)); old.Alive() {
		assert.Equal(t, 2, started, "one process at a time")
	}

	testkit.WriteFile(t, release, "")
	(<-stopped).Expect(http.StatusOK)
	assert.Equal(t, "after", s.WaitResult(id, message).Text)
	b := s.Block(id)
	assert.True(t, old.Reaped())
	assert.Equal(t, s.ScriptedProcesses(t)[2].PID, b.PID())
	assert.Equal(t, "idle", b.State)
}

func TestNoChildOfAnAgentSurvives(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*testing.T, *testkit.Server, testkit.Block){
		"exit": func(t *testing.T, s *testkit.Server, b testkit.Block) { assert.NotNil(t, s.Ask(b.ID, "exit 0").Error) },
		"stop": func(_ *testing.T, s *testkit.Server, b testkit.Block) { s.Control(b.ID, "stop") },
		"delete": func(_ *testing.T, s *testkit.Server, b testkit.Block) {
			s.Delete("/blocks/" + b.ID).Expect(http.StatusNoContent)
		},
		"shutdown": func(_ *testing.T, s *testkit.Server, _ testkit.Block) { s.Stop() },
		"kill -9 of the server": func(_ *testing.T, s *testkit.Server, _ testkit.Block) {
			s.Kill9()
			s.WaitNoProcesses()
		},
		"kill -9 of the keeper": func(t *testing.T, s *testkit.Server, b testkit.Block) {
			agent, err := ptable.Lookup(b.PID())
			require.NoError(t, err)
			require.NoError(t, syscall.Kill(agent.Parent, syscall.SIGKILL))
			s.WaitBlock(b.ID, "the exit", func(b testkit.Block) bool { return b.PID() == 0 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := testkit.StartWithScripted(t)
			id, plain, detached := s.NewBlock(nil), filepath.Join(s.Dir, "plain"), filepath.Join(s.Dir, "detached")
			s.Ask(id, testkit.Lines("spawn "+plain, "setsid "+detached))
			b := s.Block(id)
			tree := []testkit.Process{testkit.FindProcess(t, b.PID()), testkit.WaitForPIDFile(t, plain), testkit.WaitForPIDFile(t, detached)}

			end(t, s, b)
			for _, process := range tree {
				assert.False(t, process.Alive())
				if name != "kill -9 of the keeper" { // whose orphans are init's to reap
					assert.True(t, process.Reaped())
				}
			}
		})
	}
}

func TestAnAgentThatIgnoresEverythingStillSettles(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	cancelled, stopped, silent := s.NewBlock(nil), s.NewBlock(nil), s.NewBlock(nil)
	start := func(id string, script ...string) testkit.Process {
		s.Send(id, testkit.Lines(script...))
		return testkit.WaitForPIDFile(t, filepath.Join(s.Work, id))
	}
	agents := []testkit.Process{start(cancelled, "stubborn", "touch "+cancelled, "hang"), start(stopped, "stubborn", "touch "+stopped, "hang")}
	s.OnStart(t, "stubborn", "touch "+silent, "hang") // it never prints a frame
	agents = append(agents, start(silent, "say never"))
	s.OnStart(t)

	var group sync.WaitGroup
	for _, path := range []string{cancelled + "/cancel", stopped + "/stop", silent + "/stop"} {
		group.Go(func() { assert.Equal(t, []int{http.StatusOK}, postTogether(s, "/blocks/"+path, nil)) })
	}
	group.Wait()
	for i, id := range []string{cancelled, stopped, silent} {
		assert.True(t, agents[i].Reaped())
		assert.Equal(t, event.StatusCancelled, s.Block(id).Result.Status)
		assert.Equal(t, "next", s.Ask(id, "say next").Text)
	}
}

func TestACLIThatExitsAtOnceIsExplained(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	s.OnStart(t, "err error: unknown option --verbose", "exit 1")
	id := s.NewBlock(nil)
	failure := s.Ask(id, "hello").Error
	assert.Equal(t, event.CodeCrashed, failure.Code)
	for _, part := range []string{"claude", "code 1", "error: unknown option --verbose"} {
		assert.Contains(t, failure.Message, part)
	}
	assert.Len(t, s.ScriptedProcesses(t), 1)
	assert.Zero(t, s.Block(id).PID())
}

func TestMaxAgentsQueuesABlockUntilAnIdleOneGivesWay(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t, "--max-agents", "1")
	first, second := s.NewBlock(nil), s.NewBlock(nil)
	s.Send(first, "await go")
	s.WaitBlock(first, "a process", func(b testkit.Block) bool { return b.PID() != 0 })
	message := s.Send(second, "say my turn")
	assert.Equal(t, "queued", s.WaitBlock(second, "a reason", func(b testkit.Block) bool { return b.Reason != nil }).State)

	testkit.WriteFile(t, filepath.Join(s.Work, "go"), "")
	assert.Equal(t, "my turn", s.WaitResult(second, message).Text)
	b := s.WaitBlock(first, "its exit", func(b testkit.Block) bool { return b.PID() == 0 })
	assert.Equal(t, event.StatusOK, b.Result.Status)
	assert.Equal(t, "back", s.Ask(first, "say back").Text)
	assert.Empty(t, s.Events(first).OfType(event.TypeDivider))
}

func TestAnAgentGetsNeitherBelaysSettingsNorAnEnclosingAgentsMarkers(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	s.Env["BELAY_TOKEN"], s.Env["CLAUDECODE"], s.Env["USERS_OWN"] = "a-made-up-token", "1", "kept"
	s.Start()
	id := s.NewBlock(testkit.JSON{"permission_mode": "bypass"})
	s.Ask(id, "run env")
	env := string(s.WaitEvent(id, event.TypeToolResult, "").Output)
	assert.Contains(t, env, "USERS_OWN=kept")
	assert.NotContains(t, env, "CLAUDECODE")
	assert.NotContains(t, env+s.Log(), "a-made-up-token")
}
