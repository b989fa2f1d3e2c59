package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

// gradedRun has the demo do a run, with leave for anything, and returns it once it is done.
func gradedRun(s *testkit.Server, spec testkit.JSON) testkit.Block {
	spec["agent"], spec["permission_mode"] = "demo", "bypass"
	return s.Post("/runs?wait=done", spec).Expect(http.StatusOK).Block()
}

func verdictOf(result *event.Result) string {
	if result.Verdict == nil {
		return "none"
	}
	return string(*result.Verdict)
}

// startTrials starts a batch of the demo's, and returns its id.
func startTrials(s *testkit.Server, defaults testkit.JSON, items ...testkit.JSON) string {
	defaults["agent"], defaults["permission_mode"] = "demo", "bypass"
	return s.Post("/batches", testkit.JSON{"defaults": defaults, "items": items}).Expect(http.StatusCreated).Field("id").Str
}

// trialsOf returns one field of each of a batch's blocks, in order.
func trialsOf(s *testkit.Server, batch, field string) (values []string) {
	for _, id := range s.Get("/batches/" + batch + "/items").Field("items.#.block_id").Array() {
		values = append(values, s.Get("/blocks/"+id.Str).Field(field).String())
	}
	return values
}

func assertNoCopies(t *testing.T, s *testkit.Server) {
	t.Helper()
	left, _ := filepath.Glob(filepath.Join(s.DataDir, "copies", "*"))
	assert.Empty(t, left)
}

func TestACopyHasNoLaterCommitAndHiddenFilesFollowNoLink(t *testing.T) {
	onBothHosts(t, func(t *testing.T, s *testkit.Server, worker, repository string) {
		testkit.WriteFile(t, filepath.Join(repository, "fix"), "the solution\n")
		s.Git(t, repository, "add", ".")
		s.Git(t, repository, "commit", "--message=The fix")
		fix := s.Git(t, repository, "rev-parse", "HEAD")
		b := gradedRun(s, testkit.JSON{
			"cwd": repository, "worker": worker, "copy": true, "base": "HEAD~", "data": testkit.JSON{"Task id": 7, "want": "$(touch run)"},
			"setup": `echo "$ITEM_TASK_ID" >fixture`,
			"prompt": testkit.Lines(
				`run echo "agent sees [$ITEM_WANT]" >work; ln -s "$WORKSPACE_SOURCE/README" linked; ln -s "$WORKSPACE_SOURCE" tests; mkdir -p folder/in`,
				"run echo 'exit 1' >check.sh; sleep 600 >/dev/null 2>&1 & echo $! >pid", "say 42"),
			"checks": []testkit.JSON{
				{"name": "history", "command": `[ "$(git rev-list --all --count)" = 1 ] && [ ! -e fix ] && ! git cat-file -e ` + fix},
				{"command": `./check.sh && cat linked tests/README folder fixture`, "template": true, "files": testkit.JSON{
					"check.sh": "echo hidden", "linked": "a", "tests/README": "b", "folder": "{{task_id}}\n",
				}},
				{"command": `! kill -0 "$(cat pid)" 2>/dev/null && [ "$WORKSPACE_PORT" ] && echo "$(cat) $ITEM_WANT $WORKSPACE_SOURCE"`},
				{"equals": "42\n"}, {"contains": "4"}, {"matches": `^\d+$`},
			},
		})
		require.Equal(t, "pass", verdictOf(b.Result), "%s", event.JSON(b.Result))
		assert.Equal(t, "history", b.Result.Checks[0].Name)
		assert.Equal(t, "hidden\nab7\n7\n", b.Result.Checks[1].Output)
		assert.Equal(t, "42 $(touch run) "+repository+"\n", b.Result.Checks[2].Output)
		assert.JSONEq(t, `{"Task id": 7, "want": "$(touch run)"}`, string(b.Result.Data))

		patch := s.Get("/runs/" + b.ID + "/patch").Expect(http.StatusOK).Body
		assert.Contains(t, string(patch), "+agent sees []")
		assert.NotContains(t, string(patch), "hidden")
		assert.NotContains(t, string(patch), "fixture")
		assert.NoDirExists(t, b.Cwd)
		assert.Empty(t, s.Git(t, repository, "status", "--porcelain"))
		testkit.WriteFile(t, filepath.Join(s.Dir, "patch"), string(patch))
		s.Git(t, repository, "apply", filepath.Join(s.Dir, "patch"))
		assert.Equal(t, "exit 1", textOf(t, repository, "check.sh"))
	})
}

