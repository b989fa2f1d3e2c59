package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestTwelveWorktreesAtOnceHaveTheirOwnBranchesAndPorts(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	repository := s.NewRepository(t, "app")
	replies := make([]testkit.Response, 12)
	var all sync.WaitGroup
	for i := range replies {
		// Its set-up fails, so that no agent has to start.
		request := s.NewRequest(http.MethodPost, "/blocks", testkit.JSON{
			"cwd": repository, "worktree": true, "branch_hint": "Fix it", "setup": "echo $WORKSPACE_PORT >port; false",
		})
		all.Go(func() { replies[i], _ = s.Try(request) })
	}
	all.Wait()
	for _, reply := range replies {
		s.Send(reply.Expect(http.StatusCreated).Block().ID, "say hi")
	}
	branches, ranges := map[string]bool{}, map[int]bool{}
	for _, reply := range replies {
		b := s.WaitBlock(reply.Block().ID, "a result", func(b testkit.Block) bool { return b.Result != nil })
		port, err := strconv.Atoi(textOf(t, b.Cwd, "port"))
		require.NoError(t, err)
		assert.Zero(t, port%10)
		branches[b.Worktree.Branch], ranges[port] = true, true
	}
	assert.Len(t, ranges, 12)
	assert.Len(t, branches, 12)
	assert.True(t, branches["belay/fix-it"] && branches["belay/fix-it-12"], branches)
}

func TestRunsAndItemsWorkInWorktreesOfTheirOwn(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	repository := s.NewRepository(t, "app")
	s.Git(t, repository, "branch", "dev")
	s.Git(t, repository, "commit", "--allow-empty", "--message=Second")
	for status, fields := range map[int][]testkit.JSON{
		http.StatusConflict:            {{"branch": "dev"}},
		http.StatusUnprocessableEntity: {{"base": "nowhere"}, {"branch": "-f"}, {"worktree": false, "base": "dev"}, {"setup": "\x00"}},
	} {
		for _, spec := range fields {
			spec["cwd"], spec["worktree"] = repository, spec["worktree"] == nil
			s.Post("/blocks", spec).Problem(status)
			spec["agent"], spec["prompt"] = "demo", "say hi"
			s.Post("/runs", spec).Problem(status)
			s.Post("/batches", testkit.JSON{"items": []testkit.JSON{spec}}).Problem(status)
		}
	}
	defaults := testkit.JSON{
		"agent": "demo", "cwd": repository, "permission_mode": "bypass", "prompt": "run cp note copy",
		"worktree": true, "base": "dev", "setup": "echo ready >note",
	}
	twice := []testkit.JSON{{"branch": "topic"}, {"branch": "topic"}}
	assert.Contains(t, s.Post("/batches", testkit.JSON{"defaults": defaults, "items": twice}).Problem(http.StatusUnprocessableEntity).Detail, "items[1]")

	run := s.Post("/runs?wait=done", defaults).Block()
	assert.Equal(t, "ready", textOf(t, run.Worktree.Path, "copy"))
	assert.Equal(t, s.Git(t, repository, "rev-parse", "dev"), s.Git(t, run.Cwd, "rev-parse", "HEAD"))
	s.Delete("/blocks/" + run.ID).Problem(http.StatusConflict)
	s.Delete("/blocks/" + run.ID + "?worktree=discard").Expect(http.StatusNoContent)

	// The first item takes the branch that the second asks for.
	items := []testkit.JSON{{"setup": "git branch topic; echo first >note"}, {"branch": "topic"}}
	batch := "/batches/" + s.Post("/batches", testkit.JSON{"defaults": defaults, "items": items, "concurrency": 1}).Expect(http.StatusCreated).Field("id").Str
	s.Get(batch + "?wait=done")
	failure := s.Get("/blocks?batch_id=" + strings.TrimPrefix(batch, "/batches/")).Field(`blocks.#(result.status=="error")`)
	assert.Equal(t, event.CodeSetupFailed, failure.Get("result.error.code").Str)
	assert.NoFileExists(t, filepath.Join(repository, "note"))
	s.Git(t, repository, "branch", "--delete", "topic")
	s.Post(batch+"/retry", nil).Expect(http.StatusOK)
	s.Get(batch + "?wait=done")
	retried := s.Block(failure.Get("id").Str)
	assert.Equal(t, "topic", retried.Worktree.Branch)
	assert.Equal(t, "ready", textOf(t, retried.Worktree.Path, "copy"))
	s.Delete(batch + "?worktree=discard").Expect(http.StatusNoContent)
	s.WaitNoWorkspaces(repository)
}

