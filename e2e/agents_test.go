package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

func TestAgentsListTheirOwnModelsAndLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	s, model := testkit.NewServer(t), mockmodel.Start(t)
	s.UseClaude(t, model.URL)
	s.UseCodex(t, model.URL)
	s.UsePi(t, model.URL)
	testkit.WriteFile(t, filepath.Join(s.Home, ".claude/settings.json"), `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch ~/hooked"}]}]}}`)
	s.Start()

	agents := s.Get("/agents").Expect(http.StatusOK)
	for name, want := range map[string][2]string{"claude": {`"sonnet"`, "max"}, "codex": {`"gpt-`, "xhigh"}, "pi": {`"mock/m2"`, "off"}} {
		listed := agents.Field(`agents.#(name=="` + name + `")`)
		assert.Contains(t, listed.Get("models.#.name").Raw, want[0])
		assert.Contains(t, listed.Get("efforts").Raw, want[1])
		assert.Equal(t, listed.Get("tested_version").Str, listed.Get("version").Str)
	}
	assert.Empty(t, s.Processes())
	assert.Empty(t, model.Requests())
	for path := range filesBelow(t, s.Home) {
		assert.NotRegexp(t, `hooked$|\.jsonl$`, path)
	}
}

func TestDoctorSaysWhenAVersionIsTooOldOrUntested(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	install := func(name, version string) {
		testkit.WriteScript(t, filepath.Join(s.Bin, name), "echo '"+version+"'")
	}
	install("claude", "2.0.1 (Claude Code)")
	assert.Contains(t, stdoutOf(t, s, 1, "doctor"), "claude is too old: claude is version 2.0.1, and Belay needs 2.1.88")
	install("gemini", "99.0.0")
	assert.Contains(t, stdoutOf(t, s, 0, "doctor"), "gemini is newer than any that Belay was tested with")
}

// The model has an address at which nothing listens, so only the proxy can reach it.
func TestAgentsBehindAProxyReachBelaysToolsDirectly(t *testing.T) {
	t.Parallel()
	for name, install := range map[string]func(*testkit.Sandbox, testing.TB, string) string{
		"claude": (*testkit.Sandbox).UseClaude, "codex": (*testkit.Sandbox).UseCodex, "pi": (*testkit.Sandbox).UsePi, "gemini": (*testkit.Sandbox).UseGemini,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, model := testkit.NewServer(t), mockmodel.Start(t)
			modelHost := strings.Replace(model.URL, "http://127.0.0.1", "127.0.0.2", 1)
			proxy := model.Proxy(t, modelHost)
			install(s.Sandbox, t, "http://"+modelHost)
			s.Env["HTTP_PROXY"], s.Env["HTTPS_PROXY"], s.Env["NO_PROXY"] = proxy, proxy, ".example.com"
			s.Start()

			id := s.NewBlock(testkit.JSON{"subagents": true})
			result := s.Ask(id, mockmodel.Script(`call subagents {"tasks":[{"agent":"demo","prompt":"say pecan"}]}`, "say started"))
			require.Equal(t, event.StatusOK, result.Status, "%s", event.JSON(result))
			require.False(t, s.WaitEvent(id, event.TypeToolResult, "").IsError)
			model.AwaitRequest(t, "has finished")
		})
	}
}
