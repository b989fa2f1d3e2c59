package delegate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
)

// MaxRequest is the size of the largest request for subagents, or message to one.
const MaxRequest = 8 << 20

const doNotWait = "Do not wait or poll: carry on with other work, or end your turn."

type (
	serverKey struct{}

	toLead struct {
		Message string `json:"message"`
	}
	toSubagent struct {
		Name    string `json:"name"`
		Message string `json:"message"`
	}
	oneSubagent struct {
		Name string `json:"name"`
	}
)

// Handler serves the tools over MCP, at any path, to whoever has a block's token.
// It keeps no sessions, so an agent costs it nothing between calls and does not notice a restart.
func (t *Trees) Handler() http.Handler {
	schemas, tasks := mcp.NewSchemaCache(), tasksSchema()
	protocol := mcp.NewStreamableHTTPHandler(
		func(r *http.Request) *mcp.Server { return r.Context().Value(serverKey{}).(*mcp.Server) },
		// The token keeps web pages out, and a worker's requests come with a Host of their own.
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: MaxRequest})

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, valid := t.Keys.blockOf(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		if !valid {
			http.Error(w, "this needs a block's own token", http.StatusUnauthorized)
			return
		}
		b, err := blocks.Get(t.DB.Read, id)
		if fault.Is(err, fault.NotFound) {
			http.Error(w, "this token's block has been deleted", http.StatusUnauthorized)
			return
		} else if err != nil {
			http.Error(w, "the block cannot be read", http.StatusServiceUnavailable)
			return
		}
		server := mcp.NewServer(&mcp.Implementation{Name: agent.ToolServer, Version: t.Version}, &mcp.ServerOptions{
			SchemaCache: schemas, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
		})
		if b.Subagents != nil || b.Private.Reserved > 0 {
			t.addLeadTools(r.Context(), server, b, tasks)
		}
		if b.ParentID != nil {
			t.addSubagentTools(server, b)
		}
		r = r.WithContext(context.WithValue(r.Context(), serverKey{}, server))
		if err := t.Bodies.Serve(w, r, MaxRequest, protocol.ServeHTTP); fault.Is(err, fault.TooLarge) {
			http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
}

// tasksSchema gives the list one plain type: models tend to send a list that may also be null as a string.
func tasksSchema() *jsonschema.Schema {
	schema, err := jsonschema.For[Tasks](nil)
	if err != nil {
		panic(err) // its tags are wrong
	}
	list := schema.Properties["tasks"]
	list.Type, list.Types = "array", nil
	return schema
}

// addTool keeps a failure that is not a fault from the agent, as the API keeps it from a client.
func addTool[In any](t *Trees, server *mcp.Server, tool *mcp.Tool, call func(context.Context, In) (string, error)) {
	mcp.AddTool(server, tool,
		func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
			text, err := call(ctx, in)
			if _, safe := errors.AsType[*fault.Error](err); err != nil && !safe {
				t.Log.Error().Err(err).Str("tool", tool.Name).Msg("a tool failed")
				err = errors.New("the server failed, and did nothing; its log says why")
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
}

func (t *Trees) addLeadTools(ctx context.Context, server *mcp.Server, lead *blocks.Block, tasks *jsonschema.Schema) {
	start := &mcp.Tool{Name: "subagents", Description: t.describeSubagents(ctx, lead), InputSchema: tasks}
	addTool(t, server, start, func(ctx context.Context, in Tasks) (string, error) {
		children, err := t.Spawn(ctx, lead.ID, Agent, in)
		if err != nil {
			return "", err
		}
		names := make([]string, len(children))
		for i, child := range children {
			names[i] = child.Name
			if child.Worktree != nil {
				names[i] += " (on the branch " + child.Worktree.Branch + ")"
			}
		}
		return "Started " + strings.Join(names, ", ") + ". Each one's answer will come to you as a message. " + doNotWait, nil
	})

	addTool(t, server, &mcp.Tool{
		Name: "message_subagent",
		Description: "Send a message to a subagent below you, by name. It steers one that is running, and resumes one that has finished, " +
			"which remembers its work. Returns at once; the answer goes to its lead as a message.",
	}, func(ctx context.Context, in toSubagent) (string, error) {
		return "Sent. " + doNotWait, t.messageDown(ctx, lead.ID, in.Name, in.Message)
	})

	addTool(t, server, &mcp.Tool{
		Name:        "stop_subagent",
		Description: "Stop a subagent below you, by name, and all the subagents below it. Returns at once; its lead gets a message when they have ended.",
	}, func(_ context.Context, in oneSubagent) (string, error) {
		if hadWork, err := t.stopBelow(lead.ID, in.Name); !hadWork {
			return in.Name + " had already finished.", err
		}
		return in.Name + " is being stopped.", nil
	})
}

func (t *Trees) addSubagentTools(server *mcp.Server, b *blocks.Block) {
	addTool(t, server, &mcp.Tool{
		Name: "message_lead_agent",
		Description: "Send a message to the agent that started you, such as a question or an urgent finding. Returns at once. " +
			"Do not use it for your final answer, which reaches your lead when you end your turn.",
	}, func(_ context.Context, in toLead) (string, error) { return "Sent.", t.messageUp(b.ID, in.Message) })
}

// describeSubagents leaves out what changes from call to call, which would spoil the model's prompt cache.
func (t *Trees) describeSubagents(ctx context.Context, lead *blocks.Block) string {
	var text strings.Builder
	text.WriteString("Hand tasks to subagents: other agents that work side by side, with your permissions, in your directory or a worktree of their own. " +
		"Returns at once. When one finishes, its final answer comes to you as a new message. " + doNotWait)
	if guards := lead.Subagents; guards != nil {
		fmt.Fprintf(&text, "\n\nOne call takes up to %d tasks. You may reserve %d subagents in all, and a task reserves 1 + max_subagents_allowed. "+
			"Levels of subagents left below you: %d.", guards.MaxTasks, guards.MaxTotal, max(guards.MaxDepth-lead.Depth, 0))
	}
	if names := t.installed(ctx, lead.Worker); len(names) > 0 {
		text.WriteString("\n\nAgents: " + strings.Join(names, ", ") + ".")
	}
	known, _ := t.Roles(ctx, lead) // a call says what is wrong
	for _, role := range known {
		if role.Problem == "" {
			fmt.Fprintf(&text, "\nRole %s: %s", role.Name, event.Clip(role.Description, 500))
		}
	}
	return text.String()
}

// installed returns the names of the agents that a host has.
func (t *Trees) installed(ctx context.Context, worker string) (names []string) {
	host, err := t.Hosts.Host(worker)
	if err != nil {
		return nil
	}
	for _, a := range t.Known {
		if _, err := host.LookPath(ctx, a.Command.Path); err == nil {
			names = append(names, a.Name)
		}
	}
	return names
}
