// Package claude drives Claude Code through its stream-json protocol.
package claude

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/permit"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

const (
	// maxArgument is a little under the longest single argument that Linux passes to a program.
	maxArgument = 120 << 10
	// ownTools is the permission rule for all the tools of Belay's MCP server.
	ownTools = "mcp__" + agent.ToolServer
)

// Driver is the agent.Driver of Claude Code.
type Driver struct{}

// EnclosingMarkers returns the variables by which Claude Code tells its commands that they run inside it.
func EnclosingMarkers() []string {
	return []string{"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_SSE_PORT"}
}

// IdleArgs start a process that only answers control requests. It runs no hook and no MCP server, and saves no conversation.
func IdleArgs() []string {
	settings := overrides()
	settings["disableAllHooks"] = true
	return []string{
		"-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json",
		"--no-session-persistence", "--strict-mcp-config", "--settings", string(event.JSON(settings)),
	}
}

// Capabilities implements agent.Driver.
func (Driver) Capabilities() agent.Capabilities {
	return agent.Capabilities{
		PermissionModes: []agent.Mode{agent.ModeDefault, agent.ModeAcceptEdits, agent.ModePlan, agent.ModeBypass},
		Steer:           true, Images: true, Questions: true, SlashCommands: true, Model: true, SystemPrompt: true,
		Resume: true, Restore: true, Import: true, MCP: true, AllowedTools: true, StructuredOutput: true,
		Isolated: true, Usage: true, Cost: true, Effort: true, Todos: true, Tasks: true, LiveMode: true,
		NestedCalls: true, MCPStatus: true,
	}
}

// CheckSessionID implements agent.Driver. The CLI would take any other text for a session's title.
func (Driver) CheckSessionID(id string) error {
	if !isSessionID(id) {
		return errors.New("a Claude Code session id is a UUID")
	}
	return nil
}

func isSessionID(id string) bool {
	return len(id) == len("00000000-0000-0000-0000-000000000000") && uuid.Validate(id) == nil
}

// Store implements agent.Driver.
func (Driver) Store() agent.Store { return store{} }

// Prepare implements agent.Driver.
func (Driver) Prepare(launch agent.Launch) (agent.Invocation, agent.Protocol, error) {
	launch.PermissionMode = cmp.Or(launch.PermissionMode, agent.ModeDefault)
	if err := check(launch); err != nil {
		return agent.Invocation{}, nil, err
	}
	var past memo
	_ = json.Unmarshal(launch.Memo, &past) // there is none at first
	return invoke(launch, past), newProtocol(launch, past), nil
}

func check(launch agent.Launch) error {
	switch {
	case modeName(launch.PermissionMode) == "":
		return fault.Field("permission_mode", "there is no mode %q", launch.PermissionMode)
	case launch.PermissionMode == agent.ModeBypass && launch.Privileged:
		return fault.Field("permission_mode", "Claude Code refuses bypass as root; run Belay as an ordinary user, or choose accept_edits")
	case len(launch.JSONSchema) > maxArgument:
		return fault.Field("json_schema", "Claude Code takes at most %d KiB", maxArgument>>10)
	case len(strings.Join(launch.AllowedTools, ",")) > maxArgument:
		return fault.Field("allowed_tools", "Claude Code takes at most %d KiB", maxArgument>>10)
	case launch.SessionID != "" && !isSessionID(launch.SessionID):
		return fault.Field("session_id", "a Claude Code session id is a UUID")
	}
	return agent.CheckEffort(launch.Effort, []string{"low", "medium", "high", "xhigh", "max"})
}

// allowedTools returns the rules that hold in the launch's mode. The CLI would obey them all even in plan mode.
func allowedTools(launch agent.Launch) []string {
	if launch.PermissionMode != agent.ModePlan {
		return launch.AllowedTools
	}
	return slices.DeleteFunc(slices.Clone(launch.AllowedTools), allowsChanges)
}

func allowsChanges(rule string) bool {
	tool, _, _ := strings.Cut(rule, "(")
	return changesThings(strings.TrimSpace(tool))
}

// modeName returns the CLI's name for a mode.
func modeName(mode agent.Mode) string {
	return map[agent.Mode]string{
		agent.ModeDefault: "default", agent.ModeAcceptEdits: "acceptEdits", agent.ModePlan: "plan", agent.ModeBypass: "bypassPermissions",
	}[mode]
}

// overrides hold for Belay's processes only. Without them any of these would
// delete the user's conversations of more than 30 days ago, and in plan mode
// a classifier would approve commands in place of a person.
func overrides() object { return object{"cleanupPeriodDays": 3650, "useAutoModeDuringPlan": false} }

