package e2e

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// testBatch is a batch on a server.
type testBatch struct {
	t        *testing.T
	s        *testkit.Server
	id, path string
}

func batchRequest(s *testkit.Server, options testkit.JSON, prompts ...string) testkit.JSON {
	items := []testkit.JSON{}
	for _, prompt := range prompts {
		items = append(items, testkit.JSON{"prompt": prompt})
	}
	request := testkit.JSON{"items": items, "defaults": testkit.JSON{"cwd": s.Work}}
	maps.Copy(request, options)
	return request
}

func startBatch(t *testing.T, s *testkit.Server, options testkit.JSON, prompts ...string) testBatch {
	id := s.Post("/batches", batchRequest(s, options, prompts...)).Expect(201).Field("id").Str
	return testBatch{t, s, id, "/batches/" + id}
}

func (b testBatch) await(field, value string) (now testkit.Response) {
	b.t.Helper()
	testkit.WaitFor(b.t, field+" to be "+value, func() bool {
		now = b.s.Get(b.path).Expect(200)
		return now.Field(field).String() == value
	})
	return now
}

func (b testBatch) finish() testkit.Response { return b.s.Get(b.path + "?wait=done").Expect(200) }

func (b testBatch) control(verb string) testkit.Response {
	return b.s.Post(b.path+"/"+verb, nil).Expect(200)
}

// column returns one field of every result.
func (b testBatch) column(field string) (values []string) {
	for line := range bytes.Lines(b.s.Get(b.path + "/results").Expect(200).Body) {
		values = append(values, gjson.GetBytes(line, field).String())
	}
	return values
}

func TestABatchGivesItsResultsInOrderWhileItRuns(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	b := startBatch(t, s, testkit.JSON{"concurrency": 2}, "await go\nsay =1+1", "say @SUM(A1), \"two\"", "exit 1", "say "+strings.Repeat("x", 300000))
	b.await("counts.ok", "2")
	assert.Equal(t, []string{"running", "ok", "error", "ok"}, b.column("status"))
	assert.Empty(t, s.Get("/blocks").Field("blocks").Array())
	assert.Len(t, s.Get("/blocks?batch_id="+b.id).Field("blocks").Array(), 4)

	testkit.WriteFile(t, filepath.Join(s.Work, "go"), "")
	done := b.finish()
	assert.JSONEq(t, `{"queued":0,"running":0,"ok":3,"error":1,"timeout":0,"cancelled":0,"interrupted":0}`, done.Field("counts").Raw)
	assert.InDelta(t, 0.003, done.Field("usage.cost_usd").Num, 1e-12)
	assert.Equal(t, []string{"1", "2", "3", "4"}, b.column("key"))
	assert.Len(t, b.column("text")[3], 300000)
	assert.JSONEq(t, `[[2,"exit 1","crashed"]]`, s.Get(b.path+"/items?status=error").Field("items.#.[index,prompt,error.code]").Raw)
	page := s.Get(b.path + "/items?limit=3")
	assert.JSONEq(t, `["4"]`, s.Get(b.path+"/items?cursor="+page.Field("next_cursor").Str).Field("items.#.key").Raw)

	rows, err := csv.NewReader(bytes.NewReader(s.Get(b.path + "/results?format=csv").Body)).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, []string{"text", "'=1+1", `'@SUM(A1), "two"`}, []string{rows[0][3], rows[1][3], rows[2][3]})

	kept := b.column("block_id")
	s.Delete("/blocks/" + kept[0]).Expect(204)
	assert.Equal(t, []string{"ok", "ok", "error", "ok"}, b.column("status"))
	s.Delete(b.path).Expect(204)
	s.Get(b.path).Expect(404)
	s.Get("/blocks/" + kept[1]).Expect(404)
}

