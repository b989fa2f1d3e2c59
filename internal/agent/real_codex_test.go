package agent_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/codex"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// oneCLI is for a test of a single CLI.
func oneCLI(t *testing.T, driver agent.Driver, install func(*testkit.Sandbox, testing.TB, string) string) cli {
	t.Helper()
	t.Parallel()
	c := cli{Sandbox: testkit.NewSandbox(t), t: t, model: mockmodel.Start(t), driver: driver}
	c.path = install(c.Sandbox, t, c.model.URL)
	return c
}

func defaultCodex(t *testing.T) cli {
	t.Helper()
	c := oneCLI(t, codex.Driver{}, (*testkit.Sandbox).UseDefaultCodex)
	c.config = filepath.Join(c.Home, ".codex/config.toml")
	return c
}

func TestCodexRunHasSubagentsAndAStrictSchema(t *testing.T) {
	c := defaultCodex(t)
	talk := c.start(agent.Launch{
		OneShot: true, MCPServers: c.toolServers(), JSONSchema: json.RawMessage(`{"type":"object","properties":{"a":{"type":"string"},"b":{"type":"integer"}}}`),
	})
	end := talk.Turn(mockmodel.Script("call ping", `call spawn_agent {"task_name":"heir","message":"[[slow 200ms from below]]"}`,
		`call spawn_agent {"task_name":"cheap","fork_turns":"none","model":"gpt-5.5","message":"[[slow 200ms from below]]"}`, `say {"a":null,"b":4}`))
	require.Equal(t, event.StatusOK, end.Status, end.Error)
	assert.JSONEq(t, `{"b":4}`, string(end.Output))
	assert.Equal(t, []string{"ping"}, c.made("ping"))
	var parents []string
	for _, text := range talk.OfType(event.TypeText) {
		if text.Text.String() == "from below" {
			parents = append(parents, text.ParentCallID)
		}
	}
	calls := talk.OfType(event.TypeToolCall)
	require.Len(t, calls, 3)
	assert.ElementsMatch(t, []string{calls[1].CallID, calls[2].CallID}, parents)
	assert.Equal(t, mockmodel.OpenAIUsage(), end.Spend["gpt-5.5"])
	assert.Equal(t, c.model.Usage(), end.Spend.Total())
	assert.NotContains(t, []string{"", "gpt-5.5"}, end.Model)
	left, err := filepath.Glob(filepath.Join(c.Home, ".codex/sessions/*/*/*/*"))
	require.NoError(t, err)
	assert.Empty(t, left)

	end = c.start(agent.Launch{OneShot: true, JSONSchema: json.RawMessage(`{"type":"array","items":{"type":"boolean"}}`)}).Turn(mockmodel.Script("say [true] "))
	assert.JSONEq(t, `[true]`, string(end.Output))
	assert.Contains(t, c.model.LastRequest(t).System, `{"type":"boolean"}`)
}

func TestCodexQuestionsReachAPerson(t *testing.T) {
	c := defaultCodex(t)
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "order"}, func(ctx context.Context, call *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		result, err := call.Session.Elicit(ctx, &mcp.ElicitParams{
			Message: "How many?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{"count":{"type":"integer"}}}`),
		})
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(event.JSON(result))}}}, nil, err
	})
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(listener.Close)
	launch := in(agent.ModeBypass)
	launch.MCPServers = map[string]agent.MCPServer{"shop": {URL: listener.URL}}
	talk := c.start(launch)

	talk.Say(mockmodel.Script("call order"))
	talk.Finish(agent.Answer{Allow: true, Answers: map[string]string{"How many?\ncount": "3"}})
	assert.JSONEq(t, `{"action":"accept","content":{"count":3}}`, c.model.LastRequest(t).Last(mockmodel.RoleToolResult))
	require.Len(t, talk.Requests, 1)
	talk.Turn(mockmodel.Script("call order"))
	assert.Contains(t, c.model.LastRequest(t).Last(mockmodel.RoleToolResult), "decline")

	talk.Say(mockmodel.Script(`call request_user_input_async {"questions":[{"title":"Which nut?","options":["Hazel","Pecan"]}]}`, "say waiting"))
	talk.Await("the model's last word", func() bool {
		return len(talk.Requests) == 3 && strings.Contains(talk.Output[len(talk.Output)-1], "turn/completed")
	})
	assert.Len(t, talk.Ends, 2, "the turn waits for the answer")
	talk.Answer(talk.Requests[2].ID, agent.Answer{Allow: true, Answers: map[string]string{"Which nut?": "Pecan"}})
	assert.Equal(t, event.StatusOK, talk.Finish(agent.Answer{}).Status)
	assert.Equal(t, "> Which nut?\nPecan", c.model.LastRequest(t).Prompt())
	assert.Equal(t, []string{"1", "2", "3"}, talk.Took)
}

func TestCodexHookThatBlocksAPromptSaysWhy(t *testing.T) {
	c := defaultCodex(t)
	testkit.WriteFile(t, filepath.Join(c.Home, ".codex/hooks.json"),
		`{"hooks":{"UserPromptSubmit":[{"hooks":[{"type":"command","command":"if grep -q password; then echo No secrets. >&2; exit 2; fi"}]}]}}`)
	c.trustCodexHook()
	talk := c.start(agent.Launch{})
	end := talk.Turn("my password")
	require.NotNil(t, end.Error)
	assert.Equal(t, event.CodeBlocked, end.Error.Code)
	assert.Contains(t, end.Error.Message, "No secrets.")
	assert.Equal(t, event.StatusOK, talk.Turn("hello").Status)
	assert.False(t, c.model.LastRequest(t).Contains("password"))
}

// trustCodexHook does what a person does in Codex's terminal before a hook may run.
func (c cli) trustCodexHook() {
	server := c.Exec(c.t, c.path, "app-server")
	stdin, err := server.StdinPipe()
	require.NoError(c.t, err)
	stdout, err := server.StdoutPipe()
	require.NoError(c.t, err)
	require.NoError(c.t, server.Start())
	_, err = fmt.Fprintln(stdin, `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"test","version":"1"}}}`+"\n"+`{"id":2,"method":"hooks/list","params":{}}`)
	require.NoError(c.t, err)
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if hook := gjson.Get(lines.Text(), "result.data.0.hooks.0"); gjson.Get(lines.Text(), "id").Int() == 2 {
			testkit.WriteFile(c.t, c.config, fmt.Sprintf("%s\n[hooks.state.%s]\ntrusted_hash = %s\n", c.read(c.config), hook.Get("key").Raw, hook.Get("currentHash").Raw))
			require.NoError(c.t, stdin.Close())
		}
	}
	require.NoError(c.t, server.Wait())
}

func TestCodexNamesAnEmptyAccountAndAnOversizedPrompt(t *testing.T) {
	c := defaultCodex(t)
	talk := c.start(agent.Launch{})
	assert.Equal(t, event.CodePromptTooLong, codeOf(talk.Turn(oversized())))
	c.Env["MOCK_KEY"] = mockmodel.UnpaidKey
	assert.Equal(t, event.CodeBudget, codeOf(c.start(agent.Launch{OneShot: true}).Turn("hello")))
	assert.Equal(t, "ok", codeOf(talk.Turn("shorter")))
}

func oversized() string { return strings.Repeat("long ", mockmodel.ContextBytes/4) }

// codeOf returns a turn's error code, or else its status.
func codeOf(end agent.TurnEnd) string {
	if end.Error == nil {
		return string(end.Status)
	}
	return end.Error.Code
}
