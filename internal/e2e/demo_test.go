package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent/demo"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestWithNoCLIInstalledTheDemoAnswersAndSaysThatItIsNoModel(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	id := s.NewBlock(nil)
	socket := s.Dial("block_id=" + id)

	assert.Contains(t, s.Ask(id, "hello").Text, "no model")
	socket.UntilEvent(event.TypeResult)
	assert.NotEmpty(t, socket.Deltas)
	b := s.Block(id)
	assert.Equal(t, "demo", b.Agent)
	assert.Equal(t, demo.TurnUsage(), b.Usage.Own, "tokens, and no made-up cost")

	message := s.Send(id, "run touch made")
	s.Answer(id, s.WaitRequest(id).RequestID, "allow")
	require.Equal(t, event.StatusOK, s.WaitResult(id, message).Status)
	assert.FileExists(t, filepath.Join(s.Work, "made"))

	s.Restart()
	assert.Contains(t, s.Ask(id, "recall").Text, "run touch made")
	assert.Equal(t, b.SessionID(), s.Block(id).SessionID())
}