func TestACopyHasTheFilesAsTheyAreNow(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	repository := s.NewRepository(t, "app")
	for _, name := range []string{"-new file", "sub/kept", "build/junk", "build/task/own", ".env", "nested/.git/HEAD", "plain/a"} {
		testkit.WriteFile(t, filepath.Join(repository, name), name)
	}
	testkit.WriteFile(t, filepath.Join(repository, ".gitignore"), "build\n.env\n")
	testkit.WriteFile(t, filepath.Join(repository, ".worktreeinclude"), ".env\n")
	s.Git(t, repository, "add", "sub")
	s.Git(t, repository, "commit", "--message=Sub")
	testkit.WriteFile(t, filepath.Join(repository, "sub/later"), "")
	require.NoError(t, os.Remove(filepath.Join(repository, "README")))
	plain := s.Mkdir(t, "plain")
	testkit.WriteFile(t, filepath.Join(plain, "in/.git/HEAD"), "")
	testkit.WriteFile(t, filepath.Join(plain, "in/file"), "")

	const list = `git status --porcelain; find . -path ./.git -prune -o -type f -print | LC_ALL=C sort | cut -c3- | tr '\n' ,`
	batch := startTrials(s, testkit.JSON{"copy": true, "prompt": "say hi", "checks": []testkit.JSON{{"command": list}}},
		testkit.JSON{"cwd": repository}, testkit.JSON{"cwd": repository + "/sub"}, testkit.JSON{"cwd": repository + "/sub", "base": "main"},
		testkit.JSON{"cwd": repository + "/build/task"}, testkit.JSON{"cwd": plain}, testkit.JSON{"cwd": s.Mkdir(t, "empty")})
	s.Get("/batches/" + batch + "?wait=done")
	assert.Equal(t, []string{
		"-new file,.env,.gitignore,.worktreeinclude,plain/a,sub/kept,sub/later,\n", "kept,later,\n", "kept,\n", "own,\n", "in/file,\n", "",
	}, trialsOf(s, batch, "result.checks.0.output"))
	assertNoCopies(t, s)
}

func TestOnlyWhatIsTheAgentsDoingFails(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	judged := func(rubric string) []testkit.JSON { return []testkit.JSON{{"judge": testkit.JSON{"rubric": rubric}}} }
	batch := startTrials(s, testkit.JSON{"cwd": s.Work, "copy": true, "prompt": "say yes", "checks": []testkit.JSON{{"equals": "yes"}}},
		testkit.JSON{}, testkit.JSON{"prompt": "say no"}, testkit.JSON{"prompt": "hang", "timeout": "200ms"}, testkit.JSON{"prompt": "crash"},
		testkit.JSON{"setup": "false"}, testkit.JSON{"checks": judged("crash")},
		testkit.JSON{"checks": []testkit.JSON{{"command": "echo begun; sleep 600", "timeout": "200ms"}}},
		testkit.JSON{"checks": []testkit.JSON{{"command": "seq 200000"}}})
	s.Get("/batches/" + batch + "?wait=done")
	assert.Equal(t, []string{"pass", "fail", "fail", "fail", "", "", "fail", "pass"}, trialsOf(s, batch, "result.verdict"))
	outputs := trialsOf(s, batch, "result.checks.0.output")
	assert.Contains(t, outputs[5], "The judge failed (crashed)")
	assert.Contains(t, outputs[6], "ran out of time")
	assert.Less(t, len(outputs[7]), 17<<10)
	assert.True(t, strings.HasPrefix(outputs[7], "1\n2\n") && strings.HasSuffix(outputs[7], "\n200000\n"))

	limited := gradedRun(s, testkit.JSON{"cwd": s.Work, "prompt": "fail rate_limited", "checks": []testkit.JSON{{"equals": ""}}})
	assert.Equal(t, "none", verdictOf(limited.Result))
	s.Get("/runs/" + limited.ID + "/patch").Problem(http.StatusNotFound)

	pid := filepath.Join(s.Dir, "pid")
	id := s.Post("/runs", testkit.JSON{
		"agent": "demo", "cwd": s.Work, "copy": true, "prompt": "say hi", "checks": []testkit.JSON{{"command": "touch " + pid + "; sleep 600"}},
	}).Block().ID
	testkit.WaitForFile(t, pid)
	assert.Equal(t, "running", s.Block(id).State)
	stopped := s.Control(id, "stop")
	assert.Equal(t, event.StatusCancelled, stopped.Result.Status)
	assert.Equal(t, "none", verdictOf(stopped.Result))
	assertNoCopies(t, s)
}

