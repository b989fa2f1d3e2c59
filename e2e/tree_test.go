package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestEachCompletionWakesTheLead(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	lead := newLead(s)
	s.Send(lead, delegating(testkit.JSON{"prompt": "say the same"}, testkit.JSON{"prompt": "say the same"}))
	top := s.WaitSettled(lead)

	tree := treeOf(s, lead)
	require.Len(t, tree, 3)
	assert.NotEqual(t, tree[1].Name, tree[2].Name)
	for _, child := range tree[1:] {
		assert.Equal(t, lead, child.ParentID)
		assert.Equal(t, []string{"say the same"}, heardFrom(s, child.ID, "lead"))
		completion := completionOf(t, s, lead, child.Name)
		assert.Contains(t, completion, "<answer>\nthe same\n</answer>")
		assert.Contains(t, completion, "100 input, 20 output")
		assert.Equal(t, []event.Status{"running", "ok"}, statusesOf(s, lead, child.Name))
		s.WaitBlock(child.ID, "its process to be released", func(b testkit.Block) bool { return b.PID() == 0 })
	}
	assert.EqualValues(t, 300, top.Usage.Own.InputTokens)
	assert.EqualValues(t, 500, top.Usage.Subtree.InputTokens)
}

func TestCompletionHasTheWholeAnswerOrTheReason(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	lead := s.NewBlock(testkit.JSON{"agent": "demo", "subagents": true})
	long := strings.Repeat("0123456789", 40_000) + "end"
	startTasks(s, lead,
		with(task("long", "say "+long, 0), "agent", "claude"),
		with(task("dead", testkit.Lines("err no such flag", "exit 3"), 0), "agent", "claude"),
		with(task("mute", testkit.Lines("err the key has expired", "await "+s.Dir, "tick 1 200ms",
			`out {"type":"result","subtype":"error_during_execution","is_error":true}`, "no-result"), 0), "agent", "claude"),
		with(task("absent", "hello", 0), "agent", "pi"),
		task("failed", "fail", 0))
	s.WaitSettled(lead)

	texts := map[string]string{}
	for _, m := range s.Messages(lead) {
		texts[m.From] = m.Text
		assert.Equal(t, event.StatusOK, m.Result.Status)
	}
	assert.True(t, strings.Contains(texts["long"], long))
	assert.Regexp(t, `(?s)crashed.*code 3.*no such flag`, texts["dead"])
	assert.Contains(t, texts["mute"], "the key has expired")
	assert.Contains(t, texts["absent"], event.CodeAgentMissing)
	assert.Contains(t, texts["failed"], "The demo failed because you asked it to.")
}

func TestSubagentWaitsForItsOwn(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	gate, open := newGate(t, s, "slow")
	lead := newLead(s)
	middle := startTasks(s, lead, task("middle", testkit.Lines(
		delegating(task("quick", "say quick", 0), task("slow", "wait "+gate+"\nsay slow", 0)), "say handed on"), 2))[0].ID

	s.WaitEvent(middle, event.TypeUser, "Subagent quick has finished")
	s.WaitState(middle, "waiting")
	s.WaitState(lead, "waiting")
	require.Len(t, heardFrom(s, lead, "middle"), 1)
	assert.Contains(t, heardFrom(s, lead, "middle")[0], "waiting for subagents of its own")

	open()
	s.WaitSettled(lead)
	assert.Contains(t, completionOf(t, s, lead, "middle"), s.Block(middle).Result.Text)
	assert.Contains(t, completionOf(t, s, lead, "middle"), "500 input")
	assert.Equal(t, []event.Status{"running", "waiting", "ok"}, statusesOf(s, lead, "middle"))
}

func TestASubagentThatWaitsForItsOwnSteersItsLead(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	gate, open := newGate(t, s, "slow")
	lead := newLead(s)
	s.Send(lead, testkit.Lines(delegating(task("middle", delegating(task("slow", "wait "+gate, 0)), 1)), "wait "+gate))

	s.WaitEvent(lead, event.TypeUser, "waiting for subagents of its own")
	assert.Empty(t, s.Events(lead).OfType(event.TypeResult), "its turn goes on")
	open()
	s.WaitSettled(lead)
}

