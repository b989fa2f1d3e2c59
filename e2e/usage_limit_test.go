package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// messageStates returns the state of each of a block's messages.
func messageStates(s *testkit.Server, id string) (states []string) {
	for _, m := range s.Messages(id) {
		states = append(states, m.State)
	}
	return states
}

// promptsOf returns the prompts of the calls whose conversation has a text.
func promptsOf(calls []mockmodel.Request, text string) (prompts []string) {
	for _, call := range calls {
		if call.Contains(text) {
			prompts = append(prompts, call.Prompt())
		}
	}
	return prompts
}

// bringResetsForward has the limits of a server that is down end now, which stands in for the night.
func bringResetsForward(t *testing.T, s *testkit.Server) {
	_, err := s.OpenDatabase().Exec(`UPDATE limits SET record = json_set(record, '$.until', ?)`, time.Now().Add(time.Second).Format(time.RFC3339Nano))
	require.NoError(t, err)
}

func TestWorkThatMetALimitGoesOnAtTheResetAfterACrash(t *testing.T) {
	t.Parallel()
	model, s := mockmodel.Start(t), testkit.NewServer(t)
	plan := model.Subscribe(t)
	s.UseCodex(t, plan.URL)
	s.UseClaude(t, plan.URL)
	delete(s.Env, "ANTHROPIC_API_KEY")
	s.Env["CLAUDE_CODE_OAUTH_TOKEN"] = "made-up"
	s.Configure(fmt.Sprintf("[agents.spare]\ndriver = \"claude\"\nenv = { CLAUDE_CONFIG_DIR = %q, ANTHROPIC_BASE_URL = %q }\n", filepath.Join(s.Home, "spare"), model.URL))
	s.Start()
	phone := addReceiver(t, s)
	goesOn := func(agent string) string {
		return s.NewBlock(testkit.JSON{"agent": agent, "continue_after_limit": true})
	}
	limited := func(id, how string) {
		s.WaitBlock(id, "its turn to end", func(b testkit.Block) bool { return b.State != "running" })
		b := s.Get("/blocks/" + id)
		require.Equal(t, how, b.Field("limited").Str, "%s", b.Body)
	}

	// Two turns, a subagent and an item are under way when the limit is reached. A session on another account has asked a question.
	asking := s.NewBlock(testkit.JSON{"agent": "spare"})
	s.Send(asking, mockmodel.Script("sh touch asked"))
	unheard := map[string]string{"cherries": goesOn("claude"), "quinces": goesOn("codex")}
	for _, id := range unheard {
		s.Ask(id, "sloes")
	}
	work := func(name string) string { return name + " " + mockmodel.Script("gate limit", "sh true", "say done") }
	begun, kept, lead := goesOn("claude"), s.NewBlock(testkit.JSON{"agent": "claude"}), goesOn("demo")
	s.Patch("/blocks/"+lead, testkit.JSON{"subagents": true, "permission_mode": "bypass"}).Block()
	s.Send(begun, work("apples"))
	s.Send(begun, "pears")
	s.Send(kept, work("plums"))
	last := s.Send(kept, "figs")
	s.Post("/blocks/"+lead+"/subagents", testkit.JSON{"tasks": []testkit.JSON{{"agent": "codex", "prompt": work("mangoes")}}}).Expect(http.StatusCreated)
	batch := startBatch(t, s, testkit.JSON{"concurrency": 1, "defaults": testkit.JSON{"agent": "codex", "cwd": s.Work}}, work("limes"), "lemons")
	model.AwaitArrivals(t, "limit", 4)
	resets := time.Now().Add(time.Hour).Truncate(time.Second).UTC()
	plan.Exhaust(resets)
	model.Open("limit")
	limited(begun, "waiting")
	limited(kept, "held")
	assert.Equal(t, resets, batch.await("state", "paused").Field("reason.until").Time())
	limited(s.Get("/blocks?parent_id="+lead).Field("blocks.0.id").Str, "waiting")

	// A person's new message is tried at once.
	for text, id := range unheard {
		assert.Equal(t, &resets, s.Ask(id, text).Error.Until, text)
	}
	testkit.WaitFor(t, "every agent to have gone", func() bool { return s.Block(unheard["cherries"]).PID()+s.Block(unheard["quinces"]).PID() == 0 })
	for _, agent := range []string{"claude", "codex"} {
		meter := s.Get("/limits").Field(`accounts.#(agent=="` + agent + `").limits.#(window=="five_hour")`)
		assert.InDelta(t, 1, meter.Get("used").Num, 0, agent)
		assert.Equal(t, resets, meter.Get("resets_at").Time(), agent)
		assert.WithinRange(t, meter.Get("reported_at").Time(), resets.Add(-time.Hour), time.Now(), agent)
	}

	// The receiver is down until after the kill, so that all it is owed must outlive the server.
	phone.awaitStored("block.needs_input", asking)
	s.Kill9()
	phone.up.Store(true)
	refused, before := len(plan.Refused()), len(model.Requests())
	assert.Equal(t, 6, refused, "one call for each turn, and none for what was queued")
	plan.Renew()
	bringResetsForward(t, s)
	s.Start()
	assert.EqualValues(t, 2, batch.finish().Field("counts.ok").Int())
	for _, id := range []string{begun, lead, unheard["cherries"], unheard["quinces"]} {
		assert.Equal(t, event.StatusOK, s.WaitSettled(id).Result.Status)
	}
	calls := model.Requests()[before:]
	const goOn = "A usage limit ended your last turn before it finished. Continue from where you left off."
	assert.Equal(t, []string{goOn, "pears"}, promptsOf(calls, "apples"))
	assert.Equal(t, []string{goOn}, promptsOf(calls, "mangoes"))
	for text := range unheard {
		assert.Equal(t, []string{text}, promptsOf(calls, text))
		call := calls[slices.IndexFunc(calls, func(call mockmodel.Request) bool { return call.Contains(text) })]
		assert.Equal(t, 1, call.Count(text), "the refused copy of %s is gone", text)
		assert.Equal(t, 1, call.Count("sloes"), "what came before it is not")
	}
	assert.Equal(t, []string{"lemons"}, promptsOf(calls, "lemons"))

	want := map[string][]string{
		asking: {"block.needs_input", "block.interrupted"}, kept: {"block.limited"}, batch.id: {"batch.paused", "batch.done"},
		begun: {"block.limited", "block.done"}, lead: {"block.limited", "block.done"},
	}
	for _, id := range unheard {
		want[id] = []string{"block.done", "block.limited", "block.done"}
	}
	assert.Equal(t, want, phone.awaitAll())

	// The session without the setting has waited for a person, who moves it to another account.
	assert.Empty(t, promptsOf(calls, "plums"))
	assert.Equal(t, []string{"done", "held"}, messageStates(s, kept))
	assert.Equal(t, event.ReasonRateLimited, s.Get("/blocks/"+kept+"/messages/"+last+"?wait=true").Expect(http.StatusAccepted).Message().Reason.Code)
	plan.Exhaust(resets)
	s.Post("/blocks/"+kept+"/move", testkit.JSON{"agent": "spare"}).Expect(http.StatusOK)
	assert.Equal(t, event.StatusOK, s.WaitResult(kept, last).Status)
	assert.Equal(t, []string{goOn, "figs"}, promptsOf(model.Requests()[before:], "plums"))
	assert.True(t, slices.ContainsFunc(model.LastRequest(t).Parts, func(p mockmodel.Part) bool {
		return p.Role == mockmodel.RoleToolCall && strings.Contains(p.Text, "true")
	}), "it has the conversation whole, and not a record of it")
}

