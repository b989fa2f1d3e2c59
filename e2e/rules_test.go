package e2e

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestAProjectsRuleHoldsForItsSessionsAloneUntilItIsRemoved(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	const command = "run echo ran >> count"
	runs := func() int {
		data, _ := os.ReadFile(filepath.Join(s.Work, "count"))
		return strings.Count(string(data), "ran")
	}
	refuse := func(id, text string) {
		message := s.Send(id, text)
		s.Answer(id, s.WaitRequest(id).RequestID, "deny")
		s.WaitResult(id, message)
	}

	first := s.NewBlock(nil)
	message := s.Send(first, command)
	request := s.WaitRequest(first)
	assert.Equal(t, "Run echo ran >> count", request.Rule)
	s.Answer(first, request.RequestID, "allow_project")
	s.WaitResult(first, message)
	s.Delete("/blocks/" + first).Expect(http.StatusNoContent)
	s.Restart()

	second := newLead(s)
	assert.Equal(t, event.StatusOK, s.Ask(second, command).Status)
	require.Equal(t, 2, runs())

	refuse(second, "run echo something else")
	refuse(s.NewBlock(testkit.JSON{"cwd": s.Mkdir(t, "elsewhere")}), command)
	s.Ask(s.NewBlock(testkit.JSON{"permission_mode": "plan"}), command)
	run := s.Post("/runs?wait=true", testkit.JSON{"agent": "demo", "prompt": command}).Expect(http.StatusOK)
	assert.JSONEq(t, `["command", "echo ran >> count"]`, run.Field("result.denied.0.[tool_kind,subject]").Raw)
	child := startTasks(s, second, task("child", command, 0))[0].ID
	asked := "/blocks/" + child + "/requests/" + s.WaitRequest(child).RequestID
	s.Post(asked, testkit.JSON{"decision": "allow_project"}).Problem(http.StatusUnprocessableEntity)
	s.Post(asked, testkit.JSON{"decision": "deny", "message": "Not now."}).Expect(http.StatusOK)
	assert.Equal(t, []string{"Not now."}, s.Events(child).Texts(event.TypeRequestResolved))
	s.WaitSettled(second)

	assert.Empty(t, s.Get("/rules?project=/other").Field("rules").Array())
	rules := s.Get("/rules?project=" + url.QueryEscape(s.Work)).Field("rules").Array()
	require.Len(t, rules, 1)
	assert.Equal(t, request.Rule, rules[0].Get("rule").Str)
	s.Delete("/rules/" + rules[0].Get("id").Str).Expect(http.StatusNoContent)
	s.Delete("/rules/" + rules[0].Get("id").Str).Problem(http.StatusNotFound)
	refuse(second, command)
	assert.Equal(t, 2, runs())
}

func TestAProjectsRuleHoldsInOneFolderAndForOneServer(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	repository := s.NewRepository(t, "shop")
	testkit.WriteFile(t, filepath.Join(repository, "docs", "index.md"), "")
	asks := func(settings testkit.JSON, text string) bool {
		id := s.NewBlock(settings)
		if s.Post("/blocks/"+id+"/messages?wait=true", testkit.JSON{"text": text}).Field("reason.code").Str != "needs_input" {
			return false
		}
		s.Answer(id, s.WaitRequest(id).RequestID, "allow_project")
		return true
	}
	assert.True(t, asks(testkit.JSON{"cwd": filepath.Join(repository, "docs")}, "run ls"))
	assert.True(t, asks(testkit.JSON{"cwd": repository}, "run ls"))
	assert.False(t, asks(testkit.JSON{"cwd": repository, "worktree": true}, "run ls"))

	using := func(url string) testkit.JSON {
		return testkit.JSON{"mcp_servers": testkit.JSON{"db": testkit.JSON{"url": url, "headers": testkit.JSON{"X-Key": "made-up"}}}}
	}
	staging, production := serveEchoTool(t, "made-up"), serveEchoTool(t, "made-up")
	const call = `call db/echo {"text":"hi"}`
	assert.True(t, asks(using(staging), call))
	assert.False(t, asks(using(staging), call))
	assert.True(t, asks(using(production), call))
}

func TestASessionKeepsItsAllowedToolsAndMCPServers(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	id := s.NewBlock(testkit.JSON{
		"allowed_tools": []string{"mcp__mine__echo"},
		"mcp_servers":   testkit.JSON{"mine": testkit.JSON{"url": serveEchoTool(t, "made-up"), "headers": testkit.JSON{"X-Key": "made-up"}}},
	})
	s.Restart()
	assert.Contains(t, s.Ask(id, `call mine/echo {"text":"hi"}`).Text, "echo: hi")
	assert.NotContains(t, string(s.Get("/blocks/"+id).Body), "made-up")
}