func TestABatchSurvivesKill9(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	b := startBatch(t, s, testkit.JSON{"concurrency": 2, "items": []testkit.JSON{
		{"prompt": "say finished"}, {"prompt": "touch a\nawait go"}, {"prompt": "touch b\nawait go", "retries": 1}, {"prompt": "say queued"},
	}})
	testkit.WaitForFile(t, filepath.Join(s.Work, "a"))
	testkit.WaitForFile(t, filepath.Join(s.Work, "b"))
	s.Kill9()
	s.WaitNoProcesses()
	testkit.WriteFile(t, filepath.Join(s.Work, "go"), "")
	s.Start()

	b.finish()
	assert.Equal(t, []string{"ok", "interrupted", "ok", "ok"}, b.column("status"))
	assert.Equal(t, "finished", b.column("text")[0])
	assert.Len(t, s.ScriptedProcesses(t), 5)

	b.control("retry")
	assert.EqualValues(t, 4, b.finish().Field("counts.ok").Int())
	assert.Len(t, s.ScriptedProcesses(t), 6, "only the item that was not ok")
}

func TestALoginFailureOrARateLimitPausesABatch(t *testing.T) {
	t.Parallel()
	for status, code := range map[int]string{401: event.CodeNotLoggedIn, 429: event.CodeRateLimited} {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			s := testkit.StartWithScripted(t)
			s.OnStart(t, scriptedFailure(status), "exit 1")
			b := startBatch(t, s, testkit.JSON{"concurrency": 2}, slices.Repeat([]string{"say fine"}, 6)...)
			b.await("state", "paused")
			b.await("counts.running", "0")
			s.Restart()
			paused := s.Get(b.path)
			assert.Equal(t, code, paused.Field("reason.code").Str)
			assert.Equal(t, status == 429, paused.Field("reason.until").Time().After(time.Now()))
			assert.EqualValues(t, 6, paused.Field("counts.queued").Int())
			assert.LessOrEqual(t, len(s.ScriptedProcesses(t)), 2)
			if status == 401 {
				s.Get(b.path + "?wait=true").Expect(202)
			}

			s.OnStart(t)
			b.control("resume")
			assert.EqualValues(t, 6, b.finish().Field("counts.ok").Int())
		})
	}
}

func TestABatchOfClaudeWaitsOutARateLimitAndTakesItsPromptsLiterally(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	private := filepath.Join(s.Dir, "private")
	testkit.WriteFile(t, private, "not for the model")
	b := startBatch(t, s, testkit.JSON{"concurrency": 1}, mockmodel.Script("status 429 1 2", "say through"), "Read @"+private, "/cost")
	assert.Equal(t, event.ReasonRateLimited, b.await("state", "paused").Field("reason.code").Str)
	assert.EqualValues(t, 3, b.finish().Field("counts.ok").Int())
	assert.Equal(t, "through", b.column("text")[0])
	assert.False(t, model.AwaitRequest(t, "Read @").Contains("not for the model"))
	assert.True(t, model.LastRequest(t).Contains("/cost"))
}

func TestABatchStopsAtItsCapAndGoesOnWhenThatIsRaised(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	b := startBatch(t, s, testkit.JSON{"concurrency": 1, "max_cost_usd": 0.002}, slices.Repeat([]string{"say spent"}, 5)...)
	assert.Equal(t, event.CodeBudget, s.Get(b.path+"?wait=true").Expect(202).Field("reason.code").Str)
	assert.Equal(t, "paused", b.control("resume").Field("state").Str)
	b.await("counts.ok", "2")
	s.Patch(b.path, testkit.JSON{"max_cost_usd": 0.003}).Expect(200)
	assert.Equal(t, "paused", b.await("counts.ok", "3").Field("state").Str)
	s.Patch(b.path, testkit.JSON{"max_cost_usd": nil}).Expect(200)
	assert.InDelta(t, 0.005, b.finish().Field("usage.cost_usd").Num, 1e-12)
}

