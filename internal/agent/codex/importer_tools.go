package codex

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/sessionfile"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

const maxPreamble = 400

// How Codex words a tool's result for the model.
var (
	preamble = regexp.MustCompile(`^(?:(?:(?:Chunk ID:|Wall time:|Duration:|Process |Exit code:|Original token count:).*\n)+Output:\n)+`)
	badExit  = regexp.MustCompile(`(?:with code|Exit code:) -?[1-9]`)
	notRun   = regexp.MustCompile(`^(?:exec_command failed|patch rejected)`)
	// patchedFile begins a file's part of a patch.
	patchedFile = regexp.MustCompile(`(?m)^\*\*\* (Add|Update|Delete) File: (.*)\n?`)
)

// importedCall gives a call the name and input that it has when it is live.
func importedCall(item gjson.Result) event.Event {
	arguments := item.Get("arguments")
	if arguments.Type == gjson.String {
		arguments = gjson.Parse(arguments.Str)
	}
	kind := item.Get("type").Str
	ev := event.Event{Type: event.TypeToolCall, CallID: item.Get("call_id").Str, Name: cmp.Or(item.Get("name").Str, strings.TrimSuffix(kind, "_call"))}
	switch namespace := item.Get("namespace").Str; {
	case strings.HasPrefix(namespace, "mcp__"):
		ev.Name, ev.Input = strings.TrimSuffix(namespace, "__")+"__"+ev.Name, wire.Input(arguments)
	case ev.Name == "exec_command":
		asShell(&ev, arguments.Get("cmd"))
	case ev.Name == "shell", ev.Name == "shell_command":
		asShell(&ev, arguments.Get("command"))
	case kind == "local_shell_call":
		asShell(&ev, item.Get("action.command"))
	case ev.Name == patchTool:
		asPatch(&ev, cmp.Or(item.Get("input").Str, arguments.Get("input").Str))
	case item.Get("input").Exists():
		ev.Input = event.JSON(object{"input": item.Get("input").Str})
	default:
		ev.Input = wire.Input(arguments)
	}
	return described(ev)
}

// asShell takes a command that is a script, or a list of arguments.
func asShell(ev *event.Event, command gjson.Result) {
	var argv []string
	for _, argument := range command.Array() {
		argv = append(argv, argument.Str)
	}
	script := command.Str
	switch {
	case !command.IsArray():
	case len(argv) == 2 && argv[0] == patchTool:
		asPatch(ev, argv[1])
		return
	case len(argv) == 3 && argv[1] == "-lc" && (argv[0] == "bash" || argv[0] == "zsh"):
		script = argv[2]
	default:
		script, _ = scriptOf(shellquote.Join(argv...))
	}
	ev.Name, ev.Input = shellTool, event.JSON(object{"command": script})
}

// asPatch takes a patch in Codex's own format.
func asPatch(ev *event.Event, patch string) {
	ev.Name, ev.Input = patchTool, event.JSON(object{"input": patch})
	headings := patchedFile.FindAllStringSubmatch(patch, -1)
	if len(headings) == 0 {
		return
	}
	bodies := patchedFile.Split(strings.TrimSuffix(strings.TrimSpace(patch), "*** End Patch"), -1)[1:]
	var paths []string
	for i, body := range bodies[:min(len(bodies), len(headings))] {
		edit := event.Edit{Path: headings[i][2], Diff: body}
		if headings[i][1] == "Add" {
			edit = event.Edit{Path: edit.Path, New: strings.ReplaceAll(strings.TrimPrefix(body, "+"), "\n+", "\n")}
		}
		ev.Edits = append(ev.Edits, edit)
		paths = append(paths, edit.Path)
	}
	ev.Input = event.JSON(object{"path": strings.Join(paths, ", "), "input": patch}) // the log keeps no large edits
}

func importedResult(item gjson.Result) event.Event {
	ev := event.Event{Type: event.TypeToolResult, CallID: item.Get("call_id").Str}
	var output string
	output, ev.Attachments = wire.TextAndImages(item.Get("output"))
	if tools := item.Get("tools.#.name"); tools.Exists() {
		output = join(tools)
	}
	output, ev.IsError = unwrapOutput(output)
	ev.Output = event.JSON(output)
	return ev
}

// unwrapOutput takes a tool's own output from among the figures that Codex adds, in lines or as JSON.
func unwrapOutput(wrapped string) (output string, failed bool) {
	if strings.HasPrefix(wrapped, `{"output":`) {
		if code := gjson.Get(wrapped, "metadata.exit_code"); code.Exists() {
			return gjson.Get(wrapped, "output").Str, code.Int() != 0
		}
	}
	figures := preamble.FindString(event.Clip(wrapped, maxPreamble))
	return wrapped[len(figures):], badExit.MatchString(figures) || notRun.MatchString(wrapped)
}

// shellEscape reads a command that a person ran with !.
func shellEscape(id, text string) []event.Event {
	command, result, _ := strings.Cut(text, "<result>\n")
	result = strings.TrimSuffix(sessionfile.Tagged("<result>"+result, "result"), "\n")
	output, failed := unwrapOutput(result)
	return []event.Event{
		sessionfile.TypedCall(id, shellTool, strings.TrimSpace(sessionfile.Tagged(command, "command"))),
		sessionfile.TypedResult(id, output, failed),
	}
}

// hostedCall reads a call that the provider made itself. One item has it and its outcome, and may have no id.
func hostedCall(item gjson.Result, otherID string) []event.Event {
	name, id := strings.TrimSuffix(item.Get("type").Str, "_call"), cmp.Or(item.Get("id").Str, otherID)
	call := event.Event{Type: event.TypeToolCall, CallID: id, Name: name}
	result := event.Event{Type: event.TypeToolResult, CallID: id, IsError: item.Get("status").Str == "failed"}
	action := item.Get("action")
	if name == "web_search" {
		call.Input = event.JSON(object{"query": cmp.Or(action.Get("query").Str, action.Get("queries.0").Str, action.Get("url").Str)})
	} else {
		call.Input = event.JSON(object{"prompt": item.Get("revised_prompt").Str})
	}
	result.Output = event.JSON(action.Raw)
	if image, err := base64.StdEncoding.DecodeString(item.Get("result").Str); err == nil && len(image) > 0 {
		result.Attachments = []event.Attachment{{Name: "image", MediaType: http.DetectContentType(image), Bytes: len(image), Data: image}}
	}
	return []event.Event{described(call), result}
}
