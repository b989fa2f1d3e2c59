package pi

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/failure"
	"github.com/belay/belay/internal/agent/sessionfile"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

var (
	// bookkeepingRows hold the state of Pi or its extensions, or a summary for the model of what other rows have.
	bookkeepingRows = []string{
		"branch_summary", "context_edit", "custom", "label", "model_change", "session", "session_info", "thinking_level_change", "usage",
	}
	// Pi saves a prompt with the skill or the files that it names written out.
	expandedSkill = regexp.MustCompile(`(?s)^<skill name="([^"]+)" location="[^"]+">\n.*?\n</skill>(?:\n\n|$)`)
	expandedFile  = regexp.MustCompile(`(?s)^<file name="([^"]+)">.*?</file>\n`)
)

// importer reads a session's entries in the order written, so that abandoned branches are there too.
type importer struct{}

func (importer) Line(line string) []event.Event {
	row := gjson.Parse(strings.ToValidUTF8(line, "\uFFFD"))
	return sessionfile.Dated(row, rowEvents(row))
}

func rowEvents(row gjson.Result) []event.Event {
	switch kind := row.Get("type").Str; {
	case kind == "message":
		return messageEvents(row)
	case kind == "compaction":
		return []event.Event{event.Divider(event.DividerCompacted)}
	case kind == "custom_message":
		return extensionMessage(row)
	case slices.Contains(bookkeepingRows, kind):
		return nil
	default:
		return sessionfile.Unknown(kind, row.Raw)
	}
}

func messageEvents(row gjson.Result) []event.Event {
	message := row.Get("message")
	switch role := message.Get("role").Str; role {
	case "user":
		text, images := wire.TextAndImages(message.Get("content"))
		return sessionfile.Prompt(asTyped(text), images)
	case "assistant":
		return savedReply(message)
	case "toolResult":
		return []event.Event{toolResult(message.Get("toolCallId").Str, message.Get("content"), message.Get("isError").Bool())}
	case "bashExecution": // a command that the user ran with !
		id := cmp.Or(row.Get("id").Str, row.Get("timestamp").Str)
		return []event.Event{
			sessionfile.TypedCall(id, "bash", message.Get("command").Str),
			sessionfile.TypedResult(id, message.Get("output").Str, message.Get("exitCode").Int() != 0 || message.Get("cancelled").Bool()),
		}
	case "custom", "hookMessage":
		return extensionMessage(message)
	case "system", "branchSummary", "compactionSummary": // for the model alone
		return nil
	default:
		return sessionfile.Unknown("message/"+role, row.Raw)
	}
}

func asTyped(text string) string {
	if skill := expandedSkill.FindStringSubmatch(text); skill != nil {
		return strings.TrimSpace("/skill:" + skill[1] + " " + text[len(skill[0]):])
	}
	var files []string
	for file := expandedFile.FindStringSubmatch(text); file != nil; file = expandedFile.FindStringSubmatch(text) {
		files = append(files, "@"+file[1])
		text = text[len(file[0]):]
	}
	return strings.Join(append(files, text), "\n")
}

func extensionMessage(message gjson.Result) []event.Event {
	if !message.Get("display").Bool() {
		return nil
	}
	text, _ := wire.TextAndImages(message.Get("content"))
	return sessionfile.Notice(text)
}

func savedReply(message gjson.Result) (events []event.Event) {
	stop := message.Get("stopReason").Str
	cut := stop == "aborted" || stop == "error"
	for _, block := range message.Get("content").Array() {
		switch kind := block.Get("type").Str; kind {
		case "text", "thinking":
			if ev, ok := said(block); ok {
				ev.Partial = cut
				events = append(events, ev)
			}
		case "toolCall":
			if !cut { // or it was never made
				events = append(events, toolCall(block.Get("id").Str, block.Get("name").Str, block.Get("arguments")))
			}
		default:
			events = append(events, sessionfile.Unknown("assistant/"+kind, block.Raw)...)
		}
	}
	switch why := message.Get("errorMessage").Str; stop {
	case "aborted":
		return append(events, sessionfile.Cancelled()...)
	case "error":
		return append(events, sessionfile.Failed(failure.Code(0, why), why)...)
	}
	return events
}