func TestAPersonDoesNotWaitBehindTenThousandItems(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t, "--max-agents", "3")
	big := startBatch(t, s, nil, slices.Repeat([]string{"stubborn\nhang"}, 10_000)...)
	big.await("counts.running", "2")
	small := startBatch(t, s, nil, "say mine")
	assert.Contains(t, small.await("reason.code", "queued").Field("reason.message").Str, "batches may use 2 of the 3")
	assert.Equal(t, "at once", s.Ask(s.NewBlock(nil), "say at once").Text)

	for _, item := range s.Get(big.path + "/items?status=running").Field("items.#.block_id").Array() {
		s.Control(item.Str, "stop")
	}
	assert.EqualValues(t, 1, small.finish().Field("counts.ok").Int(), "batches take turns")

	cancelled := big.control("cancel")
	assert.Equal(t, "done", cancelled.Field("state").Str)
	assert.EqualValues(t, 10_000, cancelled.Field("counts.cancelled").Int())
	assert.Equal(t, slices.Repeat([]string{"cancelled"}, 10_000), big.column("status"))
}

func TestPauseLetsRunningItemsEndAndStartsNoOther(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	b := startBatch(t, s, testkit.JSON{"concurrency": 1}, "await go", "say second", "exit 1")
	b.await("counts.running", "1")
	assert.Equal(t, "paused", b.control("pause").Field("state").Str)
	testkit.WriteFile(t, filepath.Join(s.Work, "go"), "")
	b.await("counts.ok", "1")
	s.Restart()
	assert.Equal(t, []string{"ok", "queued", "queued"}, b.column("status"))

	require.NoError(t, os.RemoveAll(s.Work))
	b.control("resume")
	b.finish()
	assert.Equal(t, []string{"", event.CodeCwdMissing, event.CodeCwdMissing}, b.column("error.code"))
	require.NoError(t, os.Mkdir(s.Work, 0o700))
	b.control("retry")
	b.finish()
	assert.Equal(t, []string{"", "", event.CodeCrashed}, b.column("error.code"))
}

func TestACancelNeedsNoPersonAndIsFinishedAfterACrash(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	b := startBatch(t, s, testkit.JSON{"concurrency": 1}, slices.Repeat([]string{"hang"}, 20_000)...)
	var requests sync.WaitGroup
	wait, cancel := s.NewRequest("GET", b.path+"?wait=true", nil), s.NewRequest("POST", b.path+"/cancel", nil)
	requests.Go(func() {
		if reply, err := s.Try(wait); err == nil { // the server dies under it, most likely
			assert.Equal(t, "done", reply.Field("state").Str)
		}
	})
	b.await("counts.running", "1")
	requests.Go(func() { _, _ = s.Try(cancel) })
	testkit.WaitFor(t, "the cancel to begin", func() bool { return s.Get(b.path).Field("counts.cancelled").Int() > 0 })
	s.Kill9()
	requests.Wait()
	s.Start()
	assert.EqualValues(t, 20_000, s.Get(b.path+"?wait=true").Expect(200).Field("counts.cancelled").Int())
}

func TestAProviderThatWantsPaymentPausesABatchAndAnItemsOwnCapDoesNot(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	overCap := `out {"type":"result","subtype":"error_max_budget_usd","is_error":true,"num_turns":1,"total_cost_usd":2,` +
		`"modelUsage":{"m":{"inputTokens":100,"costUSD":2}}}`
	unpaid := `out {"type":"assistant","error":"billing_error","message":{"model":"<synthetic>","content":[{"type":"text","text":"No credit"}]}}`
	b := startBatch(t, s, testkit.JSON{"concurrency": 1, "defaults": testkit.JSON{"cwd": s.Work, "max_cost_usd": 1}},
		overCap+"\nno-result", unpaid+"\n"+scriptedFailure(400), "say later")
	assert.Equal(t, "billing", s.Get(b.path+"?wait=true").Expect(202).Field("reason.code").Str)
	assert.Equal(t, []string{"error", "queued", "queued"}, b.column("status"))
}

