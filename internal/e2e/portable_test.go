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
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// A conversation is lost, forked, moved and adopted in turn, so that each CLI starts as seldom as can be.
func TestEveryCLIsConversationIsRestoredForkedMovedAndAdopted(t *testing.T) {
	t.Parallel()
	for name, cli := range map[string]struct {
		install func(*testkit.Sandbox, testing.TB, string) string
		storage string
	}{
		"claude": {(*testkit.Sandbox).UseClaude, ".claude/projects"},
		"codex":  {(*testkit.Sandbox).UseCodex, ".codex/sessions"},
		"pi":     {(*testkit.Sandbox).UsePi, ".pi/agent/sessions"},
		"gemini": {(*testkit.Sandbox).UseGemini, ".gemini/tmp"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			model, s := mockmodel.Start(t), testkit.NewServer(t)
			cli.install(s.Sandbox, t, model.URL)
			s.Start()
			id := s.NewBlock(testkit.JSON{"agent": name})
			askAllowing(t, s, id, codeWordTurn)
			session := s.Control(id, "stop").SessionID()

			require.NoError(t, os.RemoveAll(filepath.Join(s.Home, cli.storage)))
			askAllowing(t, s, id, "After the loss.")
			assertRealPast(t, model.LastRequest(t))
			assertDividers(t, s, id, event.DividerResumed)
			assertNoBanner(t, s, id)
			prompts := []string{codeWordTurn, "After the loss."}

			fork := s.Post("/blocks/"+id+"/fork", nil).Expect(http.StatusCreated).Block()
			assert.Zero(t, fork.Usage.Own.Tokens())
			assert.Equal(t, s.Events(id), s.Events(fork.ID))
			s.Delete("/blocks/" + id).Expect(http.StatusNoContent)
			askAllowing(t, s, fork.ID, "Only in the fork.")
			assertRealPast(t, model.LastRequest(t))
			assert.Equal(t, 1, model.LastRequest(t).Count("After the loss."))
			fork = s.Control(fork.ID, "stop")
			assertDividers(t, s, fork.ID, event.DividerResumed)
			assert.NotEqual(t, session, fork.SessionID())
			assert.Equal(t, s.Events(fork.ID).OfType(event.TypeResult)[0].Usage.OutputTokens/2, fork.Usage.Own.OutputTokens, "one model call")

			listed := s.Get("/cli-sessions").Field(`sessions.#(session_id=="` + session + `")`)
			assert.Equal(t, name, listed.Get("agent").Str)
			assert.Equal(t, s.Work, listed.Get("cwd").Str)
			assert.Contains(t, listed.Get("title").Str, "marzipan")
			adopted := s.Post("/blocks", testkit.JSON{"agent": name, "session_id": session}).Expect(http.StatusCreated).Block()
			assert.Equal(t, s.Work, adopted.Cwd)
			events := s.Events(adopted.ID)
			assert.Equal(t, prompts, events.Texts(event.TypeUser))
			assert.Equal(t, []event.Type{"user", "tool_call", "tool_result", "text", "user", "text"}, events.Types())

			moved := s.Work + "-moved"
			require.NoError(t, os.Rename(s.Work, moved))
			s.Patch("/blocks/"+adopted.ID, testkit.JSON{"cwd": moved}).Expect(http.StatusOK)
			askAllowing(t, s, adopted.ID, "[[sh pwd]]")
			request := model.LastRequest(t)
			assert.Contains(t, request.Last(mockmodel.RoleToolResult), moved)
			assert.Equal(t, 1, request.Count("tool-42"))
			assert.False(t, request.Contains("Only in the fork."))
			s.Control(adopted.ID, "stop")
			s.Post("/blocks/"+adopted.ID+"/sync", nil).Expect(http.StatusOK)
			assertDividers(t, s, adopted.ID)
			assert.Equal(t, append(prompts, "[[sh pwd]]"), s.Events(adopted.ID).Texts(event.TypeUser))
			assert.False(t, request.Contains(recordTag))
		})
	}
}

func TestAForkOntoAnotherAgentCarriesTheRecord(t *testing.T) {
	t.Parallel()
	model, s := mockmodel.Start(t), testkit.NewServer(t)
	s.UseClaude(t, model.URL)
	s.UseCodex(t, model.URL)
	s.Start()
	id := s.NewBlock(testkit.JSON{"agent": "claude", "model": "sonnet"})
	askAllowing(t, s, id, codeWordTurn)

	fork := s.Post("/blocks/"+id+"/fork", testkit.JSON{"agent": "codex"}).Expect(http.StatusCreated).Block()
	assert.Equal(t, "codex", fork.Agent)
	assert.Empty(t, fork.Model)
	askAllowing(t, s, fork.ID, "What was the word?")
	request := model.LastRequest(t)
	assert.Contains(t, request.Path, "responses")
	for _, part := range []string{recordTag, "marzipan", "tool-42", "Noted."} {
		assert.Contains(t, request.Prompt(), part)
	}
	askAllowing(t, s, fork.ID, "And on.")
	assert.Equal(t, 1, model.LastRequest(t).Count(recordTag))
	assertDividers(t, s, fork.ID, event.DividerContinued)
	assertNoBanner(t, s, fork.ID)
	assert.Contains(t, s.Post("/blocks/"+id+"/fork", testkit.JSON{"agent": "nobody"}).Problem(422).Detail, "agent")
}

func TestAForkOfARunningBlockLeavesItRunning(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)
	s.Ask(id, "The code word is marzipan.")
	message := s.Send(id, "[[sh touch made ;; say Done.]]")
	request := s.WaitRequest(id)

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
