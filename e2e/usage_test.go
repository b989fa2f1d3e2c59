package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// costing has the scripted CLI end its turn at a price.
func costing(dollars float64) string {
	return testkit.Lines(fmt.Sprintf(`out {"type":"result","subtype":"success","num_turns":1,"result":"paid","session_id":"{id}",`+
		`"model_usage_since_last_result":{"dear":{"inputTokens":10,"costUSD":%g}}}`, dollars), "no-result")
}

// startWithPrices returns a server whose demo costs a dollar a turn.
func startWithPrices(t *testing.T) *testkit.Server {
	t.Helper()
	s := testkit.NewServer(t)
	s.Configure("[agents.demo]\nprices = { input = 10000, output = 0 }\n[agents.free]\ndriver = \"codex\"\n")
	s.Start()
	return s
}

func TestOwnAndSubtreeTotals(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	parent := newLead(s)
	s.Ask(parent, costing(1))
	child := startTasks(s, parent, task("child", costing(2), 1))[0].ID
	s.WaitSettled(parent)
	startTasks(s, child, task("grandchild", costing(4), 0))
	s.WaitSettled(parent)
	fork := s.Post("/blocks/"+parent+"/fork", testkit.JSON{}).Block().ID
	s.Ask(fork, costing(0.5))

	const woken = 0.001 // each completion costs its lead a turn: the parent two, the child one
	for range 2 {
		assert.InDelta(t, 1+2*woken, s.Block(parent).Usage.Own.Cost(), 1e-9)
		assert.InDelta(t, 7+3*woken, s.Block(parent).Usage.Subtree.Cost(), 1e-9)
		assert.InDelta(t, 6+woken, s.Block(child).Usage.Subtree.Cost(), 1e-9)
		assert.InDelta(t, 0.5, s.Block(fork).Usage.Subtree.Cost(), 1e-9)
		assert.InDelta(t, 7.5+3*woken, totalUsage(s).Cost(), 1e-9)
		s.Kill9()
		s.Start()
	}

	s.Delete("/blocks/" + parent).Expect(http.StatusNoContent)
	byBlock := s.Get("/usage?group_by=block&limit=2")
	assert.InDelta(t, 7.5+3*woken, byBlock.Field("total.cost_usd").Float(), 1e-9)
	assert.Equal(t, `["grandchild","child"]`, byBlock.Field("groups.#.name").Raw)
	rest := s.Get("/usage?group_by=block&limit=2&cursor=" + byBlock.Field("next_cursor").Str)
	assert.JSONEq(t, string(event.JSON([]string{parent, fork})), rest.Field("groups.#.key").Raw)
	assert.Equal(t, "null", rest.Field("next_cursor").Raw)
	assert.Equal(t, `[7.5,0.003]`, s.Get("/usage?group_by=model").Field("groups.#.cost_usd").Raw)
	assert.Equal(t, `["claude"]`, s.Get("/usage?group_by=agent").Field("groups.#.key").Raw)
}

func TestUsagePeriods(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	assert.Equal(t, "[]", s.Get("/usage").Field("groups").Raw)
	before := time.Now().Add(-time.Second).In(time.FixedZone("", 3600))
	s.Ask(s.NewBlock(nil), "say hi")
	report := s.Get("/usage?group_by=day")
	day := report.Field("groups.0.key").Str
	assert.Equal(t, "null", report.Field("total.cost_usd").Raw, "an unknown cost is not 0")

	moment := url.QueryEscape(before.Format(time.RFC3339))
	for query, want := range map[string]int64{"from=" + day + "&to=" + day: 100, "from=" + moment: 100, "to=" + moment: 0, "from=2999-01-01": 0} {
		assert.Equal(t, want, s.Get("/usage?"+query).Expect(http.StatusOK).Field("total.input_tokens").Int(), query)
	}
	for _, query := range []string{"from=yesterday", "from=2026-02-02&to=2026-01-01", "group_by=block_id", "cursor=x"} {
		s.Get("/usage?" + query).Problem(http.StatusUnprocessableEntity)
	}
}

func TestCumulativeCostIsCountedOnce(t *testing.T) {
	t.Parallel()
	reading := func(dollars float64, turnTokens int) string {
		return testkit.Lines(fmt.Sprintf(`out {"type":"result","subtype":"success","num_turns":1,"result":"ok","session_id":"{id}","total_cost_usd":%g,`+
			`"usage":{"input_tokens":%d},"modelUsage":{"m":{"inputTokens":%d,"costUSD":%[1]g}}}`, dollars, turnTokens, int(dollars*1000+0.5)), "no-result")
	}
	for name, afterResume := range map[string]float64{"carried over": 0.70, "begun again": 0.40} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := testkit.StartWithScripted(t)
			id := s.NewBlock(nil)
			s.Ask(id, reading(0.10, 100))
			s.Ask(id, reading(0.30, 200))
			s.Restart()
			s.Ask(id, reading(afterResume, 400))
			assert.InDelta(t, 0.70, totalUsage(s).Cost(), 1e-9)
		})
	}
}

