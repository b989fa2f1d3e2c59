package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

func runRequest(s *testkit.Server, prompt string, options testkit.JSON) testkit.JSON {
	request := testkit.JSON{"prompt": prompt, "cwd": s.Work}
	maps.Copy(request, options)
	return request
}

func startRun(s *testkit.Server, prompt string, options testkit.JSON) string {
	return s.Post("/runs", runRequest(s, prompt, options)).Expect(201).Block().ID
}

func finishRun(s *testkit.Server, prompt string, options testkit.JSON) testkit.Block {
	return s.Post("/runs?wait=true", runRequest(s, prompt, options)).Expect(200).Block()
}

// scriptedFailure is a command that has the scripted CLI report an error of the model's API.
func scriptedFailure(status int) string {
	return fmt.Sprintf(`out {"type":"result","subtype":"success","is_error":true,"api_error_status":%d,"result":"API error %[1]d","num_turns":1}`, status) + "\nno-result"
}

// holdings is what a server holds that a run could leak.
type holdings struct{ goroutines, descriptors, files int }

func serverMetric(t *testing.T, s *testkit.Server, name string) int {
	request := s.NewRequest("GET", "", nil)
	request.URL.Path = "/metrics"
	metrics, err := s.Try(request)
	require.NoError(t, err)
	value, _ := strconv.Atoi(string(regexp.MustCompile(`\n` + name + ` (\d+)`).FindSubmatch(metrics.Expect(200).Body)[1]))
	return value
}

func holdingsOf(t *testing.T, s *testkit.Server) (h holdings) {
	h.goroutines = serverMetric(t, s, "go_goroutines")
	if runtime.GOOS == "linux" {
		open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.PID()))
		for _, link := range open {
			// The database's reader pool opens its connections as it needs them.
			if target, _ := os.Readlink(link); !strings.Contains(target, "belay.db") {
				h.descriptors++
			}
		}
	}
	files, err := os.ReadDir(filepath.Join(s.DataDir, "processes"))
	require.NoError(t, err)
	h.files = len(files)
	return h
}

func requireNothingLeft(t *testing.T, s *testkit.Server, before holdings) {
	require.Empty(t, s.Processes())
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		after := holdingsOf(t, s)
		assert.Zero(c, after.files)
		assert.LessOrEqual(c, after.goroutines, before.goroutines+4, "beyond one for each pooled reader")
		assert.LessOrEqual(c, after.descriptors, before.descriptors)
	}, testkit.Patience, 50*time.Millisecond)
}

// sixteenTimeOut fills every slot with a run that says "partial" and hangs, and queues one more.
func sixteenTimeOut(t *testing.T, s *testkit.Server, hang, answer string, timeout time.Duration) {
	finishRun(s, answer, nil)
	before := holdingsOf(t, s)
	var ids []string
	for range 16 {
		ids = append(ids, startRun(s, hang, testkit.JSON{"timeout": timeout.String(), "system_prompt": "kept in a file"}))
	}
	queued := s.Post("/runs", runRequest(s, answer, nil)).Expect(201).Block()
	require.Equal(t, "queued", queued.State)
	assert.Contains(t, queued.Reason.Message, "--max-agents")

	var ends []time.Time
	for _, id := range ids {
		result := s.WaitSettled(id).Result
		require.Equal(t, event.StatusTimeout, result.Status)
		assert.Equal(t, "timeout", result.Error.Code)
		assert.Contains(t, result.Text, "partial")
		events := s.Events(id)
		end := events[len(events)-1].Time
		assert.Less(t, end.Sub(events[0].Time), timeout+4*time.Second, "killed at once, with no grace period")
		ends = append(ends, end)
	}
	require.Equal(t, "done", s.WaitSettled(queued.ID).Result.Text)
	assert.WithinDuration(t, slices.MinFunc(ends, time.Time.Compare), s.Events(queued.ID)[0].Time, 2*time.Second)
	requireNothingLeft(t, s, before)
}