// With no reset named the process stays, and knows the refused copy.
func TestConformanceAMessageThatALimitRefusedTwiceIsReadOnce(t *testing.T) {
	forEachAgent(t, func(t *testing.T, c *trial) {
		callsPerTry := map[string]int{"codex": 1, "pi": 3}[c.name] // the others retry for minutes
		if callsPerTry == 0 || c.name != "pi" && !testkit.Thorough() {
			return
		}
		id := c.NewBlock(nil)
		c.succeed(id, "walnut "+c.script("say noted"))
		require.Equal(t, event.CodeRateLimited, c.Ask(id, "hazel "+c.script(fmt.Sprint("status 429 ", 2*callsPerTry), "say done")).Error.Code)
		for _, want := range []event.Status{event.StatusError, event.StatusOK} {
			c.Post("/blocks/"+id+"/resume", nil)
			require.Equal(t, want, c.WaitSettled(id).Result.Status)
		}
		heard := func() []int {
			call := c.model.LastRequest(t)
			return []int{call.Count("walnut"), call.Count("hazel"), call.Count(recordTag)}
		}
		assert.Equal(t, []int{1, 1, 0}, heard())
		var mirrors int
		require.NoError(t, c.OpenDatabase().Get(&mirrors, `SELECT count(DISTINCT name) FROM file_pieces WHERE name GLOB 'mirror/*/0/0'`))
		assert.Equal(t, 2, mirrors, "the try that failed has left none")

		c.Post("/blocks/"+id+"/rewind", testkit.JSON{"before_turn": 4, "files": false}).Expect(http.StatusOK)
		c.succeed(id, "cashew")
		assert.Equal(t, []int{1, 0, 0}, heard())
	})
}
