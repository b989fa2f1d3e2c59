package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// delegate allows its subagent as many of its own as "delegate delegate say hi" needs.
func (s *session) delegate(task string) error {
	tasks := []object{{"prompt": task, "max_subagents_allowed": strings.Count(task, "delegate ")}}
	return s.callMCP("subagents " + string(event.JSON(object{"tasks": tasks})))
}

func (s *session) callMCP(argument string) error {
	target, text, _ := strings.Cut(argument, " ")
	serverName, tool, named := strings.Cut(target, "/")
	if !named {
		serverName, tool = agent.ToolServer, target
	}
	server, found := s.launch.MCPServers[serverName]
	arguments := json.RawMessage(cmp.Or(text, "{}"))
	switch {
	case !found && !named:
		return s.say("This block may not delegate. Make one with subagents turned on.")
	case !found:
		return s.say(fmt.Sprintf("I have no MCP server %q.", serverName))
	case !json.Valid(arguments):
		return s.say("A tool's arguments must be JSON, on one line.")
	}
	name := "mcp__" + serverName + "__" + tool
	return s.use(toolCall{
		name: name, kind: event.ToolOther, input: arguments, rule: name, approved: serverName == agent.ToolServer,
		do: func(ctx context.Context) (string, error) { return callTool(ctx, server, tool, arguments) },
	})
}

// callTool connects for one call, so that an idle demo holds nothing open.
func callTool(ctx context.Context, server agent.MCPServer, tool string, arguments json.RawMessage) (string, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "belay-demo", Version: "1"}, nil)
	connection, err := client.Connect(ctx, transportTo(ctx, server), nil)
	if err != nil {
		return "", err
	}
	defer connection.Close()
	result, err := connection.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return "", err
	}
	var texts []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	if result.IsError {
		return "", errors.New(strings.Join(texts, "\n"))
	}
	return strings.Join(texts, "\n"), nil
}

func transportTo(ctx context.Context, server agent.MCPServer) mcp.Transport {
	client := &http.Client{Transport: withHeaders(server.Headers)}
	switch {
	case server.Command != "":
		cmd := exec.CommandContext(ctx, server.Command, server.Args...) //nolint:gosec // the user's own server
		cmd.Env = os.Environ()
		for name, value := range server.Env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		return &mcp.CommandTransport{Command: cmd}
	case server.Type == "sse":
		return &mcp.SSEClientTransport{Endpoint: server.URL, HTTPClient: client}
	}
	return &mcp.StreamableClientTransport{Endpoint: server.URL, HTTPClient: client, DisableStandaloneSSE: true}
}

// withHeaders is a transport that adds headers to each request.
type withHeaders map[string]string

func (h withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Close = true
	for name, value := range h {
		request.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(request)
}