func TestALeadsStricterModeReachesItsRunningSubagents(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	gate, open := newGate(t, s, "chosen")
	lead := s.NewBlock(testkit.JSON{"subagents": true, "permission_mode": "accept_edits"})
	child := startTasks(s, lead, task("writer", testkit.Lines("write before x", "wait "+gate, "write after x"), 0))[0].ID
	testkit.WaitForFile(t, filepath.Join(s.Work, "before"))

	s.Patch("/blocks/"+lead, testkit.JSON{"permission_mode": "plan"}).Expect(http.StatusOK)
	open()
	assert.Equal(t, "plan", s.WaitSettled(child).PermissionMode)
	assert.NoFileExists(t, filepath.Join(s.Work, "after"))
}

func TestSubagentTellsItsLeadOfABackgroundTask(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	gate, open := newGate(t, s, "task")
	lead := s.NewBlock(testkit.JSON{"agent": "demo", "subagents": true})
	startTasks(s, lead, with(task("builder", testkit.Lines(
		`out {"type":"system","subtype":"background_tasks_changed","tasks":[{"task_id":"t"}]}`, "result", "await "+gate,
		`out {"type":"system","subtype":"background_tasks_changed","tasks":[]}`, "init", "say built"), 0), "agent", "claude"))

	s.WaitEvent(lead, event.TypeUser, "waiting for a background task")
	open()
	s.WaitSettled(lead)
	assert.Contains(t, completionOf(t, s, lead, "builder"), "built")
}

func TestAgentsMessageEachOther(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	gate, open := newGate(t, s, "work")
	lead := newLead(s)
	worker := startTasks(s, lead, task("worker", testkit.Lines(
		toolCall("message_lead_agent", testkit.JSON{"message": "which branch?"}), "wait "+gate), 0))[0].ID
	s.WaitEvent(lead, event.TypeUser, "which branch?")

	s.Ask(lead, toolCall("message_subagent", testkit.JSON{"name": "Worker", "message": "say on main"}))
	s.WaitEvent(worker, event.TypeUser, "on main")
	open()
	s.WaitSettled(lead)
	assert.Len(t, s.Events(worker).OfType(event.TypeResult), 1, "the message joined the running turn")
	assert.Contains(t, completionOf(t, s, lead, "worker"), "on main")

	s.WaitBlock(worker, "its process to be released", func(b testkit.Block) bool { return b.PID() == 0 })
	s.Send(lead, toolCall("message_subagent", testkit.JSON{"name": "worker", "message": "recall"}))
	s.WaitSettled(lead)
	heard := heardFrom(s, lead, "worker")
	require.Len(t, heard, 3)
	assert.Contains(t, heard[2], "> say on main", "it remembers its first task")
}

func TestAgentReachesOnlyItsDescendants(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	lead, stranger := newLead(s), newLead(s)
	sibling := startTasks(s, lead, task("sibling", "hang", 0))[0].ID
	foreign := startTasks(s, stranger, task("foreign", "hang", 0))[0].ID
	var calls []string
	for _, name := range []string{"sibling", "foreign", "nosy", "lead", sibling} {
		calls = append(calls, toolCall("stop_subagent", testkit.JSON{"name": name}), toolCall("message_subagent", testkit.JSON{"name": name, "message": "hi"}))
	}
	nosy := startTasks(s, lead, task("nosy", testkit.Lines(calls...), 1))[0].ID
	s.WaitSettled(nosy)

	results := s.Events(nosy).OfType(event.TypeToolResult)
	require.Len(t, results, len(calls))
	for _, result := range results {
		assert.True(t, result.IsError)
		assert.Contains(t, string(result.Output), "there is no subagent called")
	}
	waitAtWork(s, sibling, foreign)
	assert.Len(t, s.Messages(sibling), 1)
}