func TestSixteenStubbornRunsTimeOutAndTheSeventeenthStarts(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t, "--max-agents", "16")
	sixteenTimeOut(t, s, testkit.Lines("stubborn", "setsid child", "delta partial", "hang"), "say done", 5*time.Second)
}

// Not parallel: sixteen real CLIs must all reach the model within their timeout.
func TestSixteenRunsOfClaudeTimeOutOnAModelThatHangs(t *testing.T) {
	s, _ := testkit.StartWithClaude(t, "--max-agents", "16")
	began := time.Now()
	finishRun(s, "how fast is this machine?", nil)
	timeout := max(10*time.Second, 24*time.Since(began))
	sixteenTimeOut(t, s, mockmodel.Script("say partial answer", "hang"), mockmodel.Script("say done"), timeout)
}

func TestARunOfClaudeHonoursItsOptionsAndNeverAsks(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	b := finishRun(s, mockmodel.Script("sh touch allowed", "write refused no", `call StructuredOutput {"n":7}`), testkit.JSON{
		"model": "claude-haiku-4-5", "system_prompt": "Speak like a pirate.", "allowed_tools": []string{"Bash(touch:*)"},
		"json_schema": testkit.JSON{"type": "object", "properties": testkit.JSON{"n": testkit.JSON{"type": "integer"}}},
	})
	require.Equal(t, event.StatusOK, b.Result.Status, b.Result.Error)
	assert.Equal(t, []string{"run", "done"}, []string{b.Kind, b.State})
	assert.JSONEq(t, `{"n":7}`, string(b.Result.Output))
	assert.FileExists(t, filepath.Join(s.Work, "allowed"))
	assert.NoFileExists(t, filepath.Join(s.Work, "refused"))
	require.Len(t, b.Result.Denied, 1)
	assert.Equal(t, "Write", b.Result.Denied[0].Tool)
	assert.Contains(t, model.LastRequest(t).Model, "haiku")
	assert.Contains(t, model.LastRequest(t).System, "Speak like a pirate.")
	assert.Equal(t, model.Usage().Tokens(), b.Usage.Own.Tokens())
}

func TestFailuresOfClaudeHaveDistinctCodes(t *testing.T) {
	t.Parallel()
	s, _ := testkit.StartWithClaude(t)
	ids := map[string]string{
		event.CodeNotLoggedIn: startRun(s, mockmodel.Script("status 401"), nil),
		event.CodeRateLimited: startRun(s, mockmodel.Script("status 429 0 600"), nil),
		event.CodeModelError:  startRun(s, mockmodel.Script("status 400"), nil),
		event.CodeBudget:      startRun(s, mockmodel.Script("sh true", "sh true", "say over"), testkit.JSON{"max_cost_usd": 0.00001, "retries": 3}),
	}
	for code, id := range ids {
		result := s.WaitSettled(id).Result
		require.Equal(t, event.StatusError, result.Status, code)
		assert.Equal(t, code, result.Error.Code)
		assert.Len(t, s.Events(id).OfType(event.TypeResult), 1)
	}
}

func TestARunsOutcomeIsWhatTheAgentReported(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	for _, afterwards := range []string{"exit 3", "hang"} {
		result := finishRun(s, testkit.Lines("stubborn", "spawn child", "say fine", "result", afterwards), nil).Result
		assert.Equal(t, event.Result{Status: event.StatusOK, Text: "fine"}, *result, afterwards)
		assert.Empty(t, s.Processes(), "done means that its tree is gone")
	}
	crash := finishRun(s, testkit.Lines("say half", "err out of luck", "exit 0"), nil).Result
	assert.Equal(t, event.CodeCrashed, crash.Error.Code)
	assert.Contains(t, crash.Error.Message, "out of luck")
	assert.Equal(t, "half", crash.Text)
	assert.Equal(t, event.CodeAgentMissing, finishRun(s, "hello", testkit.JSON{"agent": "codex", "retries": 5}).Result.Error.Code)
}

