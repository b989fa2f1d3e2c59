package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

const (
	scriptedToolCall   = `out {"type":"assistant","message":{"id":"m","content":[{"type":"tool_use","id":"c1","name":"Bash","input":{"command":"make"}}]}}`
	scriptedToolResult = `out {"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"c1","content":"built"}]}}`
)

func isStalled(b testkit.Block) bool { return b.Reason != nil && b.Reason.Code == event.ReasonStalled }

func TestOnlyUnexplainedSilenceIsAStall(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t, "--stall-after", "1s")
	gate, open := newGate(t, s, "speak")
	inTool, asking, silent := s.NewBlock(nil), s.NewBlock(nil), s.NewBlock(nil)
	s.Send(inTool, testkit.Lines(scriptedToolCall, "hang"))
	s.WaitEvent(inTool, event.TypeToolCall, "make")
	s.Send(asking, testkit.Lines(scriptedPermissionRequest, "read"))
	s.WaitRequest(asking)
	s.Send(silent, testkit.Lines(scriptedToolCall, scriptedToolResult, "await "+gate, scriptedToolCall, "hang"))

	b := s.WaitBlock(silent, "the stall", isStalled) // by when the others have been silent for longer
	assert.True(t, b.Attention)
	assert.Equal(t, "running", b.State)
	assert.Nil(t, s.Block(inTool).Reason)
	assert.Nil(t, s.Block(asking).Reason)

	open()
	assert.Equal(t, b.PID(), s.WaitBlock(silent, "the flag to go", func(b testkit.Block) bool { return b.Reason == nil }).PID())
}

func TestStalledSubagentIsEndedDespiteHeartbeats(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t, "--stall-after", "2s")
	beats := "#!/bin/sh\n" + `echo '{"type":"system","subtype":"init","session_id":"3f0c1c1e-7b1a-4c57-9d55-0d6f4f3c2a11"}'
while sleep 0.1; do echo '{"type":"keep_alive"}'; echo 'still here' >&2; done`
	s.Configure("[agents.beating]\ndriver = \"claude\"\ncommand = \"/bin/sh\"\nargs = [\"" + filepath.Join(s.Dir, "beats") + "\"]\n")
	testkit.WriteFile(t, filepath.Join(s.Dir, "beats"), beats)
	s.Restart()

	lead := newLead(s)
	middle := startTasks(s, lead, task("middle", "say ready", 2))[0].ID
	s.WaitSettled(lead)
	started := startTasks(s, middle, task("in a tool", testkit.Lines(scriptedToolCall, "hang"), 0))
	s.WaitEvent(started[0].ID, event.TypeToolCall, "make")
	stuck := startTasks(s, middle, with(task("stuck", "go", 0), "agent", "beating"))[0].ID

	assert.Equal(t, event.CodeStalled, s.WaitSettled(stuck).Result.Error.Code)
	s.WaitEvent(middle, event.TypeUser, "has made no progress for 2s")
	assert.Nil(t, s.WaitState(middle, "waiting").Reason, "a wait for children is no stall")
	assert.Equal(t, "running", s.Block(started[0].ID).State)
}

func TestSubagentThatDoesNotStartIsTriedThreeTimes(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t, "--start-timeout", "1s")
	s.OnStart(t, "err waiting for the keychain", "hang")
	lead := newLead(s)
	child := startTasks(s, lead, task("child", "say never", 0))[0].ID

	assert.Equal(t, event.CodeStalled, s.WaitSettled(child).Result.Error.Code)
	assert.Equal(t, []event.Status{"running", "error"}, statusesOf(s, lead, "child"))
	assert.Regexp(t, `(?s)has not started in 1s.*waiting for the keychain`, s.Messages(lead)[0].Text)
	assert.Equal(t, 3, len(s.Events(child).OfType(event.TypeStderr)))
	assert.Len(t, s.Events(child).OfType(event.TypeUser), 1)
}
