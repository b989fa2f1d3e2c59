package acp

import (
	"cmp"
	"hash/fnv"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/failure"
	"github.com/belay/belay/internal/agent/sessionfile"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

const (
	// geminiThanks is the answer that Gemini makes up for the summary of a compressed conversation.
	geminiThanks = "Got it. Thanks for the additional context!"
	// geminiFiles begins the contents of the files that a prompt names.
	geminiFiles = "--- Content from referenced files ---"
)

var (
	// geminiNotes begin the texts that Gemini, or Belay, puts in the mouth of the user or the model.
	geminiNotes = []string{
		"<" + prefaceTag + ">", "<system_note>", "This is the Gemini CLI. We are setting up the context",
		"Here is the user's editor context", "Here is a summary of changes in the user's editor context",
		"System: Please continue.", "System: Potential loop detected.", "[Function Response: ",
		"[The previous response was interrupted before it completed.]",
	}
	geminiShellEscape = regexp.MustCompile("(?s)^I ran the following shell command:\n```sh\n(.*?)\n```\n\nThis produced the following result:\n```\n(.*)\n```$")
)

// geminiImporter reads a log of changes to a list of messages. Gemini writes a
// message again each time that one of its tool calls moves on. When it rewrites
// its history, as to compress it, it writes what it keeps again under new ids.
type geminiImporter struct {
	// seen has hashes of the ids and the words that have been given.
	seen map[uint64]struct{}
	// rewriting says that messages are known by their words for now, and not only by their ids.
	rewriting bool
	// summarized says that the message before was a summary.
	summarized bool
	// reopened says that the row before marks a resume, or else a compression.
	reopened bool
	// held is the user's message after such a row. Only the next tells whether it is a summary,
	// and there always is one: Gemini follows every prompt with the time of the change.
	held gjson.Result
}

func (im *geminiImporter) Line(line string) []event.Event {
	row := gjson.Parse(strings.ToValidUTF8(line, "\uFFFD"))
	held, reopened := im.held, im.reopened
	im.held, im.reopened = gjson.Result{}, row.Get("$set.sessionId").Exists()
	switch {
	case held.Exists():
		return append(im.messageBefore(row, held), im.row(row)...)
	case reopened && row.Get("type").Str == "user":
		im.held = row
		return nil
	default:
		return im.row(row)
	}
}

// messageBefore reads a message, given the one that follows it.
func (im *geminiImporter) messageBefore(next, message gjson.Result) []event.Event {
	if geminiText(next.Get("content")) == geminiThanks {
		return sessionfile.Dated(message, im.summary(message))
	}
	return sessionfile.Dated(message, im.message(message))
}

func (im *geminiImporter) row(row gjson.Result) []event.Event {
	switch {
	case row.Get("id").Exists():
		return sessionfile.Dated(row, im.message(row))
	case row.Get("$set").Exists():
		return im.history(row.Get("$set.messages").Array())
	case row.Get("sessionId").Exists():
		return im.history(row.Get("messages").Array())
	case row.Get("$patch").Exists(): // it changes only what the model is shown of earlier messages
		im.rewriting = false
		return nil
	case row.Get("$rewindTo").Exists():
		return sessionfile.Rewound()
	default:
		return sessionfile.Unknown(row.Get("@keys.0").Str, row.Raw)
	}
}

// history reads a list that replaces all earlier messages.
func (im *geminiImporter) history(messages []gjson.Result) (events []event.Event) {
	hasPast := len(im.seen) > 0
	for i, message := range messages {
		im.rewriting = hasPast
		var next gjson.Result
		if i+1 < len(messages) {
			next = messages[i+1]
		}
		events = append(events, im.messageBefore(next, message)...)
		im.rewriting = false
	}
	return events
}

// isNew reports whether this is the first time that it is asked about a key.
func (im *geminiImporter) isNew(kind event.Type, key string) bool {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(string(kind) + key))
	_, seen := im.seen[hash.Sum64()]
	im.seen[hash.Sum64()] = struct{}{}
	return !seen
}

// isUnsaid reports whether some words of a message are yet to be given.
func (im *geminiImporter) isUnsaid(kind event.Type, message gjson.Result, words string) bool {
	newID := im.isNew(kind, "id "+message.Get("id").Str)
	newWords := im.isNew(kind, "words "+strings.TrimSpace(words))
	return newID && (newWords || !im.rewriting)
}

func (im *geminiImporter) message(message gjson.Result) []event.Event {
	summarized := im.summarized
	im.summarized = false
	switch kind, text := message.Get("type").Str, geminiText(message.Get("content")); {
	case kind == "user" && isGeminiSummary(text):
		return im.summary(message)
	case kind == "user":
		return append(im.results(message.Get("content")), im.prompt(message, text)...)
	case kind == "gemini" && text == geminiThanks && !message.Get("model").Exists():
		if summarized {
			return nil
		}
		return im.summary(message)
	case kind == "gemini":
		return im.reply(message, text)
	case !im.isNew(event.TypeNotice, message.Get("id").Str):
		return nil
	case kind == "error":
		return geminiFailure(text)
	case kind == "info" && text == "Request cancelled.":
		return sessionfile.Cancelled()
	case kind == "info", kind == "warning":
		return sessionfile.Notice(text)
	default:
		return sessionfile.Unknown(kind, message.Raw)
	}
}

