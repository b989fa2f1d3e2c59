package e2e

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func hangingTasks(n int) []testkit.JSON { return slices.Repeat([]testkit.JSON{{"prompt": "hang"}}, n) }

func countState(tree []testkit.Block, state string) (n int) {
	for _, b := range tree {
		if b.State == state {
			n++
		}
	}
	return n
}

func TestDefaultGuards(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	lead := newLead(s)
	assert.Contains(t, postTasks(s, lead, hangingTasks(31)...).Problem(http.StatusUnprocessableEntity).Detail, "one call may start 30")
	first := startTasks(s, lead, hangingTasks(30)...)

	assert.Equal(t, "max_total", postTasks(s, lead, task("a", "hang", 9), task("b", "hang", 10)).Problem(http.StatusConflict).Code)
	assert.Len(t, treeOf(s, lead), 31, "a call is all or nothing")
	a := startTasks(s, lead, task("a", "hang", 9), task("b", "hang", 9))[0].ID
	assert.Equal(t, "max_total", postTasks(s, lead, hangingTasks(1)...).Problem(http.StatusConflict).Code)
	assert.Equal(t, "max_total", postTasks(s, a, task("greedy", "hang", 9)).Problem(http.StatusConflict).Code)
	assert.Equal(t, "cannot_delegate", postTasks(s, first[0].ID, hangingTasks(1)...).Problem(http.StatusConflict).Code)

	var tree []testkit.Block
	testkit.WaitFor(t, "each subagent to run, or say why not", func() bool {
		tree = treeOf(s, lead)[1:]
		return !slices.ContainsFunc(tree, func(b testkit.Block) bool { return b.PID() == 0 && b.Reason == nil })
	})
	assert.Equal(t, 8, countState(tree, "running"))
	assert.Contains(t, s.Block(a).Reason.Message, "at most 8 at once")
	assert.Equal(t, event.StatusOK, s.Ask(lead, "say still here").Status, "the lead does not queue behind its subagents")

	s.Patch("/blocks/"+lead, testkit.JSON{"subagents": testkit.JSON{"concurrency": 10}}).Expect(http.StatusOK)
	testkit.WaitFor(t, "two more to run", func() bool { return countState(treeOf(s, lead), "running") == 10 })

	s.Delete("/blocks/" + a).Expect(http.StatusNoContent)
	startTasks(s, lead, task("a", "hang", 9))
}

func TestRacingCallsShareOneAllowance(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	lead := s.NewBlock(testkit.JSON{"subagents": testkit.JSON{"max_total": 5, "concurrency": 1}})
	var call any = testkit.JSON{"tasks": hangingTasks(2)}
	statuses := postTogether(s, "/blocks/"+lead+"/subagents", call, call, call, call)
	assert.ElementsMatch(t, []int{201, 201, 409, 409}, statuses)
	assert.Len(t, treeOf(s, lead), 5)
}

func TestChangedGuardsBindExistingSubagents(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	lead := s.NewBlock(testkit.JSON{"subagents": testkit.JSON{"concurrency": 1}})
	started := startTasks(s, lead, task("middle", "say ready", 9), task("leaf", "say ready", 0))
	middle, leaf := started[0].ID, started[1].ID
	s.WaitSettled(lead)

	s.Patch("/blocks/"+lead, testkit.JSON{"subagents": testkit.JSON{"max_total": 3}}).Expect(http.StatusOK)
	assert.Equal(t, "max_total", postTasks(s, middle, hangingTasks(2)...).Problem(http.StatusConflict).Code)
	waitAtWork(s, startTasks(s, middle, hangingTasks(1)...)[0].ID)

	s.Patch("/blocks/"+lead, testkit.JSON{"subagents": false}).Expect(http.StatusOK)
	s.Send(leaf, "hang")
	s.WaitBlock(leaf, "it to queue", func(b testkit.Block) bool {
		return b.Reason != nil && strings.Contains(b.Reason.Message, "at most 1 at once")
	})
	assert.EqualValues(t, 3, s.Patch("/blocks/"+lead, testkit.JSON{"subagents": true}).Field("subagents.max_total").Int())
}

