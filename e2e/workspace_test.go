package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

func TestDiffShowsWhatChangedSinceTheBlockBegan(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	assert.Equal(t, "not_a_repository", s.Get("/blocks/"+s.NewBlock(nil)+"/diff").Problem(http.StatusConflict).Code)
	s.Post("/blocks", testkit.JSON{"worktree": true}).Problem(http.StatusUnprocessableEntity)

	s.NewRepository(t, "work")
	s.Mkdir(t, "work/src")
	testkit.WriteFile(t, filepath.Join(s.Work, "notes"), "already there\n")
	created := s.Post("/blocks", testkit.JSON{"cwd": filepath.Join(s.Work, "src")})
	block := "/blocks/" + created.Block().ID
	assert.Equal(t, s.Work, created.Field("project").String())
	assert.Equal(t, "[]", s.Get(block+"/diff").Field("files").Raw)

	testkit.WriteFile(t, filepath.Join(s.Work, "src", "new.go"), "package added\n")
	s.Restart()
	diff := s.Get(block + "/diff").Expect(http.StatusOK)
	assert.Equal(t, `["src/new.go"]`, diff.Field("files.#.path").Raw)
	assert.Contains(t, diff.Field("files.0.patch").String(), "+package added\n")
	assert.Equal(t, `["new.go"]`, s.Get(block+"/files?q=new").Field("files").Raw)
	assert.Equal(t, `[".git","src"]`, s.Get("/directories").Field("directories").Raw)
	assert.Equal(t, s.Home, s.Get("/directories?path=~").Field("path").String())
	s.Get("/directories?path=/no/such").Problem(http.StatusUnprocessableEntity)

	s.Delete(block).Expect(http.StatusNoContent)
	snapshots, err := os.ReadDir(filepath.Join(s.DataDir, "snapshots"))
	require.NoError(t, err)
	assert.Empty(t, snapshots)
}

func TestDeleteDiscardsNoWorkUnasked(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	s.NewRepository(t, "work")
	withWorktree := func(dirty bool) (block, dir string) {
		b := s.Block(s.NewBlock(testkit.JSON{"worktree": true}))
		require.NotEqual(t, s.Work, b.Cwd)
		require.FileExists(t, filepath.Join(b.Cwd, "README"))
		if dirty {
			testkit.WriteFile(t, filepath.Join(b.Cwd, "work"), "unsaved")
		}
		return "/blocks/" + b.ID, b.Cwd
	}

	block, dir := withWorktree(false)
	s.Delete(block).Expect(http.StatusNoContent)
	assert.NoDirExists(t, dir)

	block, dir = withWorktree(true)
	assert.Equal(t, "unsaved_work", s.Delete(block).Problem(http.StatusConflict).Code)
	s.Delete(block + "?worktree=keep").Expect(http.StatusNoContent)
	assert.FileExists(t, filepath.Join(dir, "work"))

	block, dir = withWorktree(true)
	fork := "/blocks/" + s.Post(block+"/fork", testkit.JSON{}).Block().ID
	s.Delete(block).Expect(http.StatusNoContent)
	assert.Equal(t, dir, s.Get(fork).Field("worktree.path").String(), "the fork, which works there, inherits it")
	s.Delete(fork).Problem(http.StatusConflict)
	s.Delete(fork + "?worktree=discard").Expect(http.StatusNoContent)
	assert.NoDirExists(t, dir)

	for range 5 {
		block, dir = withWorktree(true)
		var deletes sync.WaitGroup
		for _, path := range []string{block, "/blocks/" + s.Post(block+"/fork", testkit.JSON{}).Block().ID} {
			deletes.Go(func() { s.Delete(path) })
		}
		deletes.Wait()
		assert.FileExists(t, filepath.Join(dir, "work"), "each delete may count on the other block to keep it")
	}
}