func TestALeadIsToldItsSubagentsBranch(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	repository := s.NewRepository(t, "app")
	lead := s.NewBlock(testkit.JSON{"cwd": repository, "worktree": true, "subagents": true})
	s.Ask(lead, `call subagents {"tasks":[{"prompt":"say no","setup":"touch unasked"}]}`)
	assert.Contains(t, string(s.Events(lead).OfType(event.TypeToolResult)[0].Output), "only a lead that may run any command")
	bad := []testkit.JSON{{"prompt": "say hi", "worktree": true, "branch": "first"}, {"prompt": "say hi", "worktree": true, "base": "nowhere"}}
	s.Post("/blocks/"+lead+"/subagents", testkit.JSON{"tasks": bad}).Problem(http.StatusUnprocessableEntity)
	assert.Empty(t, s.Git(t, repository, "branch", "--list", "first"), "all of them start, or none")

	s.Ask(lead, `call subagents {"tasks":[{"prompt":"say done","name":"Kit","worktree":true,"branch":"part"}]}`)
	assert.Contains(t, string(s.Events(lead).OfType(event.TypeToolResult)[1].Output), "Kit (on the branch part)")
	s.WaitEvent(lead, event.TypeUser, "Its work is on the branch part.")

	configureProject(t, repository, `setup = 'true'`)
	s.Post("/blocks/"+lead+"/subagents", testkit.JSON{"tasks": []testkit.JSON{{"prompt": "say hi", "worktree": true}}}).Expect(http.StatusCreated)
	s.WaitEvent(lead, event.TypeUser, "Reason (setup_failed)")
	s.Delete("/blocks/" + lead).Expect(http.StatusNoContent)
	s.WaitNoWorkspaces(repository)
}

func TestAForkOutlivesTheBranchThatItWasCutFrom(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	repository := s.NewRepository(t, "app")
	original := s.NewBlock(testkit.JSON{"cwd": repository, "worktree": true})
	fork := s.Post("/blocks/"+original+"/fork", testkit.JSON{"worktree": true, "setup": `echo "$WORKSPACE_SOURCE" >source`}).Block()
	s.Delete("/blocks/" + original).Expect(http.StatusNoContent)
	s.Ask(fork.ID, "say hi")
	assert.Equal(t, repository, textOf(t, fork.Cwd, "source"))
	var base string
	require.NoError(t, s.OpenDatabase().Get(&base, `SELECT base FROM workspaces WHERE id = ?`, fork.ID))
	assert.Equal(t, "refs/heads/main", base)
}

func TestACrashBeforeABranchWasMadeCostsNobodyElsesOfThatName(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	repository := s.NewRepository(t, "app")
	s.Stop()
	database := s.OpenDatabase()
	database.MustExec(`INSERT INTO workspaces (id, worker, repository, path, branch, origin, state) VALUES ('cut', '', ?, ?, 'topic', ?, 'opening')`,
		repository, filepath.Join(s.DataDir, "worktrees", "app-cut"), `{"commit":"`+s.Git(t, repository, "rev-parse", "HEAD")+`"}`)
	mine := s.Git(t, repository, "commit-tree", "-m", "Mine", "HEAD^{tree}")
	s.Git(t, repository, "branch", "topic", mine)
	s.Start()
	testkit.WaitFor(t, "the end of the workspace", func() bool {
		var left bool
		return database.Get(&left, `SELECT EXISTS (SELECT 1 FROM workspaces)`) == nil && !left
	})
	assert.Equal(t, mine, s.Git(t, repository, "rev-parse", "topic"))
}

func TestTheNewCommandGivesAPromptToSeveralAgents(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	repository := s.NewRepository(t, "app")
	assert.Contains(t, stderrOf(t, s, 2, "new", "-C", repository, "-a", "demo", "-a", "nobody", "say hello"), "nobody")
	s.WaitNoWorkspaces(repository)

	notices := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		notices <- string(body)
	}))
	defer receiver.Close()
	s.Post("/webhooks", testkit.JSON{"url": receiver.URL}).Expect(http.StatusCreated)
	nextNotice := func() string {
		testkit.WaitFor(t, "a notice", func() bool { return len(notices) > 0 })
		return <-notices
	}

	ids := strings.Fields(stdoutOf(t, s, 0, "new", "-C", repository, "-a", "demo", "-a", "claude:opus", "say hello"))
	require.Len(t, ids, 2)
	for i, want := range [][3]string{{"say hello (demo)", "belay/demo-say-hello", ""}, {"say hello (claude:opus)", "belay/claude-say-hello", "opus"}} {
		b := s.WaitSettled(ids[i])
		assert.Equal(t, want, [3]string{b.Name, b.Worktree.Branch, b.Model})
		assert.Equal(t, "hello", b.Result.Text)
		assert.NotContains(t, nextNotice(), "hello", "a name that was made from the prompt stays at home")
	}
	outside := s.WaitSettled(strings.TrimSpace(stdoutOf(t, s, 0, "new", "-a", "demo", "--name", "Chosen", "say here")))
	assert.Equal(t, s.Work, outside.Cwd)
	assert.Contains(t, nextNotice(), `"name":"Chosen"`)
}
