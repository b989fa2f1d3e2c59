package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

func TestARejectedResumeIsRecoveredOnceHoweverItIsReported(t *testing.T) {
	t.Parallel()
	const (
		strangersID = "99999999-9999-4999-8999-999999999999"
		words       = "No conversation found with session ID: {id}"
		onStderr    = "err " + words
		failure     = `out {"type":"result","subtype":"error_during_execution","is_error":true,"num_turns":0,"session_id":"` + strangersID + `"`
		onStdout    = failure + `,"errors":["` + words + `"]}`
	)
	s := testkit.StartWithScripted(t)
	for name, commands := range map[string][]string{
		"stderr only":                   {onStderr, "exit 1"},
		"stdout only":                   {onStdout, "exit 1"},
		"stdout, by its reason only":    {failure + `,"startup_failure_reason":"resume_target_not_found"}`, "exit 1"},
		"stderr, then stdout":           {onStderr, onStdout, "exit 1"},
		"stdout, then stderr":           {onStdout, onStderr, "exit 1"},
		"a bare failure, then stderr":   {failure + "}", "err-flood 1000", onStderr, "exit 1"},
		"stderr, and a clean exit":      {onStderr, "exit 0"},
		"stderr, and no exit":           {"stubborn", onStderr, "hang"},
		"stderr, after a greeting":      {"init", onStderr, "exit 1"},
		"another conversation, unasked": {"init " + strangersID},
	} {
		t.Run(name, func(t *testing.T) {
			c, earlier := s.For(t), len(s.ScriptedProcesses(t))
			s.OnResume(t, commands...)
			stale := uuid.NewString()
			id := c.NewBlock(testkit.JSON{"session_id": stale})
			assert.Equal(t, "answered", c.Ask(id, "say answered").Text)

			processes := s.ScriptedProcesses(t)[earlier:]
			require.Len(t, processes, 2)
			assert.Subset(t, processes[0].Args, []string{"--resume", stale})
			assert.NotContains(t, processes[1].Args, "--resume")
			assert.Equal(t, []string{"say answered"}, processes[1].Prompts)

			b, events := c.Block(id), c.Events(id)
			assert.True(t, b.ResumeFailed())
			assert.NotContains(t, []string{"", stale, strangersID}, b.SessionID())
			assert.Equal(t, []event.Outcome{event.DividerFresh}, events.Outcomes(event.TypeDivider))
			assert.Len(t, events.OfType(event.TypeUser), 1)
			assert.Len(t, events.OfType(event.TypeResult), 1)
			assert.NotContains(t, string(event.JSON(events)), "No conversation found")
		})
	}
}

func TestAResumeThatFailsForAnotherReasonKeepsItsConversation(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	s.OnResume(t, `out {"type":"result","subtype":"error_during_execution","is_error":true,"errors":["Settings are broken"]}`, "exit 1")
	session := uuid.NewString()
	id := s.NewBlock(testkit.JSON{"session_id": session})
	assert.Contains(t, s.Ask(id, "hello").Error.Message, "Settings are broken")
	assert.Equal(t, session, s.Block(id).SessionID())
	assert.False(t, s.Block(id).ResumeFailed())
}

func TestClaudeKilledBeforeSavingAnythingTakesTheNextMessage(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)
	tab := s.Dial("")
	first := s.Send(id, "The code word is quokka. "+mockmodel.Script("hang"))
	b := tab.UntilBlock(id, "a session id", func(b testkit.Block) bool { return b.SessionID() != "" })
	require.NoError(t, syscall.Kill(b.PID(), syscall.SIGKILL))
	assert.Equal(t, event.CodeCrashed, s.WaitResult(id, first).Error.Code)

	// The CLI may have been quicker than the kill. This is the stub that it leaves when it is not.
	files, _ := filepath.Glob(filepath.Join(s.Home, ".claude", "projects", "*", b.SessionID()+".jsonl"))
	for _, file := range files {
		require.NoError(t, os.WriteFile(file, []byte(`{"type":"queue-operation","sessionId":"`+b.SessionID()+`"}`+"\n"), 0o600))
	}

	assert.Equal(t, "Here.", s.Ask(id, mockmodel.Script("say Here.")).Text)
	assert.Equal(t, 1, model.LastRequest(t).Count("quokka"))
	assert.False(t, s.Block(id).ResumeFailed())
}
