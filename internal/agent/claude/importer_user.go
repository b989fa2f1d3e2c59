package claude

import (
	"cmp"
	"encoding/base64"
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/sessionfile"
	"github.com/belay/belay/internal/event"
)

// The CLI files much under the user's name that no person said: tool results,
// its own notes to the model, and commands and their output, wrapped in tags.

var (
	openingTag = regexp.MustCompile(`^\s*<([a-z_-]+)(?: [^<>]*)?>`)
	pasteTag   = regexp.MustCompile(`</?pasted_content(?: id="[^"]*")?>\n?`)
	teammateID = regexp.MustCompile(`teammate_id="([^"]*)"`)
	// contextTags wrap what the CLI, an editor or a hook tells the model beside a prompt.
	contextTags = []string{
		"browser", "browser_instruction", "ide_diagnostics", "ide_opened_file", "ide_selection", "local-command-caveat",
		"session-start-hook", "system-reminder", "terminal", "user-prompt-submit-hook",
	}
)

func (im *importer) userRow(row gjson.Result) (events []event.Event) {
	var said []gjson.Result
	for _, block := range row.Get("message.content").Array() {
		if block.Get("type").Str == "tool_result" {
			events = append(events, toolResult(block))
		} else {
			said = append(said, block)
		}
	}
	if len(said) == 0 || row.Get("isMeta").Bool() || row.Get("isCompactSummary").Bool() || row.Get("noCommandRan").Bool() {
		return events
	}
	return append(events, im.message(row, said)...)
}

// message reads the blocks of what may be a prompt.
func (im *importer) message(row gjson.Result, blocks []gjson.Result) (events []event.Event) {
	var words []string
	var attachments []event.Attachment
	for _, block := range blocks {
		switch kind := block.Get("type").Str; {
		case block.Type == gjson.String, kind == "text":
			text := withoutContext(cmp.Or(block.Str, block.Get("text").Str))
			if marked, isMarkup := im.markup(row, text); isMarkup {
				events = append(events, marked...)
			} else if text != "" {
				words = append(words, withoutPasteTags(text))
			}
		case kind == "image":
			_, images := textAndImages(block)
			attachments = append(attachments, images...)
		case kind == "document":
			attachments = append(attachments, savedDocument(block))
		default:
			events = append(events, sessionfile.Unknown("user/"+kind, block.Raw)...)
		}
	}
	return append(events, sessionfile.Prompt(strings.Join(words, "\n"), attachments)...)
}

func savedDocument(block gjson.Result) event.Attachment {
	source := block.Get("source")
	data := []byte(source.Get("data").Str)
	if source.Get("type").Str == "base64" {
		data, _ = base64.StdEncoding.AppendDecode(nil, data) // what can be read of it is kept
	}
	return event.Attachment{Name: cmp.Or(block.Get("title").Str, "document"), MediaType: source.Get("media_type").Str, Bytes: len(data), Data: data}
}

// firstTag returns the name of the tag that a text begins with, if it does.
func firstTag(text string) string {
	if !strings.HasPrefix(strings.TrimSpace(text), "<") {
		return ""
	}
	if found := openingTag.FindStringSubmatch(text); found != nil {
		return found[1]
	}
	return ""
}

// withoutContext takes the context from a text's beginning, and a reminder from its end. Further in, a tag is the person's own.
func withoutContext(text string) string {
	for tag := firstTag(text); slices.Contains(contextTags, tag); tag = firstTag(text) {
		_, rest, closed := strings.Cut(text, "</"+tag+">")
		if !closed {
			break
		}
		text = strings.TrimSpace(rest)
	}
	if strings.HasSuffix(strings.TrimSpace(text), "</system-reminder>") {
		text, _, _ = strings.Cut(text, "\n<system-reminder>")
	}
	return text
}

func withoutPasteTags(text string) string {
	if !strings.Contains(text, "<pasted_content") {
		return text
	}
	return pasteTag.ReplaceAllString(text, "")
}

// markup reads a text that the CLI has written in its own notation.
func (im *importer) markup(row gjson.Result, text string) (events []event.Event, isMarkup bool) {
	if strings.HasPrefix(text, "[Request interrupted by user") {
		return sessionfile.Cancelled(), true
	}
	inside := func(tag string) string { return sessionfile.Tagged(text, tag) }
	switch firstTag(text) {
	case "command-name", "command-message":
		name := "/" + strings.TrimPrefix(cmp.Or(inside("command-name"), inside("command-message")), "/")
		return sessionfile.Prompt(strings.TrimSpace(name+" "+inside("command-args")), nil), true
	case "local-command-stdout", "local-command-stderr":
		return sessionfile.Notice(joinLines(inside("local-command-stdout"), inside("local-command-stderr"))), true
	case "bash-input", "bash-stdout", "bash-stderr":
		return im.shellEscape(row, text), true
	case "user-memory-input":
		return sessionfile.Prompt("# "+strings.TrimSpace(inside("user-memory-input")), nil), true
	case "task-notification":
		return sessionfile.Notice(cmp.Or(joinLines(inside("summary"), inside("result")), "A background task has ended.")), true
	case "teammate-message":
		return teammateMessage(text), true
	}
	return nil, false
}

// shellEscape reads a command that a person ran with !, or its output, which has a row of its own.
func (im *importer) shellEscape(row gjson.Result, text string) (events []event.Event) {
	if firstTag(text) == "bash-input" {
		im.typed = strings.Clone(row.Get("uuid").Str)
		events = append(events, sessionfile.TypedCall(im.typed, "Bash", strings.TrimSpace(sessionfile.Tagged(text, "bash-input"))))
	}
	if strings.Contains(text, "<bash-stdout>") || strings.Contains(text, "<bash-stderr>") {
		output := html.UnescapeString(joinLines(sessionfile.Tagged(text, "bash-stdout"), sessionfile.Tagged(text, "bash-stderr")))
		code := sessionfile.Tagged(text, "bash-exit-code")
		events = append(events, sessionfile.TypedResult(cmp.Or(im.typed, row.Get("parentUuid").Str), output, code != "" && code != "0"))
	}
	return events
}

func teammateMessage(text string) (events []event.Event) {
	for message := range strings.SplitSeq(text, "</teammate-message>") {
		tag, body, _ := strings.Cut(message, ">")
		if from := teammateID.FindStringSubmatch(tag); from != nil {
			events = append(events, event.Event{Type: event.TypeUser, From: cmp.Or(from[1], "teammate"), Text: event.TextOf(strings.TrimSpace(body))})
		}
	}
	return events
}

func joinLines(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return strings.TrimSuffix(first, "\n") + "\n" + second
}
