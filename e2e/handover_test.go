package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestAForkOfARunningBlockLeavesItRunning(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)
	s.Ask(id, "The code word is marzipan.")
	message := s.Send(id, "[[sh touch made ;; say Done.]]")
	request := s.WaitRequest(id)

	for _, field := range []string{"agent", "worker"} {
		assert.Contains(t, s.Post("/blocks/"+id+"/fork", testkit.JSON{field: "another"}).Problem(422).Detail, field)
	}
	fork := s.Post("/blocks/"+id+"/fork", testkit.JSON{"name": "aside"}).Block()
	assert.Equal(t, []any{"aside", "idle", 0}, []any{fork.Name, fork.State, len(fork.Requests)})
	assert.Equal(t, []event.Outcome{event.Expired}, s.Events(fork.ID).Outcomes(event.TypeRequestResolved))
	require.Equal(t, event.StatusOK, s.Ask(fork.ID, "What was the word? [[say That one.]]").Status)
	assert.Equal(t, 1, model.LastRequest(t).Count("marzipan"))
	assert.NoFileExists(t, filepath.Join(s.Work, "made"))

	s.Answer(id, request.RequestID, "allow")
	assert.Equal(t, "Done.", s.WaitResult(id, message).Text)
	assert.False(t, model.LastRequest(t).Contains("What was the word?"))
}

// inTerminal runs a block's terminal command for one prompt, as its user would.
func inTerminal(t *testing.T, s *testkit.Server, command, prompt string) {
	t.Helper()
	shell := exec.CommandContext(t.Context(), "/bin/sh", "-c", command+" --print")
	shell.Env, shell.Stdin = s.Environ(), strings.NewReader(prompt)
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestTurnsAddedInATerminalReachTheTranscriptAndTheModel(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(testkit.JSON{"cwd": s.Mkdir(t, `it's $(odd) \ "here"`)})
	assert.Equal(t, "no_conversation", s.Get("/blocks/"+id+"/terminal").Problem(409).Code)
	prompts := []string{"The code word is marzipan."}
	s.Ask(id, prompts[0])
	command := s.Get("/blocks/" + id + "/terminal").Field("command").Str

	for _, meanwhile := range []struct {
		name   string
		before func()
		after  func()
	}{
		{name: "with the process live"},
		{name: "before a stop", after: func() { s.Control(id, "stop") }},
		{name: "before a crash", after: func() { s.Kill9(); s.WaitNoProcesses(); s.Start() }},
		{name: "after the file was lost", before: func() {
			s.Control(id, "stop")
			require.NoError(t, os.RemoveAll(claudeProjects(s)))
			s.Get("/blocks/" + id + "/terminal").Expect(http.StatusOK)
		}, after: func() {
			s.Post("/blocks/"+id+"/sync", nil).Expect(http.StatusOK)
			s.Post("/blocks/"+id+"/sync", nil).Expect(http.StatusOK)
			assert.Equal(t, prompts, s.Events(id).Texts(event.TypeUser))
		}},
	} {
		if meanwhile.before != nil {
			meanwhile.before()
		}
		prompts = append(prompts, "In a terminal, "+meanwhile.name+".")
		inTerminal(t, s, command, prompts[len(prompts)-1])
		if meanwhile.after != nil {
			meanwhile.after()
		}
		prompts = append(prompts, "Back in Belay, "+meanwhile.name+".")
		require.Equal(t, event.StatusOK, s.Ask(id, prompts[len(prompts)-1]).Status)
		require.Equal(t, prompts, s.Events(id).Texts(event.TypeUser))
		for _, prompt := range prompts {
			require.Equal(t, 1, model.LastRequest(t).Count(prompt), "%s: %s", meanwhile.name, prompt)
		}
	}
	assert.Len(t, s.Events(id).OfType(event.TypeText), len(prompts))
}