func TestARunIsRetriedAfterABackoffAndIsDoneOnlyThen(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id := startRun(s, "exit 1", testkit.JSON{"retries": 2})
	waiting := s.WaitBlock(id, "a backoff", func(b testkit.Block) bool { return b.Reason != nil && b.Reason.Code == event.ReasonRetrying })
	assert.Equal(t, "queued", waiting.State)
	assert.NotNil(t, waiting.Reason.Until)

	assert.Equal(t, event.CodeCrashed, s.WaitSettled(id).Result.Error.Code)
	starts, ends := s.Events(id).OfType(event.TypeUser), s.Events(id).OfType(event.TypeResult)
	require.Len(t, starts, 3)
	assert.GreaterOrEqual(t, starts[1].Time.Sub(ends[0].Time), time.Second)
	assert.GreaterOrEqual(t, starts[2].Time.Sub(ends[1].Time), 2*time.Second)
}

func TestStopEndsARunInEveryState(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t, "--max-agents", "1")
	running := startRun(s, testkit.Lines("stubborn", "say so far", "hang"), testkit.JSON{"retries": 3})
	queued := startRun(s, "say never", nil)
	s.WaitEvent(running, event.TypeText, "so far")
	for _, id := range []string{queued, running, running} {
		b := s.Control(id, "stop")
		assert.Equal(t, "done", b.State)
		assert.Equal(t, event.StatusCancelled, b.Result.Status)
	}
	assert.Equal(t, "so far", s.Block(running).Result.Text)
	assert.Len(t, s.ScriptedProcesses(t), 1)

	deleted := startRun(s, testkit.Lines("stubborn", "say here", "hang"), nil)
	s.WaitEvent(deleted, event.TypeText, "here")
	s.Delete("/blocks/" + deleted).Expect(204)
	assert.Empty(t, s.Processes())
	s.Get("/runs/" + deleted).Expect(404)
	assert.Equal(t, "free", finishRun(s, "say free", nil).Result.Text)
}

func TestRunsAcrossTheEndOfAServer(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*testkit.Server){"kill -9": (*testkit.Server).Kill9, "shutdown": (*testkit.Server).Stop} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := testkit.StartWithScripted(t, "--max-agents", "2")
			script := testkit.Lines("stubborn", "say begun", "await go", "say finished")
			cut, retried := startRun(s, script, nil), startRun(s, script, testkit.JSON{"retries": 1})
			queued := startRun(s, "say later", nil)
			s.WaitEvent(cut, event.TypeText, "begun")
			s.WaitEvent(retried, event.TypeText, "begun")
			end(s)
			s.WaitNoProcesses()
			testkit.WriteFile(t, filepath.Join(s.Work, "go"), "")
			s.Start()

			assert.Equal(t, event.StatusInterrupted, s.Block(cut).Result.Status)
			assert.Equal(t, "done", s.Block(cut).State)
			assert.Equal(t, "finished", s.WaitSettled(retried).Result.Text)
			assert.Equal(t, "later", s.WaitSettled(queued).Result.Text)
			assert.Len(t, s.ScriptedProcesses(t), 4)
		})
	}
}

