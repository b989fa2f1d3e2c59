package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// realTree is Claude Code leading Pi, Codex and another Claude Code, which leads
// a third. Pi has finished; Codex and the grandchild are held at the gate.
type realTree struct {
	*testkit.Server
	model                           *mockmodel.Server
	lead, scout, coder, chief, deep string
}

func growRealTree(t *testing.T) realTree {
	t.Helper()
	r := realTree{Server: testkit.NewServer(t), model: mockmodel.Start(t)}
	r.UseClaude(t, r.model.URL)
	r.UseCodex(t, r.model.URL)
	r.UsePi(t, r.model.URL)
	r.Start()
	r.model.When("Subagent deep has finished", mockmodel.Script("say chief's report"))
	r.model.When("Your last turn was interrupted", mockmodel.Script("say late report"))

	script := mockmodel.Script
	r.lead = newLead(r.Server)
	result := r.Ask(r.lead, script(delegating(
		with(task("scout", script(toolCall("message_lead_agent", testkit.JSON{"message": "a finding"}), "say scout's report"), 0), "agent", "pi"),
		with(task("coder", script("gate middle", "say coder's report"), 0), "agent", "codex"),
		task("chief", script(delegating(task("deep", script("gate middle", "say deep's report"), 0)), "say handed on"), 1),
	), "say started"))
	require.Equal(t, event.StatusOK, result.Status)

	for name, id := range map[string]*string{"scout": &r.scout, "coder": &r.coder, "chief": &r.chief, "deep": &r.deep} {
		*id = subagent(t, r.Server, r.lead, name)
	}
	r.model.AwaitArrivals(t, "middle", 2)
	r.WaitEvent(r.lead, event.TypeUser, "Subagent scout has finished")
	r.WaitEvent(r.lead, event.TypeUser, "Subagent chief has not finished")
	r.WaitState(r.lead, "waiting")
	return r
}

func (r realTree) assertFinishedOnce(t *testing.T) {
	t.Helper()
	top := r.WaitSettled(r.lead)
	for _, b := range treeOf(r.Server, r.lead) {
		assert.Equal(t, "idle", b.State, b.Name)
		assert.Equal(t, event.StatusOK, b.Result.Status, b.Name)
		assert.False(t, b.Attention, b.Name)
		assert.Empty(t, r.Events(b.ID).OfType(event.TypeRequest), "%s asked for permission", b.Name)
	}
	assert.Contains(t, completionOf(t, r.Server, r.lead, "scout"), "scout's report")
	assert.Regexp(t, "(coder's|late) report", completionOf(t, r.Server, r.lead, "coder"))
	assert.Contains(t, completionOf(t, r.Server, r.lead, "chief"), "chief's report")
	assert.Regexp(t, "(deep's|late) report", completionOf(t, r.Server, r.chief, "deep"))
	assert.Len(t, r.Events(r.scout).OfType(event.TypeResult), 1)

	seen := r.model.LastRequest(t) // the lead's, with its whole conversation
	for _, text := range []string{"scout is still at work", "scout has finished", "coder has finished", "chief has finished"} {
		assert.Equal(t, 1, seen.Count("Subagent "+text), text)
	}
	assert.Equal(t, tokensOf(r.model.Usage()), tokensOf(top.Usage.Subtree))
	assert.Equal(t, top.Usage.Subtree, totalUsage(r.Server))
}

func TestRealTreeFinishes(t *testing.T) {
	t.Parallel()
	r := growRealTree(t)
	assert.Equal(t, "waiting", r.Block(r.chief).State)
	r.model.Open("middle")
	r.assertFinishedOnce(t)
}

func TestRealTreeSurvivesKill9(t *testing.T) {
	t.Parallel()
	r := growRealTree(t)
	r.Kill9()
	r.WaitNoProcesses()
	r.model.Open("middle")
	calls := len(r.model.Requests())
	r.Start()

	for _, id := range []string{r.lead, r.coder, r.chief, r.deep} {
		b := r.Block(id)
		assert.Equal(t, "idle", b.State, b.Name)
		assert.True(t, b.Interrupted(), b.Name)
		assert.Zero(t, b.Pending, "%s was told of a subagent that was only cut", b.Name)
	}
	assert.Len(t, r.model.Requests(), calls)

	r.Post("/blocks/"+r.lead+"/resume", nil).Expect(http.StatusOK)
	r.assertFinishedOnce(t)
}

func TestEveryAgentLeadsAndFollows(t *testing.T) {
	forEachAgent(t, func(t *testing.T, c *trial) {
		if c.plain() {
			return // its usage is not whole
		}
		lead := newLead(c.Server)
		c.succeed(lead, c.script(delegating(task("child", c.script("say child's report"), 0)), "say started"))
		top := c.WaitSettled(lead)
		assert.Contains(t, completionOf(t, c.Server, lead, "child"), "<answer>\nchild's report\n")
		assert.Equal(t, event.StatusOK, top.Result.Status)
		assert.Equal(t, tokensOf(c.served(3)), tokensOf(top.Usage.Subtree))
	})
}
