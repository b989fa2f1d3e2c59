package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestWorkerWithAFullDiskEndsAndLaterDeliversWhatItHeld(t *testing.T) {
	t.Parallel()
	s, cable := startCluster(t)
	w := s.StartScriptedWorker("w")
	id, message, agent := busySession(t, s, on(w), w.Work, "say unheard", "flood 1000 5000", "hang")
	cable.unplug()
	// Its log still fits.
	require.NoError(t, unix.Prlimit(w.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 2 << 20, Max: 2 << 20}, nil))
	testkit.WriteFile(t, filepath.Join(w.Work, "go"), "")
	assert.Equal(t, 1, w.Wait())
	assert.Contains(t, w.Log(), "output cannot be written")
	assert.False(t, agent.Alive())

	cable.plug(s)
	w.Start()
	assert.Equal(t, event.StatusInterrupted, s.WaitResult(id, message).Status)
	assert.Subset(t, s.Events(id).Texts(event.TypeText), []string{"before", "unheard"})
}