// isGeminiSummary knows a summary by the form that Gemini asks its model for.
func isGeminiSummary(text string) bool {
	return strings.Contains(text, "<state_snapshot>") && strings.HasSuffix(strings.TrimRight(text, "` \n"), "</state_snapshot>")
}

func (im *geminiImporter) summary(message gjson.Result) []event.Event {
	im.summarized = true
	if !im.isUnsaid(event.TypeDivider, message, message.Get("content").Raw) {
		return nil
	}
	im.rewriting = true
	return []event.Event{event.Divider(event.DividerCompacted)}
}

func (im *geminiImporter) prompt(message gjson.Result, text string) []event.Event {
	content := message.Get("content")
	if strings.HasPrefix(content.Get("0.text").Str, "<session_context>") && len(im.seen) > 0 {
		im.rewriting = true // this is how every history begins
	}
	var images []event.Attachment
	if !content.Get("#(functionResponse)").Exists() {
		images = geminiMedia(content)
	}
	if strings.TrimSpace(text) == "" && len(images) == 0 || !im.isUnsaid(event.TypeUser, message, text) {
		return nil
	}
	if ran := geminiShellEscape.FindStringSubmatch(text); ran != nil {
		id := message.Get("id").Str
		return []event.Event{sessionfile.TypedCall(id, "run_shell_command", ran[1]), sessionfile.TypedResult(id, ran[2], false)}
	}
	// displayContent is what was typed, before any command was expanded.
	return sessionfile.Prompt(cmp.Or(geminiText(message.Get("displayContent")), text), images)
}

func (im *geminiImporter) reply(message gjson.Result, text string) (events []event.Event) {
	if message.Get("model").Exists() {
		im.rewriting = false // a rewritten message names no model
	}
	var thoughts []string
	for _, thought := range message.Get("thoughts").Array() {
		thoughts = append(thoughts, strings.TrimSpace(thought.Get("subject").Str+"\n"+thought.Get("description").Str))
	}
	say := func(kind event.Type, words string) {
		if strings.TrimSpace(words) != "" && im.isUnsaid(kind, message, words) {
			events = append(events, event.Event{Type: kind, Text: event.TextOf(words)})
		}
	}
	say(event.TypeThinking, strings.Join(thoughts, "\n\n"))
	say(event.TypeText, text)
	for _, call := range message.Get("toolCalls").Array() {
		if im.isNew(event.TypeToolCall, call.Get("id").Str) {
			events = append(events, geminiCall(call))
		}
		events = append(events, im.results(call.Get("result"))...)
	}
	return events
}

func geminiFailure(text string) []event.Event {
	words := text
	if inside, wrapped := strings.CutPrefix(text, "[API Error: "); wrapped {
		words = cmp.Or(gjson.Get(inside, "error.message").Str, text)
	}
	return sessionfile.Failed(failure.Code(0, text), words)
}

// geminiText joins the text among some parts, less what Gemini and Belay added.
func geminiText(parts gjson.Result) string {
	var joined strings.Builder
	for _, part := range parts.Array() {
		text, _, filesFollow := strings.Cut(cmp.Or(part.Str, part.Get("text").Str), "\n"+geminiFiles)
		if _, words, found := strings.Cut(text, "</"+prefaceTag+">\n\n"); found && strings.HasPrefix(text, "<"+prefaceTag+">") {
			text = words // Gemini joins the texts of a prompt that has files
		}
		if !part.Get("thought").Bool() && !isGeminiNote(text) {
			joined.WriteString(strings.TrimPrefix(text, wire.WordJoiner))
		}
		if filesFollow {
			break
		}
	}
	return joined.String()
}

func isGeminiNote(text string) bool {
	text = strings.TrimSpace(text)
	return isGeminiContext(text) || slices.ContainsFunc(geminiNotes, func(note string) bool { return strings.HasPrefix(text, note) })
}

func geminiMedia(parts gjson.Result) (attachments []event.Attachment) {
	for _, media := range parts.Get("#.inlineData").Array() {
		mediaType := media.Get("mimeType").Str
		name := "document"
		if strings.HasPrefix(mediaType, "image/") {
			name = "image"
		}
		attachments = append(attachments, wire.Decoded(name, mediaType, media.Get("data").Str)...)
	}
	return attachments
}

func geminiCall(call gjson.Result) event.Event {
	args := call.Get("args")
	ev := event.Event{Type: event.TypeToolCall, CallID: call.Get("id").Str, Name: call.Get("name").Str, Input: wire.Input(args)}
	ev.ToolKind, ev.Subject = geminiTools.Describe(ev.Name, ev.Input)
	switch path := args.Get("file_path").Str; ev.Name {
	case "write_file":
		ev.Edits = []event.Edit{{Path: path, New: args.Get("content").Str}}
	case "replace":
		ev.Edits = []event.Edit{{Path: path, Old: args.Get("old_string").Str, New: args.Get("new_string").Str}}
	}
	return ev
}

func (im *geminiImporter) results(parts gjson.Result) (events []event.Event) {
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
