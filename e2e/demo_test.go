package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/demo"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestWithNoCLIInstalledTheDemoAnswersAndSaysThatItIsNoModel(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	id := s.NewBlock(nil)
	socket := s.Dial("block_id=" + id)

	assert.Contains(t, s.Ask(id, "hello").Text, "no model")
	socket.UntilEvent(event.TypeResult)
	assert.NotEmpty(t, socket.Deltas)
	b := s.Block(id)
	assert.Equal(t, "demo", b.Agent)
	assert.Equal(t, demo.TurnUsage(), b.Usage.Own, "tokens, and no made-up cost")

	message := s.Send(id, "run touch made")
	s.Answer(id, s.WaitRequest(id).RequestID, "allow")
	require.Equal(t, event.StatusOK, s.WaitResult(id, message).Status)
	assert.FileExists(t, filepath.Join(s.Work, "made"))

	s.Restart()
	assert.Contains(t, s.Ask(id, "recall").Text, "run touch made")
	assert.Equal(t, b.SessionID(), s.Block(id).SessionID())
}

// serveEchoTool serves an MCP tool, echo, to those who send key as X-Key. It returns the URL.
func serveEchoTool(t *testing.T, key string) string {
	type input struct {
		Text string `json:"text"`
	}
	tools := mcp.NewServer(&mcp.Implementation{Name: "echo", Version: "1"}, nil)
	mcp.AddTool(tools, &mcp.Tool{Name: "echo"}, func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "echo: " + in.Text}}}, nil, nil
	})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		if r.Header.Get("X-Key") != key {
			return nil
		}
		return tools
	}, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func TestTheDemoAsksPlansAndNeverReplacesAFile(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	id, readme := s.NewBlock(testkit.JSON{"permission_mode": "plan"}), filepath.Join(s.Work, "README.md")
	testkit.WriteFile(t, readme, "mine")

	message := s.Send(id, "ask")
	question := s.WaitRequest(id)
	answers := testkit.JSON{gjson.GetBytes(question.Input, "questions.0.question").Str: "Bowline"}
	s.Post("/blocks/"+id+"/requests/"+question.RequestID, testkit.JSON{"decision": "allow", "answers": answers}).Expect(http.StatusOK)
	assert.Contains(t, s.WaitResult(id, message).Text, "Bowline")

	message = s.Send(id, testkit.Lines("plan", "write README.md for me"))
	s.Answer(id, s.WaitRequest(id).RequestID, "allow")
	assert.Equal(t, "default", s.Answer(id, s.WaitRequest(id).RequestID, "allow").PermissionMode)
	assert.Contains(t, s.WaitResult(id, message).Text, "exists")

	assert.Contains(t, s.Ask(id, "crash\nis only quoted here").Text, "no model")
}

func TestTheDemoCallsAnMCPServersTool(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	b := s.Post("/runs?wait=true", testkit.JSON{
		"agent": "demo", "prompt": `call mine/echo {"text":"hi"}`, "allowed_tools": []string{"mcp__mine__echo"},
		"mcp_servers": testkit.JSON{"mine": testkit.JSON{"url": serveEchoTool(t, "made-up"), "headers": testkit.JSON{"X-Key": "made-up"}}},
	}).Block()
	assert.Contains(t, b.Result.Text, "echo: hi")
}
