package core_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/proc"
)

// worktreeHost is a fakeHost with a worktree that holds no work.
type worktreeHost struct {
	*fakeHost
	onCheck func() // before each look for unsaved work
	onRm    func()
}

func (h *worktreeHost) Stat(ctx context.Context, path string) (proc.FileInfo, error) {
	if path == "/repository/.git" {
		h.onCheck()
	}
	return h.fakeHost.Stat(ctx, path)
}

func (h *worktreeHost) RemoveAll(_ context.Context, path string) error {
	if path == "/worktree" {
		h.onRm()
	}
	return nil
}

func TestAWorktreeStaysUntilAProcessThatBeganDuringTheDeleteHasEnded(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		host := &worktreeHost{fakeHost: s.host}
		s.config.Local = host
		s.restart()
		id := s.newSession()
		s.exec(`INSERT INTO workspaces (id, worker, repository, path, branch, origin, state)
			VALUES (?, ?, '/repository', '/worktree', 'belay/branch', '{}', 'held')`, id, s.block(id).Worker)
		s.exec(`INSERT INTO workspace_holds (block_id, workspace_id, is_current) VALUES (?1, ?1, false)`, id)
		s.host.set(func() { s.host.stubborn = true })

		checks := 0
		host.onCheck = func() {
			if checks++; checks == 2 { // the block has been stopped, and is about to go
				s.send(id, "late")
			}
		}
		var aliveAtRemoval []int
		host.onRm = func() { aliveAtRemoval = append(aliveAtRemoval, len(s.host.live())) }

		require.NoError(t, s.Engine.Delete(t.Context(), id, ""))
		require.Equal(t, []string{"late"}, s.host.received())
		assert.Equal(t, []int{0}, aliveAtRemoval)
	})
}