func TestMCPSecretsStayOutOfSight(t *testing.T) {
	t.Parallel()
	const secret = "s3cret-value"
	s := testkit.StartWithScripted(t, "--log-level", "debug")
	options := testkit.JSON{"mcp_servers": testkit.JSON{
		"web":   testkit.JSON{"type": "http", "url": "http://127.0.0.1:1/" + secret, "headers": testkit.JSON{"Authorization": secret}},
		"local": testkit.JSON{"command": "true", "args": []string{secret}, "env": testkit.JSON{"KEY": secret}},
	}}
	filesWithSecret := func() (found []string) {
		_ = filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.Type().IsRegular() && !strings.Contains(path, "belay.db") {
				if data, _ := os.ReadFile(path); strings.Contains(string(data), secret) {
					found = append(found, path)
				}
			}
			return nil
		})
		return found
	}
	id := startRun(s, testkit.Lines("say here", "hang"), options)
	s.WaitEvent(id, event.TypeText, "here")
	require.Len(t, filesWithSecret(), 1, "the CLI's config, and neither its argv nor the log")

	batch := s.Post("/batches?wait=true", testkit.JSON{"defaults": options, "items": []any{runRequest(s, "say a", options)}}).Expect(200)
	replies := batch.Body
	for _, path := range []string{"/runs/" + id, "/blocks/" + id + "/events", "/blocks/" + id + "/export", "/batches/" + batch.Field("id").Str + "/items"} {
		replies = append(replies, s.Get(path).Expect(200).Body...)
	}
	bad := testkit.JSON{"mcp_servers": testkit.JSON{"web": testkit.JSON{"url": "http://127.0.0.1:1", "headers": secret}}}
	replies = append(replies, s.Post("/runs", runRequest(s, "x", bad)).Expect(422).Body...)
	replies = append(replies, s.Post("/batches", testkit.JSON{"items": []any{runRequest(s, "x", bad)}}).Expect(422).Body...)
	assert.NotContains(t, string(replies), secret)

	s.Kill9()
	testkit.WaitFor(t, "the config file to go", func() bool { return len(filesWithSecret()) == 0 })
}

func TestRepeatingARunIsSafeAndMistakesAreNamed(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	first := finishRun(s, "say once", testkit.JSON{"id": "my run"})
	assert.Equal(t, first.ID, finishRun(s, "say once", testkit.JSON{"id": "my run"}).ID)
	assert.Equal(t, first.ID, s.Get("/runs/my%20run").Block().ID)
	s.Post("/runs", runRequest(s, "say twice", testkit.JSON{"id": "my run"})).Problem(409)
	s.Post("/blocks/"+first.ID+"/messages", testkit.JSON{"text": "more"}).Problem(409)

	for field, value := range (testkit.JSON{
		"prompt": " ", "timeout": "10", "retries": -1, "agent": "nobody", "cwd": "/no/such", "json_schema": "text",
		"max_cost_usd": -1, "model": "--flag", "worker": "nowhere", "promt": "x", "mcp_servers": testkit.JSON{"x": testkit.JSON{}},
	}) {
		assert.Contains(t, s.Post("/runs", runRequest(s, "say no", testkit.JSON{field: value})).Problem(422).Detail, field)
	}
	assert.Contains(t, s.Post("/runs", runRequest(s, "x", testkit.JSON{"agent": "demo", "max_cost_usd": 1})).Problem(422).Detail, "reports no cost")
	assert.Len(t, s.ScriptedProcesses(t), 1)
}

func TestTheDemoIsNeverTheDefaultForARun(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	assert.Equal(t, event.CodeAgentMissing, s.Post("/runs", testkit.JSON{"prompt": "hello"}).Problem(422).Code)
	assert.Equal(t, event.StatusOK, finishRun(s, "hello", testkit.JSON{"agent": "demo"}).Result.Status)
}

func TestAnIdleSessionGivesItsSlotToARun(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t, "--max-agents", "1")
	session := s.NewBlock(nil)
	s.Ask(session, "say one")
	assert.Equal(t, "two", finishRun(s, "say two", nil).Result.Text)
	assert.Zero(t, s.Block(session).PID())
	assert.Equal(t, "three", s.Ask(session, "say three").Text)
}

func TestARunIsKilledOnceItsPricedTokensReachItsCap(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	s.UseScripted(t)
	s.Configure("[agents.claude.prices]\ninput = 1.0\noutput = 1.0\n")
	s.Start()
	spend := `out {"type":"stream_event","event":{"type":"message_start","message":{"id":"m","model":"m","usage":{"input_tokens":2000000}}}}`
	b := finishRun(s, spend+"\nhang", testkit.JSON{"max_cost_usd": 1.5, "retries": 2})
	assert.Equal(t, event.CodeBudget, b.Result.Error.Code)
	assert.InDelta(t, 2, b.Usage.Own.Cost(), 1e-9)
	assert.Len(t, s.ScriptedProcesses(t), 1)
}