func TestABadItemRefusesTheWholeBatch(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	for field, value := range (testkit.JSON{"prompt": "", "key": "1", "cwd": "/no/such", "agent": "nobody", "timeout": 5, "colour": "x"}) {
		items := []testkit.JSON{{"prompt": "say fine"}, runRequest(s, "say bad", testkit.JSON{field: value})}
		detail := s.Post("/batches", testkit.JSON{"items": items}).Problem(422).Detail
		assert.Contains(t, detail, "items[1]")
		assert.Contains(t, detail, field)
	}
	s.Post("/batches", `{"items":[`).Problem(400)
	s.Post("/batches", batchRequest(s, nil)).Problem(422)
	s.Post("/batches", batchRequest(s, testkit.JSON{"concurrency": 0}, "x")).Problem(422)
	s.Post("/batches", batchRequest(s, testkit.JSON{"defaults": testkit.JSON{"colour": "x"}}, "x")).Problem(422)
	s.Post("/batches", batchRequest(s, nil, slices.Repeat([]string{"x"}, 100_001)...)).Problem(413)
	assert.Empty(t, s.Get("/batches").Field("batches").Array())
	assert.Empty(t, s.ScriptedProcesses(t))

	parsed := s.Post("/batches/parse?prompt=say+{{title}}", "\uFEFFTitle;ID\r\nhello;7\r\n").Expect(200)
	assert.JSONEq(t, `[{"key":"7","prompt":"say hello","data":{"id":"7","title":"hello"}}]`, parsed.Field("items").Raw)
	assert.Contains(t, s.Post("/batches/parse", "prompt\n\"open\n").Problem(422).Detail, "line 2")
}

func TestABatchIsMadeOnceAndWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	prompts := make([]string, 20_000)
	for i := range prompts {
		prompts[i] = fmt.Sprint("say item ", i)
	}
	request := batchRequest(s, testkit.JSON{"id": "nightly", "max_cost_usd": 0}, prompts...)
	before := sizeOf(t, s, "belay.db-wal")
	sent := s.PostAside("/batches", request) // the server dies under it, most likely
	testkit.WaitFor(t, "items to be written", func() bool { return sizeOf(t, s, "belay.db-wal") > before+200_000 })
	s.Kill9()
	<-sent
	s.Start()
	assert.Contains(t, []string{"[]", "[20000]"}, s.Get("/batches").Field("batches.#.counts.queued").Raw)

	id := s.Post("/batches", request).Expect(201).Field("id").Str
	assert.Equal(t, id, s.Post("/batches", request).Expect(201).Field("id").Str)
	assert.Equal(t, id, s.Get("/batches/nightly").Field("id").Str)
	s.Post("/batches", batchRequest(s, testkit.JSON{"id": "nightly"}, "say other")).Problem(409)
	assert.Equal(t, "[20000]", s.Get("/batches").Field("batches.#.total").Raw)
}

func TestItemsForAnyWorkerMoveOnFromOneThatIsGone(t *testing.T) {
	t.Parallel()
	s, _ := startCluster(t)
	leaving, _ := s.StartScriptedWorker("leaving", "--slots", "1"), s.StartScriptedWorker("staying", "--slots", "1")
	gate, started := filepath.Join(s.Dir, "go"), filepath.Join(leaving.Work, "started")
	prompts := slices.Repeat([]string{testkit.Lines("touch started", "await "+gate)}, 4)
	b := startBatch(t, s, testkit.JSON{"defaults": testkit.JSON{"worker": "any", "retries": 1}}, prompts...)
	testkit.WaitForFile(t, started) // an item that was still being started there would wait for that worker
	b.await("counts.running", "2")
	assert.Contains(t, b.await("reason.code", "queued").Field("reason.message").Str, "is full")

	leaving.Signal(syscall.SIGTERM)
	require.Zero(t, leaving.Wait())
	testkit.WriteFile(t, gate, "")
	assert.EqualValues(t, 4, b.finish().Field("counts.ok").Int())
}

func TestAnItemThatTimesOutInARateLimitIsNotSpent(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	limited := `out {"type":"system","subtype":"api_retry","attempt":1,"max_retries":10,"retry_delay_ms":600000,"error_status":429,"error":"rate_limit"}`
	b := startBatch(t, s, testkit.JSON{"defaults": testkit.JSON{"timeout": "3s"}}, limited+"\nhang")
	b.await("state", "paused")
	assert.WithinDuration(t, time.Now().Add(10*time.Minute), b.await("counts.queued", "1").Field("reason.until").Time(), 2*time.Minute)
	b.control("cancel")
	assert.Equal(t, []string{"cancelled"}, b.column("status"))
}