func TestSubagentsRequestGoesToThePerson(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	lead := newLead(s)
	startTasks(s, lead, task("middle", delegating(task("asker", "run echo allowed", 0)), 1))

	reason := s.Get("/blocks/" + lead + "?wait=true").Expect(http.StatusAccepted).Block().Reason
	asker := s.Block(subagent(t, s, lead, "asker"))
	assert.Equal(t, "needs_input", reason.Code)
	assert.Contains(t, reason.Message, asker.ID)
	assert.True(t, asker.Attention)

	s.Answer(asker.ID, asker.Requests[0].RequestID, "allow")
	s.Get("/blocks/" + lead + "?wait=true").Expect(http.StatusOK)
	assert.Contains(t, completionOf(t, s, asker.ParentID, "asker"), "allowed")
}

func TestBroadcast(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	lead := newLead(s)
	started := startTasks(s, lead, task("a", delegating(task("a1", "hang", 0))+"\nhang", 1), task("b", "hang", 0), task("done", "say so", 0))
	a, b, done, a1 := started[0].ID, started[1].ID, started[2].ID, subagent(t, s, lead, "a1")
	waitAtWork(s, a, b, a1)
	s.WaitSettled(done)

	for _, c := range []struct {
		request testkit.JSON
		want    []string
	}{
		{testkit.JSON{"text": "say 1", "target": "all_nested", "busy_only": true}, []string{a, b, a1}},
		{testkit.JSON{"text": "say 2", "target": "all_nested"}, []string{a, b, done, a1}},
		{testkit.JSON{"text": "say 3", "target": "all"}, []string{a, b, done}},
		{testkit.JSON{"text": "say 4", "target": "youngest"}, []string{b, done, a1}},
		{testkit.JSON{"text": "say 5", "target": "names", "names": []string{"a1", "B", "b"}}, []string{b, a1}},
	} {
		var reply struct {
			BlockIDs []string `json:"block_ids"`
		}
		s.Post("/blocks/"+lead+"/broadcast", c.request).Expect(http.StatusOK).Into(&reply)
		assert.Equal(t, c.want, reply.BlockIDs, c.request)
		for _, id := range c.want {
			s.WaitEvent(id, event.TypeUser, c.request["text"].(string))
		}
	}

	for _, bad := range []testkit.JSON{
		{"text": "x", "target": "names", "names": []string{"b", "nobody"}}, {"text": "x", "target": "names"},
		{"text": "x", "target": "all", "names": []string{"b"}}, {"text": " ", "target": "all"}, {"text": "x", "target": "oldest"},
	} {
		s.Post("/blocks/"+lead+"/broadcast", bad).Problem(http.StatusUnprocessableEntity)
	}
	s.Ask(lead, "@all @b all_nested: this is for the lead")
	assert.Equal(t, []string{"hang", "say 1", "say 2", "say 3", "say 4", "say 5"}, heardFrom(s, b, ""))
}

func TestTurningSubagentsOnReachesALiveAgent(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t, "--base-path", "/x/y")
	lead := s.NewBlock(nil)
	assert.Contains(t, s.Ask(lead, "delegate say hi").Text, "may not delegate")
	assert.Equal(t, "cannot_delegate", postTasks(s, lead, task("", "say hi", 0)).Problem(http.StatusConflict).Code)

	s.Patch("/blocks/"+lead, testkit.JSON{"subagents": true}).Expect(http.StatusOK)
	assert.Contains(t, s.Ask(lead, "delegate say hi").Text, "Started Ada")
	s.WaitSettled(lead)

	s.Patch("/blocks/"+lead, testkit.JSON{"subagents": false}).Expect(http.StatusOK)
	assert.Contains(t, s.Ask(lead, "delegate say hi").Text, "may not delegate")
}