func TestWhatCouldNotBeGradedIsCountedApartAndCanBeRetried(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	late := testkit.JSON{"prompt": "hang", "timeout": "100ms"}
	path := "/batches/" + s.Post("/batches", testkit.JSON{
		"concurrency": 1,
		"defaults":    testkit.JSON{"agent": "demo", "permission_mode": "bypass", "prompt": "say yes", "checks": []testkit.JSON{{"equals": "yes"}}},
		"items": []testkit.JSON{
			{}, late, late, {"checks": []testkit.JSON{{"judge": testkit.JSON{"rubric": "crash"}}}}, {"prompt": "fail rate_limited"},
		},
	}).Expect(http.StatusCreated).Field("id").Str
	testkit.WaitFor(t, "the rate limit", func() bool { return s.Get(path).Field("reason.code").Str == "rate_limited" })
	s.Post(path+"/cancel", nil).Expect(http.StatusOK)
	assert.Equal(t, "[1,3,0.333333333,2]", s.Get(path+"/report").Field("arms.0.[passes,trials,pass_rate,ungraded]").Raw)

	s = testkit.StartServer(t) // whose account has met no limit
	yes := []testkit.JSON{{"equals": "yes"}}
	batch := startTrials(s, testkit.JSON{"prompt": "say yes"},
		testkit.JSON{"checks": []testkit.JSON{{"judge": testkit.JSON{"rubric": "say Hm."}}}}, // which gives no verdict
		testkit.JSON{}, testkit.JSON{"prompt": "crash"}, // with no checks, only the status counts
		testkit.JSON{"prompt": "crash", "checks": yes}, testkit.JSON{"prompt": "hang", "timeout": "100ms", "checks": yes})
	s.Get("/batches/" + batch + "?wait=done")
	s.Post("/batches/"+batch+"/retry", nil).Expect(http.StatusOK)
	s.Get("/batches/" + batch + "?wait=done")
	assert.Equal(t, "[2,1,2,1,1]", s.Get("/batches/"+batch+"/items").Field("items.#.attempts").Raw, "a fail is final")
}

func TestACheckThatPrintsWithoutEndIsKilled(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	b := gradedRun(s, testkit.JSON{"prompt": "say hi", "checks": []testkit.JSON{{"command": "while head -c 64000000 /dev/zero; do echo; done"}}})
	assert.Equal(t, "fail", verdictOf(b.Result))
	assert.Contains(t, b.Result.Checks[0].Output, "It printed more than 1 GiB")
	assert.Less(t, len(b.Result.Checks[0].Output), 17<<10)
}

func TestCopiesFollowConcurrency(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	made := s.Post("/batches?wait=done", testkit.JSON{
		"concurrency": 2, "repeats": 8, "items": []testkit.JSON{{
			"agent": "demo", "cwd": s.Work, "prompt": "say hi", "copy": true, "checks": []testkit.JSON{{"command": `[ "$(ls -d ../*/ | wc -l)" -le 2 ]`}},
		}},
	})
	assert.EqualValues(t, 8, s.Get("/batches/"+made.Field("id").Str+"/report").Field("arms.0.passes").Int())
	assertNoCopies(t, s)
}

func TestGitRunsForEachDirectoryOfANewBatchAndNotForEachItem(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	repository, calls := s.NewRepository(t, "app"), filepath.Join(s.Dir, "calls")
	s.Intercept(t, "git", "echo >>"+calls)

	// The last item is refused, so that none starts and every call is the check's.
	callsFor := func(count int) int {
		testkit.WriteFile(t, calls, "")
		var items []testkit.JSON
		for i := range count {
			own := fmt.Sprint("echo ", i)
			item := testkit.JSON{"system_prompt": own, "setup": own, "model": own, "copy": i%3 == 1, "worktree": i%3 == 2}
			if i%3 == 2 {
				item["branch"] = fmt.Sprint("task/", i)
			}
			items = append(items, item)
		}
		items = append(items, testkit.JSON{"json_schema": testkit.JSON{"type": "text"}})
		refusal := s.Post("/batches", testkit.JSON{"defaults": testkit.JSON{"agent": "demo", "cwd": repository, "prompt": "say hi"}, "items": items})
		require.Contains(t, refusal.Problem(http.StatusUnprocessableEntity).Detail, fmt.Sprintf("items[%d]: json_schema", count))
		made, err := os.ReadFile(calls)
		require.NoError(t, err)
		return len(made)
	}
	few := callsFor(3)
	assert.Positive(t, few)
	assert.Equal(t, few, callsFor(200))

	for branch, status := range map[string]int{"main/more": http.StatusConflict, "a..b": http.StatusUnprocessableEntity} {
		s.Post("/batches", testkit.JSON{
			"defaults": testkit.JSON{"agent": "demo", "cwd": repository, "prompt": "say hi", "worktree": true},
			"items":    []testkit.JSON{{"branch": "free"}, {"branch": branch}},
		}).Problem(status)
	}
}

