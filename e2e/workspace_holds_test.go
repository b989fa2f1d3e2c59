package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

func demoRunIn(cwd, prompt string) testkit.JSON {
	return testkit.JSON{"agent": "demo", "cwd": cwd, "permission_mode": "bypass", "prompt": prompt}
}

// finishedBatch returns the path of a batch of one item, which has ended.
func finishedBatch(s *testkit.Server, item testkit.JSON) string {
	return "/batches/" + s.Post("/batches?wait=done", testkit.JSON{"items": []testkit.JSON{item}}).Expect(http.StatusOK).Field("id").Str
}

func TestAKeptWorktreeOutlivesEveryLaterDelete(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	b, _ := dirtyWorktree(t, s)
	visitor := "/blocks/" + s.NewBlock(testkit.JSON{"cwd": b.Cwd})
	s.Patch(visitor, testkit.JSON{"cwd": s.Work}).Expect(http.StatusOK)
	s.Delete("/blocks/" + s.NewBlock(testkit.JSON{"cwd": b.Cwd}) + "?worktree=keep").Expect(http.StatusNoContent)
	assert.Equal(t, "unsaved_work", s.Delete("/blocks/"+b.ID).Problem(http.StatusConflict).Code, "neither visitor has a say any more")

	stayer := "/blocks/" + s.NewBlock(testkit.JSON{"cwd": b.Cwd})
	s.Delete("/blocks/" + b.ID + "?worktree=keep").Expect(http.StatusNoContent)
	latecomer := "/blocks/" + s.NewBlock(testkit.JSON{"cwd": b.Cwd})
	assert.Equal(t, "null", s.Get(visitor+"/losses").Field("worktree").Raw)
	s.Delete(stayer).Expect(http.StatusNoContent)
	assert.JSONEq(t, `[true,false,[]]`, s.Get(latecomer+"/losses").Field("[kept,shared,removals]").Raw)
	s.Delete(latecomer + "?worktree=discard").Expect(http.StatusNoContent)
	s.Delete(visitor + "?worktree=discard").Expect(http.StatusNoContent)
	assert.FileExists(t, filepath.Join(b.Cwd, "work"))
}

func TestADiscardCoversNoLaterWork(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	b, repository := dirtyWorktree(t, s)
	withWorktree := func() testkit.Block { return s.Block(s.NewBlock(testkit.JSON{"cwd": repository, "worktree": true})) }
	discard := func(b testkit.Block) { s.Delete("/blocks/" + b.ID + "?worktree=discard").Expect(http.StatusNoContent) }
	run := func(prompt string) string {
		return "/blocks/" + s.Post("/runs?wait=true", demoRunIn(b.Cwd, prompt)).Expect(http.StatusOK).Field("id").Str
	}

	earlier := run("say done")
	discard(b)
	assert.EqualValues(t, 1, s.Get(earlier+"/losses").Field("uncommitted").Int(), "what has been discarded is still shown")
	later := run("write new.txt hello")
	s.Delete(earlier).Expect(http.StatusNoContent)
	assert.EqualValues(t, 2, s.Get(later+"/losses").Field("uncommitted").Int())
	s.Delete(later).Problem(http.StatusConflict)

	b = withWorktree()
	unfinished := s.Post("/runs", demoRunIn(b.Cwd, "wait "+filepath.Join(s.Dir, "never"))).Field("id").Str
	discard(b)
	testkit.WriteFile(t, filepath.Join(b.Cwd, "work"), "the run's\n")
	s.Delete("/blocks/" + unfinished).Problem(http.StatusConflict)

	b = withWorktree()
	retriable := finishedBatch(s, demoRunIn(b.Cwd, "fail"))
	discard(b)
	testkit.WriteFile(t, filepath.Join(b.Cwd, "work"), "a retry's\n")
	s.Delete(retriable).Expect(http.StatusNoContent)
	assert.FileExists(t, filepath.Join(b.Cwd, "work"))
}

func TestARefusalNamesEveryWorktreeThatADiscardWouldLose(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	first, repository := dirtyWorktree(t, s)
	second := s.Block(s.NewBlock(testkit.JSON{"cwd": repository, "worktree": true}))
	block := "/blocks/" + second.ID
	testkit.WriteFile(t, filepath.Join(second.Cwd, "work"), "unsaved\n")
	s.Patch(block, testkit.JSON{"cwd": first.Cwd}).Expect(http.StatusOK)
	s.Delete("/blocks/" + first.ID).Expect(http.StatusNoContent)
	s.Patch(block, testkit.JSON{"cwd": repository}).Expect(http.StatusOK)

	refusal := string(s.Delete(block).Expect(http.StatusConflict).Body)
	losses := s.Get(block + "/losses")
	for i, dir := range []string{first.Cwd, second.Cwd} {
		assert.Contains(t, refusal, dir+" has 1 uncommitted change")
		assert.Equal(t, dir, losses.Field("removals.#.path").Array()[i].Str)
	}
	assert.Equal(t, "[1,1]", losses.Field("removals.#.uncommitted").Raw)
	s.Delete(block + "?worktree=discard").Expect(http.StatusNoContent)
	s.WaitNoWorkspaces(repository)
}

func TestDeletingABatchKeepsADirtyWorktreeUnlessToldOtherwise(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	repository := s.NewRepository(t, "first")
	for query, stays := range map[string]bool{"": true, "?worktree=keep": true, "?worktree=discard": false} {
		b := s.Block(s.NewBlock(testkit.JSON{"cwd": repository, "worktree": true}))
		batch := finishedBatch(s, demoRunIn(b.Cwd, "write work hello"))
		s.Delete("/blocks/" + b.ID).Expect(http.StatusNoContent)
		s.Delete(batch + query).Expect(http.StatusNoContent)
		_, err := os.Stat(filepath.Join(b.Cwd, "work"))
		assert.Equal(t, stays, err == nil, "with %q", query)
	}
}

func TestAWorktreeIsHeldByItsRealPathToo(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	target := s.Mkdir(t, "target")
	require.NoError(t, os.Symlink(target, s.DataDir))
	s.Start()
	b, repository := dirtyWorktree(t, s)
	require.Equal(t, filepath.Join(s.DataDir, "worktrees"), filepath.Dir(b.Cwd))
	resolved := filepath.Join(target, "worktrees", filepath.Base(b.Cwd))
	copied := filepath.Join(s.Dir, filepath.Base(b.Cwd))
	require.NoError(t, os.CopyFS(copied, os.DirFS(resolved)))
	s.NewBlock(testkit.JSON{"cwd": copied})
	s.Delete("/blocks/" + b.ID).Problem(http.StatusConflict)

	heir := "/blocks/" + s.NewBlock(testkit.JSON{"cwd": resolved})
	s.Delete("/blocks/" + b.ID + "?worktree=discard").Expect(http.StatusNoContent)
	assert.FileExists(t, filepath.Join(resolved, "work"))
	assert.Equal(t, resolved, s.Get(heir).Field("cwd").Str)
	assert.Equal(t, b.Cwd, s.Get(heir).Field("worktree.path").Str)

	s.Delete(heir + "?worktree=discard").Expect(http.StatusNoContent)
	assert.NoDirExists(t, resolved)
	assert.Empty(t, s.Git(t, repository, "branch", "--list", "belay/*"))
}
