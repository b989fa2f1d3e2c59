package pi

import (
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

var ownTools = wire.Tools{
	"bash":        {Kind: event.ToolCommand, Fields: "command"},
	"read":        {Kind: event.ToolRead, Fields: "path"},
	"ls":          {Kind: event.ToolRead, Fields: "path"},
	"edit":        {Kind: event.ToolEdit, Fields: "path"},
	"write":       {Kind: event.ToolEdit, Fields: "path"},
	"grep":        {Kind: event.ToolSearch, Fields: "pattern"},
	"find":        {Kind: event.ToolSearch, Fields: "pattern"},
	"tool_search": {Kind: event.ToolSearch, Fields: "query"},
}

// said returns the event for a block of text or thinking that is not empty.
func said(block gjson.Result) (event.Event, bool) {
	kind := event.Type(block.Get("type").Str) // Pi's names are the same, and each block has its text under its name
	if kind != event.TypeText && kind != event.TypeThinking {
		return event.Event{}, false
	}
	text := event.TextFromJSON(block.Get(string(kind)).Raw)
	return event.Event{Type: kind, Text: text}, text.Literal() != `""`
}

func toolCall(id, tool string, arguments gjson.Result) event.Event {
	call := event.Event{Type: event.TypeToolCall, CallID: id, Name: tool, Input: wire.Input(arguments), Edits: editsOf(tool, arguments)}
	call.ToolKind, call.Subject = ownTools.Describe(tool, call.Input)
	return call
}

func toolResult(id string, content gjson.Result, failed bool) event.Event {
	text, images := wire.TextAndImages(content)
	return event.Event{Type: event.TypeToolResult, CallID: id, Output: event.JSON(text), Attachments: images, IsError: failed}
}

func editsOf(tool string, arguments gjson.Result) (edits []event.Edit) {
	file := arguments.Get("path").Str
	switch tool {
	case "write":
		edits = append(edits, event.Edit{Path: file, New: arguments.Get("content").Str})
	case "edit":
		for _, edit := range append(arguments.Get("edits").Array(), arguments) { // Pi also takes one by itself
			if old := edit.Get("oldText"); old.Exists() {
				edits = append(edits, event.Edit{Path: file, Old: old.Str, New: edit.Get("newText").Str})
			}
		}
	}
	return edits
}