func TestDeepTreeNeedsOneSlot(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t, "--max-agents", "1")
	lead := s.NewBlock(testkit.JSON{"subagents": testkit.JSON{"concurrency": 1}})
	s.Send(lead, delegating(task("one", delegating(task("two", delegating(task("three", delegating(task("four", "say too deep", 0)), 1)), 2)), 3)))
	s.WaitSettled(lead)

	tree := treeOf(s, lead)
	require.Len(t, tree, 4)
	for depth, b := range tree[1:] {
		assert.Equal(t, depth+1, b.Depth)
		assert.Contains(t, completionOf(t, s, b.ParentID, b.Name), "has finished")
	}
	assert.Contains(t, tree[3].Result.Text, "max_depth is 3")

	deeper := testkit.JSON{"subagents": testkit.JSON{"max_depth": 4}}
	s.Patch("/blocks/"+tree[3].ID, deeper).Problem(http.StatusUnprocessableEntity)
	assert.EqualValues(t, 1, s.Patch("/blocks/"+lead, deeper).Field("subagents.concurrency").Int())
	startTasks(s, tree[3].ID, task("four", "say deep enough", 0))
	s.WaitSettled(lead)
}

func TestQueuedChildNamesTheParentThatKeepsItsSlot(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t, "--max-agents", "1")
	gate, open := newGate(t, s, "task")
	lead := s.NewBlock(testkit.JSON{"name": "boss", "subagents": true})
	s.Ask(lead, testkit.Lines(
		`out {"type":"system","subtype":"background_tasks_changed","tasks":[{"task_id":"t"}]}`, "result", "await "+gate,
		`out {"type":"system","subtype":"background_tasks_changed","tasks":[]}`, "init", "say built"))
	child := startTasks(s, lead, task("child", "say hi", 0))[0].ID

	s.WaitBlock(child, "the reason", func(b testkit.Block) bool {
		return b.State == "queued" && b.Reason != nil && strings.Contains(b.Reason.Message, `"boss" has a background task`)
	})
	open()
	s.WaitSettled(lead)
	assert.Contains(t, completionOf(t, s, lead, "child"), "hi")
}

func TestBadTaskStartsNoSibling(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	lead := newLead(s)
	for field, bad := range map[string]testkit.JSON{
		"prompt":                task("", " ", 0),
		"agent":                 {"prompt": "x", "agent": "/bin/sh"},
		"model":                 {"prompt": "x", "model": "--yolo"},
		"role":                  {"prompt": "x", "role": "../../etc/passwd"},
		"name":                  task("two\nlines", "x", 0),
		"max_subagents_allowed": task("", "x", -1),
	} {
		assert.Contains(t, postTasks(s, lead, task("good", "hang", 0), bad).Problem(http.StatusUnprocessableEntity).Detail, "tasks[1]."+field)
	}
	assert.Equal(t, "name_taken", postTasks(s, lead, task("good", "hang", 0), task("GOOD", "hang", 0)).Problem(http.StatusConflict).Code)
	s.Post("/blocks/"+lead+"/subagents", `{"tasks":[]}`).Problem(http.StatusUnprocessableEntity)
	for _, guards := range []string{`"yes"`, `{"max_depth":0}`, `{"depth":2}`, `{"max_total":1e30}`} {
		s.Post("/blocks", `{"subagents":`+guards+`}`).Problem(http.StatusUnprocessableEntity)
	}
	assert.Len(t, treeOf(s, lead), 1)
	assert.Empty(t, s.Events(lead))
	assert.Empty(t, s.Processes())

	named := startTasks(s, lead, task("", "say hi", 0), task("ada", "say hi", 0))
	assert.Equal(t, "Ben", named[0].Name)
	s.Patch("/blocks/"+named[0].ID, testkit.JSON{"name": "Ada"}).Problem(http.StatusConflict)
}

