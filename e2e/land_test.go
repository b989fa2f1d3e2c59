package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

func setIdentity(t *testing.T, s *testkit.Server, repository string) {
	t.Helper()
	s.Git(t, repository, "config", "user.name", "Person")
	s.Git(t, repository, "config", "user.email", "person@example.com")
}

func writeHook(t *testing.T, repository, name, script string) (remove func()) {
	t.Helper()
	path := filepath.Join(repository, ".git", "hooks", name)
	testkit.WriteScript(t, path, script)
	return func() { require.NoError(t, os.Remove(path)) }
}

func TestTwoTasksReachTheirBaseOnAWorker(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t, "--cluster-listen", "127.0.0.1:0")
	s.Start()
	worker := s.NewWorker("far")
	trace := filepath.Join(s.Dir, "git-trace")
	worker.Env["GIT_TRACE"] = trace
	worker.Start()
	repository := s.NewRepository(t, "project")
	s.Git(t, repository, "config", "user.useConfigOnly", "true")
	start := func(name string) (id, path string) {
		id = s.NewBlock(testkit.JSON{"agent": "demo", "name": name, "worker": "far", "cwd": repository, "worktree": true, "permission_mode": "bypass"})
		s.Ask(id, "run echo "+name+" >README")
		return id, "/blocks/" + id
	}
	awaitSummary := func(block, field string) {
		testkit.WaitFor(t, "git."+field, func() bool { return s.Get(block).Field("git." + field).Bool() })
	}
	firstID, first := start("one")
	secondID, second := start("two")
	awaitSummary(first, "additions")
	awaitSummary(second, "additions")

	before := testkit.ReadFile(t, trace)
	assert.Equal(t, "[1,1]", s.Get("/blocks").Field("blocks.#.git.deletions").Raw)
	assert.Len(t, testkit.ReadFile(t, trace), len(before), "an overview runs no git")

	assert.Equal(t, "no_identity", s.Post(first+"/merge", nil).Problem(http.StatusConflict).Code)
	setIdentity(t, s, repository)
	s.Post(first+"/commit", testkit.JSON{"message": " "}).Problem(http.StatusUnprocessableEntity)
	s.Post(first+"/merge", testkit.JSON{"strategy": "rebase"}).Problem(http.StatusUnprocessableEntity)

	for _, busy := range []string{firstID, s.NewBlock(testkit.JSON{"agent": "demo", "worker": "far", "cwd": repository})} {
		s.Send(busy, "hang")
		assert.Equal(t, "turn_running", s.Post(first+"/merge", nil).Problem(http.StatusConflict).Code)
		s.Control(busy, "stop")
	}

	removeHook := writeHook(t, repository, "commit-msg", "echo still checking; exec sleep 600")
	cut := s.PostAside(first+"/merge", nil)
	testkit.WaitFor(t, "the hook's output", func() bool {
		return strings.Contains(s.Get(first+"/git/action").Field("action.output").String(), "still checking")
	})
	assert.Equal(t, "git_busy", s.Post(first+"/push", nil).Problem(http.StatusConflict).Code)
	s.Send(firstID, "say held up")
	assert.False(t, s.Post(first+"/git/cancel", nil).Field("action.running").Bool())
	assert.Equal(t, "cancelled", (<-cut).Problem(http.StatusConflict).Code)
	s.WaitSettled(firstID)
	removeHook()

	s.Post(second+"/commit", testkit.JSON{"message": "Say two"}).Expect(http.StatusOK)
	commit := s.Post(first+"/merge", nil).Expect(http.StatusOK).Field("commit").String()
	assert.Equal(t, commit+" Person one", s.Git(t, repository, "log", "-1", "--format=%H %an %s"))
	assert.True(t, s.Get(first).Field("git.merged").Bool())
	awaitSummary(second, "would_conflict")

	assert.Contains(t, s.Post(second+"/merge", nil).Problem(http.StatusConflict).Detail, "README")
	assert.Equal(t, `["README"]`, s.Post(second+"/update", nil).Expect(http.StatusOK).Field("conflicts").Raw)
	assert.Equal(t, `[]`, s.Post(second+"/abort", nil).Expect(http.StatusOK).Field("conflicts").Raw)
	s.Post(second+"/update", nil).Expect(http.StatusOK)
	assert.True(t, s.Get(second).Field("git.conflict").Bool())
	s.Ask(secondID, "run echo both >README")
	s.Post(second+"/merge", testkit.JSON{"strategy": "merge"}).Expect(http.StatusOK)
	assert.Equal(t, "both", s.Git(t, repository, "show", "HEAD:README"))
	assert.Empty(t, s.Git(t, repository, "status", "--porcelain"))

	s.Delete(first).Expect(http.StatusNoContent)
	s.Delete(second).Expect(http.StatusNoContent)
	assert.Equal(t, "* main", s.Git(t, repository, "branch"))
}

