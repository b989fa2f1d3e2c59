// Package codex drives Codex through its app-server, a JSON-RPC protocol.
//
// Runs use the app-server too. `codex exec` refuses the policy of asking before
// every command, reports text and tokens only when they are complete, and would
// need MCP servers and instructions in argv or in the user's configuration.
package codex

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/jsonrpc"
	"github.com/belay/belay/internal/agent/permit"
	"github.com/belay/belay/internal/fault"
)

// Driver is the agent.Driver of Codex.
type Driver struct{}

// object is a JSON object to encode.
type object = map[string]any

// EnclosingMarkers returns the variables by which Codex tells its commands that they run inside it.
func EnclosingMarkers() []string {
	return []string{"CODEX_CI", "CODEX_SESSION_ID", "CODEX_THREAD_ID", "CODEX_TOOL_CALL_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"}
}

// Capabilities implements agent.Driver.
func (Driver) Capabilities() agent.Capabilities {
	return agent.Capabilities{
		PermissionModes: []agent.Mode{agent.ModeDefault, agent.ModeAcceptEdits, agent.ModePlan, agent.ModeBypass},
		Steer:           true, Images: true, SlashCommands: true, Model: true, SystemPrompt: true,
		Resume: true, Restore: true, Import: true, MCP: true, AllowedTools: true, StructuredOutput: true,
		Isolated: true, Effort: true, Todos: true, Tasks: true, LiveMode: true, Usage: true, NestedCalls: true, MCPStatus: true,
	}
}

// CheckSessionID implements agent.Driver.
func (Driver) CheckSessionID(id string) error {
	if !isThreadID(id) {
		return errors.New("a Codex session id is a UUID, in lower case")
	}
	return nil
}

func isThreadID(id string) bool {
	parsed, err := uuid.Parse(id)
	return err == nil && parsed.String() == id
}

// Store implements agent.Driver.
func (Driver) Store() agent.Store { return store{} }

// Prepare implements agent.Driver. All settings travel on stdin.
func (d Driver) Prepare(launch agent.Launch) (agent.Invocation, agent.Protocol, error) {
	launch.PermissionMode = cmp.Or(launch.PermissionMode, agent.ModeDefault)
	if err := d.check(launch); err != nil {
		return agent.Invocation{}, nil, err
	}
	p := &protocol{
		launch: launch, Settings: launch.Settings, Conn: jsonrpc.Conn{Bare: true},
		Threads: map[string]*thread{}, Calls: map[string]call{}, Requests: map[string]request{}, Waiting: map[int64]string{},
	}
	_ = json.Unmarshal(launch.Memo, &p.Memo) // there is none at first
	return agent.Invocation{Args: []string{"app-server"}}, p, nil
}

func (d Driver) check(launch agent.Launch) error {
	if !slices.Contains(d.Capabilities().PermissionModes, launch.PermissionMode) {
		return fault.Field("permission_mode", "there is no mode %q", launch.PermissionMode)
	}
	if err := agent.CheckEffort(launch.Effort, []string{"none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra", "persistent"}); err != nil {
		return err
	}
	if launch.OnlyTools != nil {
		return fault.Field("tools", "Codex reads and writes through one shell tool, and cannot be limited to a list of tools")
	}
	for _, name := range slices.Sorted(maps.Keys(launch.MCPServers)) {
		if launch.MCPServers[name].Type == "sse" {
			return fault.Field("mcp_servers", "%s: Codex has no sse transport; use http", name)
		}
	}
	_, err := permit.New(launch.PermissionMode, launch.AllowedTools)
	return err
}

// enforcement is a permission mode in Codex's terms. The protocol has two spellings for each sandbox.
type enforcement struct {
	approvals            any
	sandbox, sandboxType string
}

func enforce(mode agent.Mode) enforcement {
	switch mode {
	case agent.ModePlan:
		return enforcement{"never", "read-only", "readOnly"}
	case agent.ModeBypass: // "never" would also decline an MCP server's questions
		asks := object{"mcp_elicitations": true, "sandbox_approval": true, "rules": false}
		return enforcement{object{"granular": asks}, "danger-full-access", "dangerFullAccess"}
	default: // Codex asks before every command and edit, and the driver answers what needs no person
		return enforcement{"untrusted", "danger-full-access", "dangerFullAccess"}
	}
}

func mcpConfig(servers map[string]agent.MCPServer, failed []string) object {
	config := object{}
	for name, server := range servers {
		// Unless a server is required, the first turn may begin without its tools.
		entry := object{"required": !slices.Contains(failed, name), "default_tools_approval_mode": "prompt"}
		entry["omit_tools_from"] = []string{"deferred"} // or most models would have to search for its tools
		if name == agent.ToolServer {
			entry["default_tools_approval_mode"] = "approve"
		}
		values, key := server.Headers, "http_headers"
		if server.URL != "" {
			entry["url"] = server.URL
		} else {
			entry["command"], entry["args"] = server.Command, append([]string{}, server.Args...)
			values, key = server.Env, "env"
		}
		if len(values) > 0 {
			entry[key] = values
		}
		config[name] = entry
	}
	return config
}
