package e2e

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func awaitRelease(s *testkit.Server, id string) {
	s.WaitBlock(id, "its process to be released", func(b testkit.Block) bool { return b.PID() == 0 && b.State == "idle" })
}

func TestAnIdleProcessIsReleasedAndResumedWithoutNoise(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t, "--idle-after", "100ms")
	id := s.NewBlock(nil)
	askAllowing(t, s, id, codeWordTurn)
	awaitRelease(s, id)
	s.WaitNoProcesses()
	before := len(s.Events(id))

	s.Ask(id, "What was the word?")
	assertRealPast(t, model.LastRequest(t))
	awaitRelease(s, id)
	assert.Equal(t, []event.Type{"user", "text", "result"}, s.Events(id)[before:].Types())
	assertNoBanner(t, s, id)
	assert.False(t, s.Block(id).Attention)
}

func TestAProcessThatSomethingDependsOnIsNotReleased(t *testing.T) {
	t.Parallel()
	s, _ := testkit.StartWithClaude(t, "--idle-after", "100ms")
	pidFile, done := filepath.Join(s.Dir, "server.pid"), filepath.Join(s.Dir, "done")
	serving, background, asking := s.NewBlock(nil), s.NewBlock(nil), s.NewBlock(nil)
	s.Send(asking, "[[sh touch made]]")
	askAllowing(t, s, serving, "[[sh nohup sleep 600 >/dev/null 2>&1 & echo $! > "+pidFile+"]]")
	devServer := testkit.WaitForPIDFile(t, pidFile)
	s.Send(background, `[[call Bash {"command":"until test -e `+done+`; do sleep 0.05; done; touch x","run_in_background":true}]]`)
	s.Answer(background, s.WaitRequest(background).RequestID, "allow")
	s.WaitState(background, "waiting")
	request := s.WaitRequest(asking)

	// A block that went idle after all three is the clock.
	plain := s.NewBlock(testkit.JSON{"agent": "demo"})
	s.Ask(plain, "say hello")
	awaitRelease(s, plain)
	for _, id := range []string{serving, background, asking} {
		assert.NotZero(t, s.Block(id).PID())
	}

	require.NoError(t, syscall.Kill(devServer.PID, syscall.SIGKILL))
	testkit.WriteFile(t, done, "")
	s.Answer(asking, request.RequestID, "deny")
	for _, id := range []string{serving, background, asking} {
		awaitRelease(s, id)
	}
}