func TestASquashIsNamedForTheTask(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	repository := s.NewRepository(t, "project")
	setIdentity(t, s, repository)
	squash := func(id string) (message string) {
		testkit.WriteFile(t, filepath.Join(s.WaitSettled(id).Cwd, id), "work")
		commit := s.Post("/blocks/"+id+"/merge", nil).Expect(http.StatusOK).Field("commit").Str
		return s.Git(t, repository, "log", "-1", "--format=%B", commit)
	}

	const task = "Keep the login form's fields filled in after a wrong password was given"
	ids := strings.Fields(stdoutOf(t, s, 0, "new", "-C", repository, "-a", "demo", "-a", "demo:other", task+". It empties them."))
	assert.Equal(t, task, squash(ids[1]))
	fork := s.Post("/blocks/"+ids[0]+"/fork", testkit.JSON{"name": "Fix the login (demo) (fork)"}).Block()
	assert.Equal(t, "Fix the login", squash(fork.ID))
	lead := s.NewBlock(testkit.JSON{"cwd": repository, "subagents": true})
	child := startTasks(s, lead, testkit.JSON{"prompt": "Test the login.", "worktree": true})[0]
	s.WaitSettled(lead)
	assert.Equal(t, "Test the login", squash(child.ID))
}

func TestMergeSurvivesKill9AtEachStep(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	repository := s.NewRepository(t, "project")
	setIdentity(t, s, repository)
	b := s.Block(s.NewBlock(testkit.JSON{"agent": "demo", "cwd": repository, "worktree": true}))
	testkit.WriteFile(t, filepath.Join(repository, "note"), "the person's own\n")
	testkit.WriteFile(t, filepath.Join(repository, ".git", "info", "attributes"), "slow filter=slow\n")
	const inCheckout = `[ -e .git/index.belay ]`

	for n, step := range []struct {
		hook, when string
		merged     bool
	}{
		{"pre-commit", "true", false},
		{"post-commit", "true", false},
		{"commit-msg", `[ -z "$(git status --porcelain)" ]`, false},
		{"reference-transaction", inCheckout + ` && [ $1 = prepared ]`, false},
		{"reference-transaction", inCheckout + ` && [ $1 = committed ]`, true},
		{"smudge", inCheckout, true},
		{"reference-transaction", `[ $1 = prepared ] && [ -e "$(git rev-parse --git-path index.belay)" ] && ! ` + inCheckout, true},
		{"post-merge", "true", true},
	} {
		work, reached := fmt.Sprint("work ", n), filepath.Join(s.Dir, fmt.Sprint("reached-", n))
		for _, name := range []string{"README", "slow", "z"} {
			testkit.WriteFile(t, filepath.Join(b.Cwd, name), work+"\n")
		}
		removeHook := writeHook(t, repository, step.hook, fmt.Sprintf("if %s && mkdir %s; then exec sleep 600; fi", step.when, reached))
		if step.hook == "smudge" {
			s.Git(t, repository, "config", "filter.slow.smudge", repository+"/.git/hooks/smudge; cat")
		}
		before := s.Git(t, repository, "rev-parse", "main")
		cut := s.PostAside("/blocks/"+b.ID+"/merge", nil)
		testkit.WaitForFile(t, reached)
		s.Kill9()
		<-cut
		s.Start()

		testkit.WaitFor(t, "the last of the locks", func() bool {
			return len(filesNamed(t, filepath.Join(repository, ".git"), "*.lock", "*.belay", "*_MSG", "MERGE_HEAD")) == 0
		})
		assert.Equal(t, "?? note", s.Git(t, repository, "status", "--porcelain"), step)
		assert.Equal(t, step.merged, s.Git(t, repository, "rev-parse", "main") != before, step)
		assert.Equal(t, step.merged, s.Git(t, repository, "show", "main:README") == work, step)
		assert.Equal(t, step.merged, s.Get("/blocks/"+b.ID+"/git").Field("merged").Bool(), step)
		removeHook()
		s.Git(t, repository, "config", "filter.slow.smudge", "cat")
		if step.merged { // the branch may not have followed
			s.Post("/blocks/"+b.ID+"/update", nil).Expect(http.StatusOK)
		}
	}
	s.Delete("/blocks/" + b.ID).Expect(http.StatusNoContent)
	s.WaitNoWorkspaces(repository)
}

func filesNamed(t *testing.T, dir string, patterns ...string) (found []string) {
	t.Helper()
	for _, below := range []string{".", "refs/heads", "refs/heads/belay", "worktrees/*"} {
		for _, pattern := range patterns {
			matches, err := filepath.Glob(filepath.Join(dir, below, pattern))
			require.NoError(t, err)
			found = append(found, matches...)
		}
	}
	return found
}