// flagSettings adds rules that keep accept_edits from other agents' configuration:
// the CLI guards only its own. It would apply them in bypass too.
func flagSettings(launch agent.Launch) string {
	settings := overrides()
	if !launch.OneShot {
		settings["hooks"] = pauseBeforeCalls()
	}
	if launch.PermissionMode != agent.ModeBypass {
		var rules []string
		for _, dir := range permit.AgentDirs() {
			if dir != "claude" {
				rules = append(rules, "Edit(**/."+dir+"/**)")
			}
		}
		settings["permissions"] = object{"ask": rules}
	}
	return string(event.JSON(settings))
}

// hasOwnSettings reports whether the profile passes --settings. The CLI reads
// only the last of those, so the overrides are then merged in by a request.
func hasOwnSettings(launch agent.Launch) bool {
	return slices.ContainsFunc(launch.ProfileArgs, func(arg string) bool {
		return arg == "--settings" || strings.HasPrefix(arg, "--settings=")
	})
}

func invoke(launch agent.Launch, past memo) agent.Invocation {
	disallowed := "EnterWorktree,ExitWorktree" // its work would leave the block's directory, and its diff
	allowed := allowedTools(launch)
	if dir := launch.AttachmentsDir; dir != "" {
		disallowed += "," + attachmentsRule("Edit", dir)
		allowed = append([]string{attachmentsRule("Read", dir)}, allowed...) // first, where no unclosed pattern takes it in
	}
	inv := agent.Invocation{
		// A run, too, takes its prompt as a frame: only a frame can be marked as literal.
		Args: []string{
			"-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json", "--include-partial-messages",
			"--include-hook-events", // only they say why a hook stopped a turn
			"--disallowedTools", disallowed,
			"--permission-mode", modeName(launch.PermissionMode),
		},
		Env: map[string]string{"CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1"},
	}
	add := func(args ...string) { inv.Args = append(inv.Args, args...) }
	addFile := func(flag, name string, data []byte) {
		if inv.Files == nil {
			inv.Files = map[string][]byte{}
		}
		inv.Files[name] = data
		add(flag, proc.FilesDir+"/"+name)
	}

	if !hasOwnSettings(launch) {
		add("--settings", flagSettings(launch))
	}
	if launch.OneShot {
		add("--no-session-persistence")               // nobody resumes a run, and each would leave 145 KB behind
		inv.Env["CLAUDE_CODE_TMPDIR"] = proc.FilesDir // it never removes what it keeps there, its commands' output included
	} else {
		add("--permission-prompt-tool", "stdio", "--replay-user-messages")
		inv.Env["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1" // or the newest models get no checklist
	}
	if launch.SessionID != "" {
		add("--resume", launch.SessionID)
	}
	if launch.Model != "" || past.ChoseModel { // a resume restores the last one
		add("--model", cmp.Or(launch.Model, "default"))
	}
	if launch.Effort != "" {
		add("--effort", launch.Effort)
	}
	if launch.SystemPrompt != "" {
		addFile("--append-system-prompt-file", "system-prompt.md", []byte(launch.SystemPrompt))
	}
	if _, leads := launch.MCPServers[agent.ToolServer]; leads {
		allowed = append([]string{ownTools}, allowed...)
	}
	if len(allowed) > 0 {
		add("--allowedTools", strings.Join(allowed, ","))
	}
	if launch.OnlyTools != nil {
		add("--tools", strings.Join(launch.OnlyTools, ","))
	}
	if len(launch.MCPServers) > 0 {
		addFile("--mcp-config", "mcp.json", mcpConfig(launch.MCPServers))
	}
	if len(launch.JSONSchema) > 0 {
		add("--json-schema", string(launch.JSONSchema))
	}
	if launch.MaxCostUSD > 0 {
		add("--max-budget-usd", strconv.FormatFloat(launch.MaxCostUSD, 'f', -1, 64))
	}
	if launch.Isolated {
		add("--setting-sources", "user", "--strict-mcp-config")
	}
	return inv
}

func mcpConfig(servers map[string]agent.MCPServer) []byte {
	type server struct {
		agent.MCPServer
		AlwaysLoad bool `json:"alwaysLoad"` // or the model would have to search for its tools
	}
	config := map[string]server{}
	for name, s := range servers {
		if s.Type == "" && s.URL != "" {
			s.Type = "http"
		}
		config[name] = server{s, true}
	}
	return event.JSON(object{"mcpServers": config})
}
