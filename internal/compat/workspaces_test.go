package compat

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

// makeWorkspaces leaves a repository with a session in its dirty checkout, and
// three worktrees: one shared with a fork, one of a fork's own, and one that a batch ran in.
func makeWorkspaces(t *testing.T, s *testkit.Server, was *memories) {
	repository := s.NewRepository(t, "repository")
	write := func(id, name string) { testkit.WriteFile(t, filepath.Join(s.Block(id).Cwd, name), name+"\n") }

	testkit.WriteFile(t, filepath.Join(repository, "notes"), "already there\n")
	write(was.newBlock(s, "dirty checkout", testkit.JSON{"cwd": repository}), "added")

	shared := was.newBlock(s, "shared worktree", testkit.JSON{"cwd": repository, "worktree": true})
	s.Ask(shared, "say marmalade")
	write(shared, "before-the-fork")
	write(was.create(s, "sharing fork", "/blocks/"+shared+"/fork", testkit.JSON{}), "after-the-fork")
	write(was.create(s, "fork with a worktree", "/blocks/"+shared+"/fork", testkit.JSON{"worktree": true}), "apart")

	host := was.newBlock(s, "batch's worktree", testkit.JSON{"cwd": repository, "worktree": true})
	batch := demoBatch("write from-the-batch hello")
	batch["defaults"] = testkit.JSON{"agent": "demo", "cwd": s.Block(host).Cwd, "permission_mode": "accept_edits"}
	was.create(s, "batch in a worktree", "/batches?wait=done", batch)

	for _, name := range []string{"dirty checkout", "shared worktree", "sharing fork", "fork with a worktree", "batch's worktree"} {
		path := "/blocks/" + was.IDs[name] + "/diff"
		require.NotEmpty(t, s.Get(path).Field("files").Array(), name)
		was.noteReply(s, path)
	}
}

// deleteWorkspaces deletes all that makeWorkspaces made, and checks that no work goes unasked and nothing stays.
func deleteWorkspaces(t *testing.T, s *testkit.Server, was *memories) {
	remove := func(name, query string) testkit.Response { return s.Delete("/blocks/" + was.IDs[name] + query) }
	shared := s.Block(was.IDs["shared worktree"]).Cwd

	remove("sharing fork", "").Expect(http.StatusNoContent)
	assert.Equal(t, "unsaved_work", remove("shared worktree", "").Problem(http.StatusConflict).Code)
	assert.FileExists(t, filepath.Join(shared, "after-the-fork"))
	remove("shared worktree", "?worktree=discard").Expect(http.StatusNoContent)

	s.Delete("/batches/" + was.IDs["batch in a worktree"]).Expect(http.StatusNoContent)
	remove("batch's worktree", "?worktree=discard").Expect(http.StatusNoContent)

	remove("fork with a worktree", "?worktree=discard").Expect(http.StatusNoContent)
	remove("dirty checkout", "").Expect(http.StatusNoContent)
	repository := filepath.Join(s.Dir, "repository")
	s.WaitNoWorkspaces(repository)
	assert.Equal(t, "?? added\n?? notes", s.Git(t, repository, "status", "--porcelain"))
}

func TestAnUpgradeHonoursWhatTheReleaseDidNotStoreOfAWorktree(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	target := s.Mkdir(t, "target")
	require.NoError(t, os.Symlink(target, s.DataDir))
	s.Program = testkit.ReleaseBinary(t)
	s.Start()
	repository := s.NewRepository(t, "repository")
	withWorktree := func() testkit.Block { return s.Block(s.NewBlock(testkit.JSON{"cwd": repository, "worktree": true})) }

	kept := withWorktree()
	items := demoBatch("say done")
	items["defaults"] = testkit.JSON{"agent": "demo", "cwd": kept.Cwd}
	batch := s.Post("/batches?wait=done", items).Expect(http.StatusOK).Field("id").Str
	s.Delete("/blocks/" + kept.ID + "?worktree=keep").Expect(http.StatusNoContent)

	moved := withWorktree()
	testkit.WriteFile(t, filepath.Join(moved.Cwd, "committed"), "work\n")
	s.Git(t, moved.Cwd, "add", ".")
	s.Git(t, moved.Cwd, "commit", "--message=Work")
	s.Patch("/blocks/"+moved.ID, testkit.JSON{"cwd": s.Work}).Expect(http.StatusOK)

	visited := withWorktree()
	s.NewBlock(testkit.JSON{"cwd": filepath.Join(target, "worktrees", filepath.Base(visited.Cwd))})

	s.Program = ""
	s.Restart()

	s.Delete("/batches/" + batch).Expect(http.StatusNoContent)
	assert.DirExists(t, kept.Cwd, "the worktree that had passed to a batch's item")

	s.Patch("/blocks/"+moved.ID, testkit.JSON{"cwd": moved.Cwd}).Expect(http.StatusOK)
	assert.Equal(t, `["committed"]`, s.Get("/blocks/"+moved.ID+"/diff").Field("files.#.path").Raw)

	s.Delete("/blocks/" + visited.ID).Expect(http.StatusNoContent)
	assert.DirExists(t, visited.Cwd, "the worktree that a session works in by its real path")
}
