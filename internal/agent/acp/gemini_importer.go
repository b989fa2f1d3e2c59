package acp

import (
	"cmp"
	"hash/fnv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/sessionfile"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// geminiImporter holds hashes of what it has read, since Gemini writes a
// message out again each time that one of its tool calls moves on.
type geminiImporter map[uint64]struct{}

func (im geminiImporter) Line(line string) []event.Event {
	record := gjson.Parse(strings.ToValidUTF8(line, "\uFFFD"))
	messages := []gjson.Result{record}
	if whole := record.Get("$set.messages"); whole.IsArray() {
		messages = whole.Array()
	}
	var events []event.Event
	for _, message := range messages {
		events = append(events, sessionfile.Dated(message, im.events(message))...)
	}
	return events
}

func (im geminiImporter) isNew(kind event.Type, id string) bool {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(string(kind) + id))
	_, seen := im[hash.Sum64()]
	im[hash.Sum64()] = struct{}{}
	return !seen
}

func (im geminiImporter) events(message gjson.Result) (events []event.Event) {
	say := func(kind event.Type, text string) {
		if strings.TrimSpace(text) != "" && im.isNew(kind, message.Get("id").Str) {
			events = append(events, event.Event{Type: kind, Text: event.TextOf(text)})
		}
	}
	switch content := message.Get("content"); message.Get("type").Str {
	case "user":
		events = im.results(content)
		// displayContent is what was typed, before any @file was expanded.
		say(event.TypeUser, cmp.Or(geminiText(message.Get("displayContent")), geminiText(content)))
	case "gemini":
		var thoughts []string
		for _, thought := range message.Get("thoughts").Array() {
			thoughts = append(thoughts, strings.TrimSpace(thought.Get("subject").Str+"\n"+thought.Get("description").Str))
		}
		say(event.TypeThinking, strings.Join(thoughts, "\n\n"))
		say(event.TypeText, geminiText(content))
		for _, call := range message.Get("toolCalls").Array() {
			if im.isNew(event.TypeToolCall, call.Get("id").Str) {
				events = append(events, geminiCall(call))
			}
			events = append(events, im.results(call.Get("result"))...)
		}
	}
	return events
}

// geminiText joins the text among some parts, less what Gemini and Belay added.
func geminiText(parts gjson.Result) string {
	var joined strings.Builder
	for _, part := range parts.Array() {
		text := cmp.Or(part.Str, part.Get("text").Str)
		if !part.Get("thought").Bool() && !isGeminiContext(text) && !strings.HasPrefix(text, "<"+prefaceTag+">") {
			joined.WriteString(strings.TrimPrefix(text, wire.WordJoiner))
		}
	}
	return joined.String()
}

func geminiCall(call gjson.Result) event.Event {
	args := call.Get("args")
	ev := event.Event{Type: event.TypeToolCall, CallID: call.Get("id").Str, Name: call.Get("name").Str, Input: wire.Input(args)}
	switch path := args.Get("file_path").Str; ev.Name {
	case "write_file":
		ev.Edits = []event.Edit{{Path: path, New: args.Get("content").Str}}
	case "replace":
		ev.Edits = []event.Edit{{Path: path, Old: args.Get("old_string").Str, New: args.Get("new_string").Str}}
	}
	return ev
}

func (im geminiImporter) results(parts gjson.Result) (events []event.Event) {
	for _, part := range parts.Array() {
		id, response := part.Get("functionResponse.id").Str, part.Get("functionResponse.response")
		if !response.Exists() || !im.isNew(event.TypeToolResult, id) {
			continue
		}
		output := cmp.Or(response.Get("error").Str, response.Get("output").Str)
		output = strings.TrimSuffix(strings.TrimPrefix(output, "<untrusted_context>\n"), "\n</untrusted_context>")
		events = append(events, event.Event{Type: event.TypeToolResult, CallID: id, Output: event.JSON(output), IsError: response.Get("error").Exists()})
	}
	return events
}
