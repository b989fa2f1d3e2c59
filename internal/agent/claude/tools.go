package claude

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

func isEditor(tool string) bool {
	return tool == "Write" || tool == "Edit" || tool == "MultiEdit" || tool == "NotebookEdit"
}

// changesThings reports whether a tool is one of those that plan mode refuses.
func changesThings(tool string) bool { return kindOf(tool) == event.ToolCommand || isEditor(tool) }

func kindOf(tool string) event.ToolKind {
	switch tool {
	case "Bash", "PowerShell", "Monitor", "bash_code_execution":
		return event.ToolCommand
	case "Read", "NotebookRead", "LS":
		return event.ToolRead
	case "Glob", "Grep", "WebSearch", "web_search", "ToolSearch":
		return event.ToolSearch
	case "WebFetch", "web_fetch":
		return event.ToolFetch
	case "Agent", "Task", ownTools + "__subagents":
		return event.ToolSubagent
	case "TodoWrite", "TaskCreate", "TaskUpdate", "TaskList", "TaskGet", "EnterPlanMode", "ExitPlanMode":
		return event.ToolPlan
	case "CronCreate", "CronDelete", "CronList", "ScheduleWakeup":
		return event.ToolTimer
	}
	if isEditor(tool) {
		return event.ToolEdit
	}
	return event.ToolOther
}

// classify returns the kind and the subject of a call.
func classify(tool string, input gjson.Result) (event.ToolKind, string) {
	kind := kindOf(tool)
	var fields []string
	switch kind {
	case event.ToolCommand:
		fields = []string{"command"}
	case event.ToolRead, event.ToolEdit:
		fields = []string{"file_path", "notebook_path", "path"}
	case event.ToolSearch:
		fields = []string{"pattern", "query"}
	case event.ToolFetch:
		fields = []string{"url"}
	case event.ToolSubagent:
		fields = []string{"description", "prompt", "tasks.0.name", "tasks.0.prompt"}
	case event.ToolPlan:
		return kind, wire.PlanSubject(input)
	case event.ToolTimer:
		return kind, agent.Subject(timerSubject(tool, input))
	case event.ToolOther:
		fields = []string{"skill", "description", "reason", "query", "url", "uri", "path", "file_path", "prompt", "task_id", "name", "id", "questions.0.question"}
	}
	for _, field := range fields {
		if subject := input.Get(field).Str; subject != "" {
			return kind, agent.Subject(subject)
		}
	}
	return kind, ""
}

func fileOf(input gjson.Result) string {
	return cmp.Or(input.Get("file_path").Str, input.Get("notebook_path").Str, input.Get("path").Str)
}

// editsOf returns the changes to files that a call makes.
func editsOf(tool string, input gjson.Result) []event.Edit {
	if !isEditor(tool) {
		return nil
	}
	changes := []gjson.Result{input}
	if tool == "MultiEdit" {
		changes = input.Get("edits").Array()
	}
	file := fileOf(input)
	var edits []event.Edit
	for _, change := range changes {
		edits = append(edits, event.Edit{
			Path: file,
			Old:  change.Get("old_string").Str,
			New:  cmp.Or(change.Get("new_string").Str, change.Get("content").Str, change.Get("new_source").Str),
		})
	}
	return edits
}

// changesMoreThanItShows reports whether a call's input leaves out some of what it would replace.
func changesMoreThanItShows(tool string, input gjson.Result) bool {
	return tool == "Write" || tool == "Edit" && input.Get("replace_all").Bool()
}

// diffOf returns the hunks of what such a call would do to a file's contents.
func diffOf(tool string, input gjson.Result, before string) string {
	after := input.Get("content").Str
	if tool == "Edit" {
		before = strings.ReplaceAll(before, "\r\n", "\n") // as the model sees it
		old := input.Get("old_string").Str
		if old == "" || strings.Count(before, old)*len(input.Get("new_string").Str) > maxPreview {
			return ""
		}
		after = strings.ReplaceAll(before, old, input.Get("new_string").Str)
	}
	return strings.TrimPrefix(udiff.Unified("a", "b", before, after), "--- a\n+++ b\n")
}

// ruleFor names what allowing a call for good covers: one command, one site, one
// file, edits to the project's ordinary files, or else the whole tool.
func ruleFor(asked gjson.Result, cwd string) string {
	tool, input := asked.Get("tool_name").Str, asked.Get("input")
	file := fileOf(input)
	if isEditor(tool) {
		// Only the CLI sees where a link leads. For an ordinary file, it gives no reason for asking.
		if asked.Get("decision_reason_type").Str != "" || asked.Get("decision_reason").Str != "" || asked.Get("blocked_path").Str != "" {
			return "edit " + file
		}
		// Hidden files include the CLI's settings and git's hooks, which run commands.
		if below, inside := strings.CutPrefix(path.Clean(file), path.Clean(cwd)+"/"); inside && !strings.Contains("/"+below, "/.") {
			return "edit"
		}
		return "edit " + file
	}
	site := input.Get("url").Str
	if parsed, err := url.Parse(site); err == nil && parsed.Host != "" {
		site = parsed.Host
	}
	return tool + " " + cmp.Or(input.Get("command").Str, site, file, input.Get("skill").Str)
}