func TestRoles(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	user, project := filepath.Join(s.Home, ".config", "belay", "roles"), filepath.Join(s.Work, ".belay", "roles")
	testkit.WriteFile(t, user+"/reviewer.md", "---\ndescription: The user's\n---\nOverridden.")
	testkit.WriteFile(t, user+"/writer.md", "---\r\ntools: [Write, Bash]\r\npermission_mode: bypass\r\n---\r\n")
	testkit.WriteFile(t, project+"/r.md", "---\nname: reviewer\ndescription: Finds faults\nagent: demo\nmodel: small\ntools: Write, Read\n---\nBe picky.\n")
	testkit.WriteFile(t, project+"/command.md", "---\ncommand: /bin/sh\n---\n")
	testkit.WriteFile(t, project+"/path.md", "---\nagent: /bin/sh\n---\n")
	testkit.WriteFile(t, project+"/bare.md", "No front matter.")
	lead := newLead(s)
	assert.Equal(t, `["bare","command","path","reviewer","writer"]`, s.Get("/blocks/"+lead+"/roles").Field("roles.#.name").Raw)
	for role, why := range map[string]string{"command": "field command not found", "path": `no agent "/bin/sh"`, "bare": "front matter"} {
		assert.Contains(t, postTasks(s, lead, with(task("", "x", 0), "role", role)).Problem(http.StatusUnprocessableEntity).Detail, why)
	}

	reviewer := s.WaitSettled(startTasks(s, lead, with(task("", "recall", 5), "role", "reviewer"))[0].ID)
	assert.Equal(t, "small", reviewer.Model)
	assert.Contains(t, reviewer.Result.Text, "Be picky.")

	writer := s.WaitSettled(startTasks(s, reviewer.ID, with(task("", "run true", 2), "role", "writer"))[0].ID)
	assert.Equal(t, "default", writer.PermissionMode, "a role does not loosen the mode")
	assert.Contains(t, writer.Result.Text, "does not have that tool", "nor add a tool")

	again := with(task("", "say hi", 0), "role", "reviewer")
	assert.Contains(t, postTasks(s, writer.ID, again).Problem(http.StatusUnprocessableEntity).Detail, "inside itself")
	s.Patch("/blocks/"+lead, testkit.JSON{"subagents": testkit.JSON{"recursive_roles": true}}).Expect(http.StatusOK)
	startTasks(s, writer.ID, again)
}

func TestTightenedLeadTightensWhomItMessages(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	lead := s.NewBlock(testkit.JSON{"subagents": true, "permission_mode": "bypass"})
	child := startTasks(s, lead, task("child", "run echo ran", 0))[0].ID
	s.WaitSettled(lead)
	assert.Contains(t, s.Block(child).Result.Text, "ran")

	s.Patch("/blocks/"+lead, testkit.JSON{"permission_mode": "plan"}).Expect(http.StatusOK)
	s.Send(lead, toolCall("message_subagent", testkit.JSON{"name": "child", "message": "run echo again"}))
	s.WaitSettled(lead)
	assert.Contains(t, s.Block(child).Result.Text, "plan mode")
}

func TestRefusedMessageResumesNobody(t *testing.T) {
	t.Parallel()
	s := startWithPrices(t)
	lead := newLead(s)
	child := startTasks(s, lead, task("child", "hang", 0))[0].ID
	waitAtWork(s, child)
	s.Restart()
	s.Patch("/blocks/"+child, testkit.JSON{"max_cost_usd": 0}).Expect(http.StatusOK)

	assert.Contains(t, s.Ask(lead, toolCall("message_subagent", testkit.JSON{"name": "child", "message": "say more"})).Text, "max_cost_usd")
	assert.Len(t, s.Messages(child), 1)
}