func TestCutTurnKeepsItsTokens(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	lead := newLead(s)
	child := startTasks(s, lead, task("child", testkit.Lines("say so far", "hang"), 0))[0].ID
	s.WaitEvent(child, event.TypeText, "so far")
	s.Kill9()
	s.Start()
	for _, spent := range []event.Usage{s.Block(child).Usage.Own, s.Block(lead).Usage.Subtree, totalUsage(s)} {
		assert.EqualValues(t, 100, spent.InputTokens)
		assert.True(t, spent.Incomplete)
	}
}

func TestTotalsIncludeCompactionBuiltInSubagentsAndResumedTurns(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)
	s.Ask(id, mockmodel.Script(toolCall("Agent", testkit.JSON{
		"description": "look", "prompt": mockmodel.Script("say found"), "subagent_type": "general-purpose",
	}), "say done"))
	s.WaitSettled(id)
	s.Ask(id, "/compact")
	assert.Contains(t, s.Events(id).Outcomes(event.TypeDivider), event.DividerCompacted)
	s.Restart()
	s.Ask(id, mockmodel.Script("say again"))

	assert.GreaterOrEqual(t, len(model.Requests()), 5)
	assert.Equal(t, tokensOf(model.Usage()), tokensOf(totalUsage(s)))
	b := s.Block(id)
	assert.Less(t, b.Context.Used, b.Usage.Own.Tokens()/2, "context is a snapshot")
}

func TestCostCap(t *testing.T) {
	t.Parallel()
	s := startWithPrices(t)
	id := s.NewBlock(testkit.JSON{"max_cost_usd": 2})
	s.Ask(id, "say one")
	s.Ask(id, "say two")
	refused := s.Ask(id, "say three")
	require.NotNil(t, refused.Error)
	assert.Equal(t, event.CodeBudget, refused.Error.Code)
	assert.Contains(t, refused.Error.Message, "has spent $2, and its max_cost_usd is $2")

	s.Patch("/blocks/"+id, testkit.JSON{"max_cost_usd": 3}).Expect(http.StatusOK)
	assert.Equal(t, "three", s.Ask(id, "say three").Text)
	assert.EqualValues(t, 3, s.Patch("/blocks/"+id, testkit.JSON{"name": "kept"}).Field("max_cost_usd").Int())
	s.Patch("/blocks/"+id, `{"max_cost_usd":null}`).Expect(http.StatusOK)
	assert.Equal(t, "four", s.Ask(id, "say four").Text)

	s.Patch("/blocks/"+id, `{"max_cost_usd":-1}`).Problem(http.StatusUnprocessableEntity)
	s.Post("/blocks", `{"max_cost_usd":-1}`).Problem(http.StatusUnprocessableEntity)
	s.Post("/blocks", `{"max_cost_usd":1,"agent":"free"}`).Problem(http.StatusUnprocessableEntity)
	s.Patch("/blocks/"+s.NewBlock(testkit.JSON{"agent": "free"}), `{"max_cost_usd":1}`).Problem(http.StatusUnprocessableEntity)
}

func TestCostCapHoldsATreeAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := startWithPrices(t)
	lead := s.NewBlock(testkit.JSON{"max_cost_usd": 1, "subagents": testkit.JSON{"concurrency": 1}})
	postTasks(s, lead, with(task("", "x", 0), "agent", "free")).Problem(http.StatusUnprocessableEntity)
	startTasks(s, lead, task("a", "say a", 0), task("b", "say b", 0), task("c", "say c", 0))

	testkit.WaitFor(t, "the tree to halt", func() bool { return countState(treeOf(s, lead), "idle") == 4 })
	top := s.Get("/blocks/" + lead + "?wait=true").Expect(http.StatusAccepted).Block()
	assert.Equal(t, event.CodeBudget, top.Reason.Code)
	assert.Equal(t, event.CodeBudget, top.Result.Error.Code)
	assert.InDelta(t, 1, top.Usage.Subtree.Cost(), 1e-9)
	assert.Equal(t, event.CodeBudget, postTasks(s, lead, task("d", "say d", 0)).Problem(http.StatusConflict).Code)
	assert.Equal(t, event.CodeBudget, s.Ask(lead, "say more").Error.Code)

	s.Restart()
	s.Patch("/blocks/"+lead, testkit.JSON{"max_cost_usd": 100}).Expect(http.StatusOK)
	assert.InDelta(t, 6, s.WaitSettled(lead).Usage.Subtree.Cost(), 1e-9)
	for _, name := range []string{"a", "b", "c"} {
		assert.Contains(t, completionOf(t, s, lead, name), "<answer>\n"+name)
	}
}

func TestSubagentEndsWhenWhatACapHeldIsWithdrawn(t *testing.T) {
	t.Parallel()
	s := startWithPrices(t)
	lead := newLead(s)
	child := startTasks(s, lead, task("child", "say done", 0))[0].ID
	s.WaitSettled(lead)
	s.Patch("/blocks/"+child, testkit.JSON{"max_cost_usd": 1}).Expect(http.StatusOK)
	held := s.Send(child, "say more")
	s.WaitBlock(child, "the cap to hold its message", func(b testkit.Block) bool { return b.Attention })

	s.Delete("/blocks/" + child + "/messages/" + held)
	s.WaitEvent(lead, event.TypeUser, "did not get its last message, which was withdrawn")
}