func TestFinishedSubagentsHoldNothingWhileASiblingRuns(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	lead := newLead(s)
	s.Ask(lead, "say ready")
	waitAtWork(s, startTasks(s, lead, task("sibling", "hang", 0))[0].ID)
	before, processes := holdingsOf(t, s), len(s.Processes())

	for _, child := range startTasks(s, lead, slices.Repeat([]testkit.JSON{{"prompt": "say done"}}, 12)...) {
		s.WaitSettled(child.ID)
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		after := holdingsOf(t, s)
		assert.LessOrEqual(c, after.goroutines, before.goroutines)
		assert.LessOrEqual(c, after.descriptors, before.descriptors)
		assert.Equal(c, before.files, after.files)
		assert.LessOrEqual(c, len(s.Processes()), processes)
	}, testkit.Patience, 50*time.Millisecond)
}

func TestBlocksTokenIsGoodForItsToolsAlone(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	lead, other := newLead(s), newLead(s)
	s.Ask(lead, "say ready")
	args := s.ScriptedProcesses(t)[0].Args
	config, err := os.ReadFile(args[slices.Index(args, "--mcp-config")+1])
	require.NoError(t, err)
	tools := gjson.GetBytes(config, "mcpServers.belay")
	token := strings.TrimPrefix(tools.Get("headers.Authorization").Str, "Bearer ")
	require.NotEmpty(t, token)
	assert.NotContains(t, strings.Join(args, " "), token)

	post := func(url, token, body string) testkit.Response {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
		require.NoError(t, err)
		request.Header = http.Header{
			"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		}
		response, err := s.Try(request)
		require.NoError(t, err)
		return response
	}
	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	url := tools.Get("url").Str
	assert.Equal(t, `["message_subagent","stop_subagent","subagents"]`, post(url, token, list).Field("result.tools.#.name").Raw)
	for _, wrong := range []string{"", s.Token, strings.Replace(token, lead, other, 1)} {
		post(url, wrong, list).Expect(http.StatusUnauthorized)
	}
	post(s.URL+"/api/v1/blocks/"+lead+"/stop", token, "").Expect(http.StatusUnauthorized)

	assert.Len(t, post(url, token, list+strings.Repeat(" ", 7<<20)).Field("result.tools").Array(), 3)
	assert.Contains(t, string(post(url, token, list+strings.Repeat(" ", 8<<20)).Expect(http.StatusRequestEntityTooLarge).Body), "8388608")

	late := post(url, token, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"subagents","arguments":{"tasks":[{"prompt":"hang"}]}}}`)
	assert.Contains(t, late.Field("result.content.0.text").Str, "turn has ended")
	s.Delete("/blocks/" + lead).Expect(http.StatusNoContent)
	post(url, token, list).Expect(http.StatusUnauthorized)
	assert.NotContains(t, s.Log(), token)
}

func TestTreeCarriesOnUnderKeepAgents(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	s.KeepAgents()
	s.Start()
	gate, open := newGate(t, s, "restarted")
	lead := newLead(s)
	middle := startTasks(s, lead, task("middle", testkit.Lines("wait "+gate, delegating(task("late", "say in time", 0))), 1))[0].ID
	waitAtWork(s, middle)
	s.Kill9()
	s.Start()
	open()

	assert.False(t, s.WaitSettled(lead).Attention)
	assert.Contains(t, completionOf(t, s, middle, "late"), "in time")
	assert.Contains(t, completionOf(t, s, lead, "middle"), "has finished")
	s.Control(lead, "stop")
}

func TestArchivingALeadHidesItsTree(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	lead := newLead(s)
	s.Send(lead, "delegate delegate say hi")
	s.WaitSettled(lead)
	for _, step := range []struct {
		archived bool
		listed   int64
	}{{true, 0}, {false, 3}} {
		s.Patch("/blocks/"+lead, testkit.JSON{"archived": step.archived}).Expect(http.StatusOK)
		assert.Equal(t, step.listed, s.Get("/blocks").Field("blocks.#").Int())
	}
}