func TestARetryStartsClean(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	repository := s.NewRepository(t, "app")
	// The first attempt leaves a file, and kills its agent.
	prompt := func(mark string) string {
		return "run mkdir " + filepath.Join(s.Dir, mark) + " && touch litter && kill -9 $PPID; touch work"
	}
	clean := []testkit.JSON{{"command": "[ -e work ] && [ ! -e litter ]"}}
	batch := startTrials(s, testkit.JSON{"cwd": repository, "retries": 1},
		testkit.JSON{"prompt": prompt("a"), "copy": true, "checks": clean}, testkit.JSON{"prompt": prompt("b"), "worktree": true, "checks": clean})
	kept := gradedRun(s, testkit.JSON{"cwd": repository, "retries": 1, "prompt": prompt("c"), "worktree": true, "branch": "topic"})
	assert.Len(t, s.Events(kept.ID).OfType(event.TypeResult), 2)
	assert.Equal(t, "topic", kept.Worktree.Branch)
	assert.Equal(t, "?? work", s.Git(t, kept.Cwd, "status", "--porcelain"))
	assert.Contains(t, string(s.Get("/runs/"+kept.ID+"/patch").Body), "b/work")
	s.Delete("/blocks/" + kept.ID + "?worktree=discard").Expect(http.StatusNoContent)

	s.Get("/batches/" + batch + "?wait=done")
	assert.Equal(t, []string{"pass", "pass"}, trialsOf(s, batch, "result.verdict"))
	assert.Equal(t, []string{"", ""}, trialsOf(s, batch, "worktree"))
	assertNoCopies(t, s)
	s.WaitNoWorkspaces(repository)
}

func TestATrialThatACrashCutRunsAgainAndAFinishedOneDoesNot(t *testing.T) {
	onBothHosts(t, func(t *testing.T, s *testkit.Server, worker, repository string) {
		marks := s.Mkdir(t, "marks")
		note := func(name string) string { return "run echo $PWD >>" + filepath.Join(marks, name) }
		hangOnce := func(name string) string { return "if mkdir " + filepath.Join(marks, name) + "; then sleep 600; fi" }
		batch := startTrials(s, testkit.JSON{"cwd": repository, "worker": worker, "copy": true, "checks": []testkit.JSON{{"command": "true"}}},
			testkit.JSON{"prompt": note("finished")},
			testkit.JSON{"prompt": note("checked"), "worktree": true, "checks": []testkit.JSON{{"command": hangOnce("in-check")}}},
			testkit.JSON{"prompt": note("set-up"), "setup": hangOnce("in-set-up")})
		testkit.WaitForFile(t, filepath.Join(marks, "in-check"))
		testkit.WaitForFile(t, filepath.Join(marks, "in-set-up"))
		testkit.WaitFor(t, "the first trial", func() bool { return s.Get("/batches/"+batch).Field("counts.ok").Int() == 1 })
		cut := trialsOf(s, batch, "cwd")
		s.Kill9()
		s.Start()

		s.Get("/batches/" + batch + "?wait=done")
		assert.Equal(t, []string{"pass", "pass", "pass"}, trialsOf(s, batch, "result.verdict"))
		for name, times := range map[string]int{"finished": 1, "checked": 2, "set-up": 1} {
			assert.Len(t, strings.Fields(textOf(t, marks, name)), times, name)
		}
		for _, dir := range cut {
			testkit.WaitFor(t, dir+" to go", func() bool { _, err := os.Stat(dir); return err != nil })
		}
		s.WaitNoWorkspaces(repository)
	})
}

func TestATrialWhoseWorkerDiesInItsCheckRunsAgain(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t, "--cluster-listen", "127.0.0.1:0")
	w := s.NewWorker("box")
	w.Start()
	mark := filepath.Join(s.Dir, "checking")
	batch := startTrials(s, testkit.JSON{"cwd": w.Work, "worker": w.Name, "copy": true},
		testkit.JSON{"prompt": "say hi", "checks": []testkit.JSON{{"command": "if mkdir " + mark + "; then sleep 600; fi"}}})
	testkit.WaitForFile(t, mark)
	w.Signal(syscall.SIGKILL)
	w.Wait()
	w.Start()
	s.Get("/batches/" + batch + "?wait=done")
	assert.Equal(t, []string{"pass"}, trialsOf(s, batch, "result.verdict"))
	testkit.WaitFor(t, "the copies to go", func() bool {
		left, _ := os.ReadDir(filepath.Join(w.DataDir, "copies"))
		return len(left) == 0
	})
}

