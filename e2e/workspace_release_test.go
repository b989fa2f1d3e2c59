package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

// dirtyWorktree returns a session in a worktree of a new repository, where it has added the file work.
func dirtyWorktree(t *testing.T, s *testkit.Server) (b testkit.Block, repository string) {
	t.Helper()
	repository = s.NewRepository(t, "first")
	b = s.Block(s.NewBlock(testkit.JSON{"cwd": repository, "worktree": true}))
	testkit.WriteFile(t, filepath.Join(b.Cwd, "work"), "unsaved\n")
	return b, repository
}

func TestARemovalThatACrashCutIsFinishedAtTheNextStart(t *testing.T) {
	t.Parallel()
	for _, step := range []string{"worktree remove", "branch -D"} {
		t.Run("during "+step, func(t *testing.T) {
			t.Parallel()
			s := testkit.StartServer(t)
			b, repository := dirtyWorktree(t, s)

			// Git hangs at that step.
			pidFile := filepath.Join(s.Dir, "hung")
			shim := s.Intercept(t, "git", fmt.Sprintf(`case "$*" in *'%s'*) echo $$ > %s; exec sleep 90;; esac`, step, pidFile))

			request := s.NewRequest(http.MethodDelete, "/blocks/"+b.ID+"?worktree=discard", nil)
			go s.Try(request) //nolint:errcheck // the server dies before it answers
			hung := testkit.WaitForPIDFile(t, pidFile)
			s.Kill9()
			_ = hung.Kill() // unless it went with the server
			require.NoError(t, os.Remove(shim))
			s.Start()

			s.Get("/blocks/" + b.ID).Expect(http.StatusNotFound)
			s.WaitNoWorkspaces(repository)
		})
	}
}

func TestABlockThatLeavesItsWorktreeCanComeBackAndStillReleasesIt(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	b, first := dirtyWorktree(t, s)
	second, block := s.NewRepository(t, "second"), "/blocks/"+b.ID
	worktree, diff := s.Get(block).Field("worktree").Raw, s.Get(block+"/diff")
	require.Equal(t, `["work"]`, diff.Field("files.#.path").Raw)
	move := func(cwd string) testkit.Response {
		return s.Patch(block, testkit.JSON{"cwd": cwd}).Expect(http.StatusOK)
	}

	away := move(second)
	assert.Equal(t, "null", away.Field("worktree").Raw)
	assert.Equal(t, second, away.Field("project").Str)
	assert.Equal(t, "[]", s.Get(block+"/diff").Field("files").Raw)

	s.Restart()
	back := move(b.Cwd)
	assert.Equal(t, worktree, back.Field("worktree").Raw)
	assert.Equal(t, first, back.Field("project").Str)
	assert.JSONEq(t, string(diff.Body), string(s.Get(block+"/diff").Body))

	move(second)
	assert.Equal(t, "unsaved_work", s.Delete(block).Problem(http.StatusConflict).Code)
	s.Delete(block + "?worktree=discard").Expect(http.StatusNoContent)
	s.WaitNoWorkspaces(first)
}

func TestAForkThatOutlivesItsDirtyWorktreesOwnerLeavesNothing(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	b, repository := dirtyWorktree(t, s)
	fork := "/blocks/" + s.Post("/blocks/"+b.ID+"/fork", testkit.JSON{}).Block().ID
	testkit.WriteFile(t, filepath.Join(b.Cwd, "more"), "the fork's\n")
	diff := s.Get(fork + "/diff").Field("files").Raw

	s.Delete("/blocks/" + b.ID).Expect(http.StatusNoContent)
	assert.Equal(t, diff, s.Get(fork+"/diff").Field("files").Raw)
	s.Delete(fork + "?worktree=discard").Expect(http.StatusNoContent)
	s.WaitNoWorkspaces(repository)
}

func TestABatchThatOutlivesItsWorktreesOwnerLeavesNothing(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	b, repository := dirtyWorktree(t, s)
	item := testkit.JSON{"agent": "demo", "cwd": b.Cwd, "prompt": "say done"}
	batch := s.Post("/batches?wait=done", testkit.JSON{"items": []testkit.JSON{item, item}}).Expect(http.StatusOK).Field("id").Str

	s.Delete("/blocks/" + b.ID + "?worktree=discard").Expect(http.StatusNoContent)
	s.Delete("/batches/" + batch).Expect(http.StatusNoContent)
	s.WaitNoWorkspaces(repository)
}
