package codex

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

const (
	shellTool = "shell"
	patchTool = "apply_patch"
)

// subagentTools names the call behind each kind of a subagent's activity. Its completion is no call.
var subagentTools = map[string]string{"started": "spawn_agent", "interacted": "send_message", "interrupted": "interrupt_agent"}

// tools has the names of live calls, and those that only a rollout has.
var tools = wire.Tools{
	shellTool:             {Kind: event.ToolCommand, Fields: "command"},
	patchTool:             {Kind: event.ToolEdit, Fields: "path"},
	"view_image":          {Kind: event.ToolRead, Fields: "path"},
	"web_search":          {Kind: event.ToolSearch, Fields: "query"},
	"tool_search":         {Kind: event.ToolSearch, Fields: "query"},
	"spawnAgent":          {Kind: event.ToolSubagent, Fields: "prompt"},
	"spawn_agent":         {Kind: event.ToolSubagent, Fields: "agent task_name message"},
	"update_plan":         {Kind: event.ToolPlan},
	"request_permissions": {Kind: event.ToolOther, Fields: "reason"},
}

func described(call event.Event) event.Event {
	call.ToolKind, call.Subject = tools.Describe(call.Name, call.Input)
	return call
}

// toolCall returns the call that an item stands for, if it is one.
func toolCall(item gjson.Result) (event.Event, bool) {
	ev := event.Event{Type: event.TypeToolCall, CallID: item.Get("id").Str}
	switch item.Get("type").Str {
	case "commandExecution":
		script, _ := scriptOf(item.Get("command").Str)
		ev.Name, ev.Input = shellTool, event.JSON(object{"command": script})
	case "fileChange":
		ev.Name, ev.Edits = patchTool, editsOf(item.Get("changes"))
		ev.Input = patchInput(pathsOf(item.Get("changes")))
	case "mcpToolCall":
		ev.Name, ev.Input = mcpName(item.Get("server").Str, item.Get("tool").Str), wire.Input(item.Get("arguments"))
	case "dynamicToolCall":
		ev.Name, ev.Input = item.Get("tool").Str, wire.Input(item.Get("arguments"))
	case "collabAgentToolCall":
		ev.Name, ev.Input = item.Get("tool").Str, wire.Input(item.Get("{prompt,receiverThreadIds}"))
	case "subAgentActivity":
		ev.Name, ev.Input = subagentTools[item.Get("kind").Str], wire.Input(item.Get(`{"agent":agentPath,model}`))
		return described(ev), ev.Name != ""
	case "imageGeneration":
		ev.Name, ev.Input = "image_generation", wire.Input(item.Get(`{"prompt":revisedPrompt}`))
	case "webSearch":
		ev.Name, ev.Input = "web_search", wire.Input(item.Get("{query}"))
	case "imageView":
		ev.Name, ev.Input = "view_image", wire.Input(item.Get("{path}"))
	case "sleep":
		ev.Name, ev.Input = "sleep", wire.Input(item.Get("{durationMs}"))
	default:
		return event.Event{}, false
	}
	return described(ev), true
}

func toolResult(item gjson.Result) event.Event {
	status := item.Get("status").Str
	ev := event.Event{Type: event.TypeToolResult, CallID: item.Get("id").Str, IsError: status == "failed" || status == "declined"}
	output, images := wire.TextAndImages(item.Get("result.content"))
	output = cmp.Or(
		item.Get("aggregatedOutput").Str, item.Get("error.message").Str, output, item.Get("savedPath").Str,
		objectIn(item, "result.structuredContent"), objectIn(item, "agentsStates"), objectIn(item, "action"),
	)
	if code := item.Get("exitCode").Int(); code != 0 {
		ev.IsError, output = true, fmt.Sprintf("Exit code %d\n%s", code, output)
	}
	if status == "declined" {
		output = cmp.Or(output, "Denied.")
	}
	ev.Output, ev.Attachments = event.JSON(output), images
	return ev
}

func objectIn(item gjson.Result, key string) string {
	if value := item.Get(key); value.IsObject() {
		return value.Raw
	}
	return ""
}

func mcpName(server, tool string) string { return "mcp__" + server + "__" + tool }

// scriptOf takes the model's script out of `/bin/bash -lc SCRIPT`. The model may
// name any program as the shell, so all but the system's own are left to be seen.
func scriptOf(commandLine string) (script string, plain bool) {
	argv, err := shellquote.Split(commandLine)
	if err != nil || len(argv) != 3 || argv[1] != "-lc" && argv[1] != "-c" {
		return commandLine, false
	}
	directory, shell := path.Split(argv[0])
	if !slices.Contains([]string{"sh", "bash", "zsh"}, shell) ||
		!slices.Contains([]string{"/bin/", "/usr/bin/", "/usr/local/bin/", "/opt/homebrew/bin/", "/run/current-system/sw/bin/"}, directory) {
		return commandLine, false
	}
	return argv[2], true
}

func editsOf(changes gjson.Result) []event.Edit {
	var edits []event.Edit
	for _, change := range changes.Array() {
		edit := event.Edit{Path: change.Get("path").Str}
		switch diff := change.Get("diff").Str; change.Get("kind.type").Str {
		case "add": // its diff is the whole file
			edit.New = diff
		case "delete":
			edit.Old = diff
		default:
			edit.Diff = diff
		}
		edits = append(edits, edit)
	}
	return edits
}

// pathsOf returns every file that a patch touches, with those that it moves one to.
func pathsOf(changes gjson.Result) []string {
	var paths []string
	for _, change := range changes.Array() {
		paths = append(paths, change.Get("path").Str)
		if target := change.Get("kind.move_path").Str; target != "" {
			paths = append(paths, target)
		}
	}
	return paths
}

func patchInput(paths []string) json.RawMessage {
	return event.JSON(object{"path": strings.Join(paths, ", ")})
}