func TestACopyLeavesOutTheDataDirectoryAndALargePatchIsCut(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	inside, err := filepath.Rel(s.Dir, s.DataDir)
	require.NoError(t, err)
	b := gradedRun(s, testkit.JSON{
		"cwd": s.Dir, "copy": true, "checks": []testkit.JSON{{"command": "[ -e server.log ] && [ ! -e " + inside + " ]"}},
		"prompt": "run echo small >a; git add a; git -c user.name=A -c user.email=a@example.com commit -m A; seq 1500000 >b; mkdir -p c/d; chmod a-w c",
	})
	assert.Equal(t, "pass", verdictOf(b.Result), "%s", event.JSON(b.Result))
	assert.Regexp(t, `^diff --git a/a b/a\n(.*\n){5}\+small\n\[The patch is larger than 8 MiB.*\n$`, string(s.Get("/runs/"+b.ID+"/patch").Body))
	assertNoCopies(t, s)
}

func TestAJudgeWorksInItsRunsSlotAndIsCountedApart(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t, "--max-agents", "1")
	judged := func(verdict string) testkit.JSON {
		return testkit.JSON{"checks": []testkit.JSON{{"judge": testkit.JSON{"agent": "claude", "rubric": "say VERDICT: " + verdict}}}}
	}
	batch := startTrials(s, testkit.JSON{"cwd": s.Work, "copy": true, "prompt": testkit.Lines("write CLAUDE.md planted", "say VERDICT: PASS")},
		judged("FAIL"), judged("PASS"))
	spent := s.Get("/batches/" + batch + "?wait=done").Field("usage.cost_usd").Float()
	assert.Equal(t, []string{"fail", "pass"}, trialsOf(s, batch, "result.verdict"))
	assert.Equal(t, []string{"0.001", "0.001"}, trialsOf(s, batch, "result.judge_usage.cost_usd"))
	for _, own := range trialsOf(s, batch, "usage.own.cost_usd") {
		spent -= gjson.Parse(own).Float()
	}
	assert.InDelta(t, 0.002, spent, 1e-9)
	shown := s.ScriptedProcesses(t)[0].Prompts[0]
	assert.Contains(t, shown, `{"task":"write CLAUDE.md planted\nsay VERDICT: PASS","answer":`)
	assert.Contains(t, shown, `\n+planted`)

	assert.Empty(t, s.Get("/blocks").Field("blocks").Array())
	assert.Len(t, s.Get("/blocks?archived=true").Field("blocks").Array(), 2)
	s.Delete("/batches/" + batch).Expect(http.StatusNoContent)
	assert.Empty(t, s.Get("/blocks?archived=any").Field("blocks").Array())

	for want, spec := range map[string]testkit.JSON{
		"checks[0]: judge": {"checks": []testkit.JSON{{"judge": testkit.JSON{"agent": "nobody", "rubric": "Good."}}}},
		"json_schema":      {"json_schema": testkit.JSON{"type": "text"}},
		"base":             {"copy": true, "base": "main"},
	} {
		spec["cwd"], spec["prompt"] = s.Work, "say hi"
		detail := s.Post("/batches", testkit.JSON{"items": []testkit.JSON{spec}}).Problem(http.StatusUnprocessableEntity).Detail
		assert.Contains(t, detail, "items[0]")
		assert.Contains(t, detail, want)
	}
}

func TestACopyThatFillsTheDiskPausesItsBatch(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	tar := filepath.Join(s.Bin, "tar")
	testkit.WriteScript(t, tar, "echo 'tar: big: Cannot write: No space left on device' >&2; exit 2")
	batch := startTrials(s, testkit.JSON{"cwd": s.Work, "copy": true, "checks": []testkit.JSON{{"equals": "hi"}}}, testkit.JSON{"prompt": "say hi"})
	assert.Equal(t, "storage_full", s.Get("/batches/"+batch+"?wait=true").Field("reason.code").Str)
	assertNoCopies(t, s)

	require.NoError(t, os.Remove(tar))
	s.Post("/batches/"+batch+"/resume", nil).Expect(http.StatusOK)
	s.Get("/batches/" + batch + "?wait=done")
	assert.Equal(t, []string{"pass"}, trialsOf(s, batch, "result.verdict"))
}
