package e2e

import (
	"fmt"
	"net/http"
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

func TestOnlyARateLimitExcusesRetries(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t, "--stall-after", "500ms")
	retry := func(status int, cause string) string {
		return fmt.Sprintf(`out {"type":"system","subtype":"api_retry","error_status":%d,"error":%q,"retry_delay_ms":3600000}`, status, cause)
	}
	limited, failing := s.NewBlock(nil), s.NewBlock(nil)
	s.Send(limited, testkit.Lines(retry(429, "rate_limit"), "hang"))
	s.WaitEvent(limited, event.TypeNotice, "429")
	gate, open := newGate(t, s, "retry")
	s.Send(failing, testkit.Lines(retry(500, "server_error"), "await "+gate, retry(503, "server_error"), "hang"))

	flagged := s.WaitBlock(failing, "the stall", isStalled)
	assert.Contains(t, flagged.Reason.Message, "answered 500")
	assert.Equal(t, event.ReasonRateLimited, s.Block(limited).Reason.Code)
	open()
	s.WaitEvent(failing, event.TypeNotice, "503")
	assert.Equal(t, flagged.Version, s.Block(failing).Version, "the flag flickered")
}

func TestSteeringDoesNotPutOffAStall(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t, "--stall-after", "1s")
	id := s.NewBlock(nil)
	s.Send(id, testkit.Lines("say begun", "hang"))
	s.WaitEvent(id, event.TypeText, "begun")
	testkit.WaitFor(t, "the stall", func() bool {
		s.Post("/blocks/"+id+"/messages", testkit.JSON{"text": "hurry", "mode": "steer"}).Expect(http.StatusAccepted)
		return isStalled(s.Block(id))
	})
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
