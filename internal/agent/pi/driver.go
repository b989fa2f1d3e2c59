// Package pi drives Pi: in RPC mode for a session and in JSON mode for a run.
// An embedded extension gives it the permission modes.
package pi

import (
	"cmp"
	_ "embed"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/failure"
	"github.com/belay/belay/internal/agent/permit"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// The names that the driver and its extension share.
const (
	askTitle    = "belay:permission" // of a dialog that is a request for approval
	deniedEntry = "belay:denied"     // a call that a run could not ask about
	noticeEntry = "belay:notice"     // a run has no other way to show one
	closedKey   = "belay:closed"     // of a status that says that no dialog is open
	outputTool  = "StructuredOutput"
)

// choseModel, in the memo, says that the conversation has a model that Belay named. Pi keeps that on a resume.
const choseModel = "chose_model"

// choseEffort says the same of its effort.
const choseEffort = "chose_effort"

const planInstructions = "You are in plan mode. Read and explore, change nothing, and answer with what you would do."

//go:embed extension.mjs
var extensionSource string

var (
	sessionID  = regexp.MustCompile(`^[A-Za-z0-9](?:[\w.-]{0,126}[A-Za-z0-9])?$`)
	serverName = regexp.MustCompile(`^[\w-]+$`)
)

// Driver is the agent.Driver of Pi.
type Driver struct{}

// object is a JSON object to encode.
type object = map[string]any

// EnclosingMarkers returns the variables by which Pi tells its commands that they run inside it.
func EnclosingMarkers() []string {
	return []string{"PI_CODING_AGENT", "PI_SESSION_ID", "PI_SESSION_FILE", "PI_PROVIDER", "PI_MODEL", "PI_REASONING_LEVEL"}
}

// Capabilities implements agent.Driver.
func (Driver) Capabilities() agent.Capabilities {
	return agent.Capabilities{
		PermissionModes: []agent.Mode{agent.ModeDefault, agent.ModeAcceptEdits, agent.ModePlan, agent.ModeBypass},
		Steer:           true, Images: true, SlashCommands: true, Model: true, SystemPrompt: true,
		Resume: true, Restore: true, Import: true, MCP: true, AllowedTools: true, StructuredOutput: true,
		Isolated: true, Effort: true, Usage: true, Cost: true, MCPStatus: true,
	}
}

// CheckSessionID implements agent.Driver.
func (Driver) CheckSessionID(id string) error {
	if !sessionID.MatchString(id) {
		return errors.New("a Pi session id is letters and digits, with dots, dashes or underscores between them")
	}
	return nil
}

// Store implements agent.Driver.
func (Driver) Store() agent.Store { return store{} }

// Prepare implements agent.Driver.
func (d Driver) Prepare(launch agent.Launch) (agent.Invocation, agent.Protocol, error) {
	launch.PermissionMode = cmp.Or(launch.PermissionMode, agent.ModeDefault)
	if err := d.check(launch); err != nil {
		return agent.Invocation{}, nil, err
	}
	policy, err := permit.New(launch.PermissionMode, launch.AllowedTools)
	if err != nil {
		return agent.Invocation{}, nil, err
	}
	policy.Attachments = launch.AttachmentsDir
	files := map[string][]byte{"belay.mjs": []byte(extensionSource), "belay.json": extensionConfig(launch, policy)}
	return agent.Invocation{Args: arguments(launch), Files: files}, &protocol{launch: launch, Dialogs: map[string]dialog{}}, nil
}

func (d Driver) check(launch agent.Launch) error {
	if !slices.Contains(d.Capabilities().PermissionModes, launch.PermissionMode) {
		return fault.Field("permission_mode", "there is no mode %q", launch.PermissionMode)
	}
	if err := d.CheckSessionID(launch.SessionID); err != nil && launch.SessionID != "" {
		return fault.Field("session_id", "%v", err)
	}
	if err := agent.CheckEffort(launch.Effort, efforts()); err != nil {
		return err
	}
	if len(launch.JSONSchema) > 0 && gjson.GetBytes(launch.JSONSchema, "type").Str != "object" {
		return fault.Field("json_schema", `Pi takes only a schema whose type is "object"`)
	}
	for _, name := range slices.Sorted(maps.Keys(launch.MCPServers)) {
		switch {
		case !serverName.MatchString(name):
			return fault.Field("mcp_servers", "%q: Pi takes only letters, digits, dashes and underscores in a name", name)
		case launch.MCPServers[name].Type == "sse":
			return fault.Field("mcp_servers", "%s: Pi has no sse transport; use http", name)
		}
	}
	return nil
}

func arguments(launch agent.Launch) []string {
	args := []string{"--mode", "rpc"}
	if launch.OneShot {
		args = []string{"--mode", "json", "--no-session"}
	}
	args = append(args, "--extension", proc.FilesDir+"/belay.mjs")
	if launch.SessionID != "" {
		// Not --session, which takes a prefix for a match and may ask a question on stdin.
		args = append(args, "--session-id", launch.SessionID)
	}
	if launch.Model != "" {
		args = append(args, "--model", launch.Model)
	}
	if launch.Effort != "" {
		args = append(args, "--thinking", launch.Effort)
	}
	if launch.Isolated {
		args = append(args, "--no-approve")
	}
	if launch.OnlyTools == nil {
		return args
	}
	if tools := builtIns(launch.OnlyTools); len(tools) > 0 {
		return append(args, "--tools", strings.Join(append(tools, outputTool, "mcp__*"), ","))
	}
	return append(args, "--no-builtin-tools")
}

// builtIns returns Pi's tools among names that may be another agent's.
func builtIns(names []string) (tools []string) {
	for _, name := range names {
		name = strings.ToLower(name)
		name = cmp.Or(map[string]string{"glob": "find", "shell": "bash"}[name], name)
		if slices.Contains([]string{"read", "bash", "edit", "write", "grep", "find", "ls"}, name) {
			tools = append(tools, name)
		}
	}
	return tools
}

func extensionConfig(launch agent.Launch, policy permit.Policy) []byte {
	instructions := launch.SystemPrompt
	if launch.PermissionMode == agent.ModePlan {
		instructions = strings.TrimSpace(instructions + "\n\n" + planInstructions)
	}
	servers := object{}
	for name, server := range launch.MCPServers {
		entry := object{"exposure": "direct"} // or the model would have to search for its tools
		if server.URL != "" {
			entry["url"], entry["headers"] = server.URL, literals(server.Headers)
		} else {
			entry["command"], entry["args"], entry["env"] = server.Command, append([]string{}, server.Args...), literals(server.Env)
		}
		servers[name] = entry
	}
	config := object{
		"mode": launch.PermissionMode, "policy": policy, "instructions": instructions, "mcpServers": servers,
		"askTitle": askTitle, "deniedEntry": deniedEntry, "noticeEntry": noticeEntry,
		"closedKey": closedKey, "tooLong": failure.TooLongPattern(),
		"outputTool": outputTool, "ownTools": "mcp__" + agent.ToolServer + "__",
	}
	if launch.Model == "" && gjson.GetBytes(launch.Memo, choseModel).Bool() {
		config["resetModel"] = true
	}
	if launch.Effort == "" && gjson.GetBytes(launch.Memo, choseEffort).Bool() {
		config["resetEffort"] = true
	}
	if len(launch.JSONSchema) > 0 {
		config["schema"] = launch.JSONSchema
	}
	return event.JSON(config)
}

// literals escapes values, in which Pi would expand $NAME and run !COMMAND.
func literals(values map[string]string) map[string]string {
	escape := strings.NewReplacer("$", "$$", "!", "$!")
	escaped := map[string]string{}
	for name, value := range values {
		escaped[name] = escape.Replace(value)
	}
	return escaped
}
