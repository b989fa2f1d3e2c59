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

	"github.com/belay/belay/internal/agent/demo"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

func TestAProfileIsASecondAccount(t *testing.T) {
	t.Parallel()
	model, s := mockmodel.Start(t), testkit.NewServer(t)
	s.UseClaude(t, model.URL)
	s.Configure(`
[agents.work]
driver = "claude"
args = ["--model", "claude-haiku-4-5"]
env = { CLAUDE_CONFIG_DIR = "~/work-account", ANTHROPIC_API_KEY = "made-up-for-work" }
`)
	s.Start()
	id := s.NewBlock(testkit.JSON{"agent": "work"})
	require.Equal(t, event.StatusOK, s.Ask(id, "The word is walnut.").Status)
	assert.Equal(t, "made-up-for-work", model.LastRequest(t).Header.Get("X-Api-Key"))
	assert.Contains(t, model.LastRequest(t).Model, "haiku")
	assert.NotContains(t, string(s.Get("/agents").Body)+s.Log(), "made-up-for-work")

	s.Control(id, "stop")
	conversations := filepath.Join(s.Home, "work-account", "projects")
	require.DirExists(t, conversations)
	require.NoError(t, os.RemoveAll(conversations))
	s.Ask(id, "What was it?")
	assert.Equal(t, []event.Outcome{event.DividerResumed}, s.Events(id).Outcomes(event.TypeDivider), "its own files are the ones mirrored")
	assert.NoDirExists(t, filepath.Join(s.Home, ".claude", "projects"))
}

func TestPricesGiveAnEstimateAndWithoutThemCostIsNull(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	s.Configure("[agents.priced]\ndriver = 'demo'\nprices = { input = 2, output = 10, cache_read = 0.5, cache_write = 4 }")
	s.Start()
	usage := func(agent string) testkit.Response {
		id := s.NewBlock(testkit.JSON{"agent": agent})
		s.Ask(id, "say hi")
		return s.Get("/blocks/" + id)
	}

	assert.Equal(t, "null", usage("demo").Field("usage.own.cost_usd").Raw)
	priced, tokens := usage("priced").Block().Usage.Own, demo.TurnUsage()
	want := float64(2*tokens.InputTokens+10*tokens.OutputTokens+4*tokens.CacheWriteTokens) + 0.5*float64(tokens.CacheReadTokens)
	assert.InDelta(t, want/1e6, priced.Cost(), 1e-9)
	assert.True(t, priced.Estimated)
	assert.True(t, s.Get("/agents").Field(`agents.#(name=="priced").capabilities.cost`).Bool())
}

func TestAMistakeInTheConfigFileStopsTheServerAndNamesItsLine(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	for text, want := range map[string]string{
		"max-agents = 4\nidle-after = 15":    "line 2: idle-after",
		"[agents.mine]\n\ndriver = 'claud'":  "line 3: agents.mine.driver",
		"\n[agents.mine]\ndriver = 'acp'":    "line 2: agents.mine.command",
		"[agents.mine]\ncommand = 'unclosed": "line 2: ",
	} {
		s.Configure(text)
		output, status := s.Run("--listen", "127.0.0.1:0")
		assert.NotZero(t, status)
		assert.Contains(t, output, "belay.toml: "+want)
	}
}

func TestAProfileWhoseCommandIsMissingSaysSo(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	s.Configure("[agents.mine]\ndriver = 'acp'\ncommand = 'no-such-agent'")
	s.Start()
	listed := s.Get("/agents").Field(`agents.#(name=="mine")`)
	assert.False(t, listed.Get("available").Bool())
	assert.Contains(t, listed.Get("hint").Str, "no-such-agent")
}

// Gemini CLI stands in for any ACP agent here: the profile's driver knows nothing of it, nor where its files are.
func TestAnyACPAgentCanBeAProfile(t *testing.T) {
	t.Parallel()
	model, s := mockmodel.Start(t), testkit.NewServer(t)
	s.UseGemini(t, model.URL)
	s.Configure("[agents.other]\ndriver = 'acp'\ncommand = 'gemini'\nargs = ['--acp', '--skip-trust']\nenv.GEMINI_CLI_NO_RELAUNCH = 'true'")
	s.Start()
	refusal := s.Post("/blocks", testkit.JSON{"agent": "other", "permission_mode": "plan"}).Problem(http.StatusUnprocessableEntity)
	assert.Contains(t, refusal.Detail, "plan cannot be enforced")

	id := s.NewBlock(testkit.JSON{"agent": "other"})
	message := s.Send(id, "The word is walnut. "+mockmodel.Script("sh touch made", "say noted"))
	s.Answer(id, s.WaitRequest(id).RequestID, "allow")
	assert.Equal(t, "noted", s.WaitResult(id, message).Text)
	assert.FileExists(t, filepath.Join(s.Work, "made"))
	assert.Equal(t, model.Usage().InputTokens, s.Block(id).Usage.Own.InputTokens)

	s.Control(id, "stop")
	require.NoError(t, os.RemoveAll(filepath.Join(s.Home, ".gemini", "tmp")))
	assert.Equal(t, "again", s.Ask(id, mockmodel.Script("say again")).Text)
	assert.True(t, model.LastRequest(t).Contains("walnut"))
	assert.Equal(t, []event.Outcome{event.DividerContinued}, s.Events(id).Outcomes(event.TypeDivider))
	assert.False(t, s.Block(id).ResumeFailed())
}

// The conversation is also so old that Gemini would delete it as it starts.
func TestALongReplayNeitherBreaksTheConnectionNorAppearsTwice(t *testing.T) {
	t.Parallel()
	const sessionID, exchanges = "5e551011-0000-4000-8000-000000000000", 2500
	model, s := mockmodel.Start(t), testkit.NewServer(t)
	s.UseGemini(t, model.URL)
	var file strings.Builder
	fmt.Fprintf(&file, `{"sessionId":%q,"projectHash":"0","kind":"main","lastUpdated":"2020-01-01T10:00:00Z"}`+"\n", sessionID)
	for i := range exchanges {
		fmt.Fprintf(&file, `{"id":"u%d","type":"user","content":[{"text":"question %[1]d"}]}`+"\n"+`{"id":"g%[1]d","type":"gemini","content":"answer %[1]d"}`+"\n", i)
	}
	project := filepath.Join(s.Home, ".gemini", "tmp", "work")
	testkit.WriteFile(t, filepath.Join(project, ".project_root"), s.Work)
	testkit.WriteFile(t, filepath.Join(project, "chats", "session-2020-01-01T10-00-5e551011.jsonl"), file.String())
	s.Start()

	id := s.NewBlock(testkit.JSON{"agent": "gemini", "session_id": sessionID})
	assert.Equal(t, "still here", s.Ask(id, mockmodel.Script("say still here")).Text)
	assert.Equal(t, exchanges, model.LastRequest(t).Count("question "))
	events := s.Events(id)
	assert.Len(t, events.OfType(event.TypeText), exchanges+1, "imported once, and not again from the replay")
	assert.Empty(t, events.OfType(event.TypeDivider))
	assert.Empty(t, events.OfType(event.TypeRaw))
}
