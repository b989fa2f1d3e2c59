package sessionfile

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// Dated gives events the time in a row's timestamp, or none if it has none.
func Dated(row gjson.Result, events []event.Event) []event.Event {
	if len(events) == 0 {
		return nil
	}
	at, _ := time.Parse(time.RFC3339, row.Get("timestamp").Str)
	for i := range events {
		events[i].Time = at
	}
	return events
}

// Prompt returns the event for what a person said, unless that is nothing.
func Prompt(text string, attachments []event.Attachment) []event.Event {
	if strings.TrimSpace(text) == "" && len(attachments) == 0 {
		return nil
	}
	return []event.Event{{Type: event.TypeUser, Text: event.TextOf(text), Attachments: attachments}}
}

// Notice returns the event for what a CLI told a person, unless that is nothing.
func Notice(text string) []event.Event {
	text = strings.TrimSpace(event.WithoutColours(text))
	if text == "" {
		return nil
	}
	return []event.Event{event.Notice(text)}
}

// Rewound returns the event for the place where a CLI took back its latest turns.
func Rewound() []event.Event {
	return Notice("The conversation was taken back here: the agent no longer knows some of what is above.")
}

// Failed returns the end of a turn that failed.
func Failed(code, message string) []event.Event {
	return []event.Event{event.BareResult(event.Failed(code, "%s", cmp.Or(message, "The agent gave no reason.")))}
}

// Cancelled returns the end of a turn that a person cut short.
func Cancelled() []event.Event { return []event.Event{event.BareResult(agent.Cancelled())} }

// Unknown returns the event that keeps a row, or a part of one, whose kind is not known.
func Unknown(kind, json string) []event.Event {
	return []event.Event{{Type: event.TypeRaw, Name: cmp.Or(event.Headline(kind, 60), "unnamed"), Text: event.TextOf(strings.TrimSpace(json))}}
}

// TypedCall returns the event for a shell command that a person ran from a CLI's prompt.
func TypedCall(id, tool, command string) event.Event {
	input := event.JSON(map[string]string{"command": command})
	return event.Event{Type: event.TypeToolCall, CallID: agent.TypedCallPrefix + id, Name: tool, ToolKind: event.ToolCommand, Subject: command, Input: input}
}

// TypedResult returns the event for the output of a TypedCall.
func TypedResult(id, output string, failed bool) event.Event {
	return event.Event{Type: event.TypeToolResult, CallID: agent.TypedCallPrefix + id, Output: event.JSON(output), IsError: failed}
}

// Tagged returns what stands between the first <tag> in a text and the last </tag>. CLIs escape nothing in between.
func Tagged(text, tag string) string {
	_, inside, _ := strings.Cut(text, "<"+tag+">")
	if end := strings.LastIndex(inside, "</"+tag+">"); end >= 0 {
		return inside[:end]
	}
	return inside
}
