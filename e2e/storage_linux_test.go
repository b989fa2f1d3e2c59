package e2e

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestWhileNothingCanBeStoredNothingIsAcknowledgedAndNoAgentWorksUnread(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id := s.NewBlock(nil)
	tab := s.Dial("block_id=" + id)
	cut := s.Send(id, testkit.Lines("say stored", "await full", "say not stored", "hang"))
	tab.UntilEvent(event.TypeText)
	agent := testkit.FindProcess(t, s.Block(id).PID())

	// With no room in any file, the server's every write fails, as on a full disk.
	var usual unix.Rlimit
	require.NoError(t, unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, nil, &usual))
	require.NoError(t, unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: usual.Max}, nil))
	testkit.WriteFile(t, filepath.Join(s.Work, "full"), "")
	testkit.WaitGone(t, agent)
	refused := s.Post("/blocks/"+id+"/messages", testkit.JSON{"text": "say refused"})
	assert.Contains(t, []int{http.StatusServiceUnavailable, http.StatusInsufficientStorage}, refused.Status, "%s", refused.Body)
	assert.Equal(t, tab.Events, s.Events(id), "what was stored can still be read")

	require.NoError(t, unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, &usual, nil))
	assert.Equal(t, event.CodeStorage, s.WaitResult(id, cut).Error.Code)
	assert.Equal(t, "again", s.Ask(id, "say again").Text)
	assert.Equal(t, []string{"stored", "again"}, s.Events(id).Texts(event.TypeText))
}
