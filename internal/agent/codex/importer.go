package codex

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/sessionfile"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

const maxPreamble = 400

// How Codex words a tool's result for the model.
var (
	preamble = regexp.MustCompile(`^(?:(?:(?:Chunk ID:|Wall time:|Process |Exit code:|Original token count:).*\n)+Output:\n)+`)
	badExit  = regexp.MustCompile(`(?:with code|Exit code:) [1-9]`)
	notRun   = regexp.MustCompile(`^(?:exec_command failed|patch rejected)`)
)

// importer reads a rollout, which has most things twice: as the model saw them
// and as the user did. Only the first is the same in every version of Codex, and
// only the second tells a person's words from Codex's own notes to the model.
type importer struct{}

func (importer) Line(line string) []event.Event {
	row := gjson.Parse(strings.ToValidUTF8(line, "\uFFFD"))
	return sessionfile.Dated(row, rowEvents(row))
}

func rowEvents(row gjson.Result) []event.Event {
	var ev event.Event
	switch payload := row.Get("payload"); row.Get("type").Str {
	case "event_msg":
		ev = promptEvent(payload)
	case "response_item":
		ev = modelEvent(payload)
	case "compacted":
		ev = event.Divider(event.DividerCompacted)
	}
	if ev.Type == "" {
		return nil
	}
	return []event.Event{ev}
}

func promptEvent(payload gjson.Result) event.Event {
	var content gjson.Result
	switch kind := payload.Get("type").Str; {
	case kind == "item_completed" && payload.Get("item.type").Str == "UserMessage":
		content = payload.Get("item.content")
	case kind == "user_message": // of older versions
		content = payload.Get("message")
	default:
		return event.Event{}
	}
	text, images := wire.TextAndImages(content)
	return event.Event{Type: event.TypeUser, Text: event.TextOf(text), Attachments: images}
}

func modelEvent(item gjson.Result) event.Event {
	switch item.Get("type").Str {
	case "message":
		if item.Get("role").Str == "assistant" {
			text, _ := wire.TextAndImages(item.Get("content"))
			return said(event.TypeText, text)
		}
	case "reasoning":
		return said(event.TypeThinking, cmp.Or(join(item.Get("summary.#.text")), join(item.Get("content.#.text"))))
	case "function_call", "custom_tool_call":
		return importedCall(item)
	case "function_call_output", "custom_tool_call_output":
		output, images := wire.TextAndImages(item.Get("output"))
		figures := preamble.FindString(event.Clip(output, maxPreamble))
		return event.Event{
			Type: event.TypeToolResult, CallID: item.Get("call_id").Str, Output: event.JSON(output[len(figures):]), Attachments: images,
			IsError: badExit.MatchString(figures) || notRun.MatchString(output),
		}
	}
	return event.Event{}
}

func said(kind event.Type, text string) event.Event {
	if text == "" {
		return event.Event{}
	}
	return event.Event{Type: kind, Text: event.TextOf(text)}
}

// importedCall gives a call the name and input that it has when it is live.
func importedCall(item gjson.Result) event.Event {
	arguments := gjson.Parse(item.Get("arguments").Str)
	ev := event.Event{Type: event.TypeToolCall, CallID: item.Get("call_id").Str, Name: item.Get("name").Str, Input: wire.Input(arguments)}
	switch namespace := item.Get("namespace").Str; {
	case strings.HasPrefix(namespace, "mcp__"):
		ev.Name = strings.TrimSuffix(namespace, "__") + "__" + ev.Name
	case ev.Name == "exec_command":
		ev.Name, ev.Input = shellTool, event.JSON(object{"command": arguments.Get("cmd").Str})
	case item.Get("input").Exists():
		ev.Input = event.JSON(object{"input": item.Get("input").Str})
	}
	return ev
}
