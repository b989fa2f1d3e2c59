package claude

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/failure"
	"github.com/belay/belay/internal/agent/sessionfile"
	"github.com/belay/belay/internal/event"
)

// maxRecent is how many hashes of row ids are kept in a map, before they join the sorted ones.
const maxRecent = 50_000

var (
	// bookkeepingRows hold the CLI's own state, and nothing that was said or done.
	bookkeepingRows = []string{
		"agent-color", "agent-name", "agent-setting", "ai-title", "api-request", "api-request-blob", "api-request-resumed",
		"api-request-route", "api-request-shape", "artifact-autoreact-ledger", "atis-latch", "attribution-snapshot", "bridge-session", "call-started",
		"content-replacement", "continued-in", "cost-state", "custom-title", "file-history-delta", "file-history-snapshot",
		"fork-context-ref", "frame-link", "history-suppression", "isolation-latch", "last-prompt", "marble-origami-commit",
		"marble-origami-snapshot", "memory-mode", "mode", "permission-mode", "pr-link", "progress", "queue-operation", "session-owner",
		"summary", "tag", "task-summary", "tools-used", "worktree-state",
	}
	// bookkeepingSubtypes are system rows of that sort. An api_error is one retry: the last failure has a row of its own.
	bookkeepingSubtypes = []string{"api_error", "microcompact_boundary", "stop_hook_summary", "turn_duration"}
	// fillers stand in for an answer, so that a conversation's roles alternate.
	fillers = []string{"No response requested.", "(no content)"}
)

// importer reads the rows of a session file.
type importer struct {
	// Hashes of row ids, as a resume may write earlier rows again. Sorted, they take a fraction of a map's room.
	recent map[uint64]struct{}
	older  []uint64
	// typed is the row of the shell command that a person ran last.
	typed string
}

func (im *importer) Line(line string) []event.Event {
	row := gjson.Parse(strings.ToValidUTF8(line, "\uFFFD"))
	events := im.events(row)
	// A sidechain is a subagent's work, whose outcome is the result of the call that began it.
	if len(events) == 0 || row.Get("isSidechain").Bool() || im.repeats(row.Get("uuid").Str) {
		return nil
	}
	return sessionfile.Dated(row, events)
}

// repeats notes a row's id, and reports whether it has come before.
func (im *importer) repeats(id string) bool {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(id))
	sum := hash.Sum64()
	_, recent := im.recent[sum]
	_, older := slices.BinarySearch(im.older, sum)
	im.recent[sum] = struct{}{}
	if len(im.recent) >= maxRecent {
		im.older = slices.AppendSeq(im.older, maps.Keys(im.recent))
		slices.Sort(im.older)
		clear(im.recent)
	}
	return (recent || older) && id != ""
}

func (im *importer) events(row gjson.Result) []event.Event {
	switch kind := row.Get("type").Str; {
	case kind == "assistant":
		return savedReply(row)
	case kind == "user":
		return im.userRow(row)
	case kind == "attachment":
		return im.attachmentRow(row)
	case kind == "system":
		return im.systemRow(row)
	case slices.Contains(bookkeepingRows, kind):
		return nil
	default:
		return sessionfile.Unknown(kind, row.Raw)
	}
}

func savedReply(row gjson.Result) (events []event.Event) {
	r, valid := readReply(row.Raw)
	if !valid {
		return sessionfile.Unknown("assistant", row.Raw)
	}
	// The CLI makes up a message for a failure, for filler, and for an answer that was cut.
	madeUp := r.model == syntheticModel
	if madeUp || r.apiError != "" {
		text, _ := textAndImages(row.Get("message.content"))
		if r.apiError != "" || row.Get("isApiErrorMessage").Bool() {
			return sessionfile.Failed(failure.Code(int(row.Get("apiErrorStatus").Int()), r.apiError+"\n"+text), text)
		}
		if slices.Contains(fillers, text) {
			return nil
		}
	}
	if len(r.blocks) == 0 && row.Get("message.content").Str != "" {
		return []event.Event{{Type: event.TypeText, Text: event.TextOf(row.Get("message.content").Str)}}
	}
	for i, block := range r.blocks {
		switch ev, known := block.event(); {
		case !known:
			events = append(events, sessionfile.Unknown("assistant/"+decode(block.kind), row.Get("message.content").Array()[i].Raw)...)
		case ev.Type != "":
			ev.Partial = (madeUp || r.aborted) && (ev.Type == event.TypeText || ev.Type == event.TypeThinking)
			events = append(events, ev)
		}
	}
	return events
}

// attachmentRow reads what the CLI adds to a turn. Most is context for the model, of which each version has new kinds.
func (im *importer) attachmentRow(row gjson.Result) []event.Event {
	switch added := row.Get("attachment"); added.Get("type").Str {
	case "queued_command": // a message that joined a running turn
		if added.Get("isMeta").Bool() {
			return nil
		}
		return im.message(row, added.Get("prompt").Array())
	case "hook_non_blocking_error", "hook_error_during_execution":
		return sessionfile.Notice("The hook " + added.Get("hookName").Str + " failed. " + cmp.Or(added.Get("stderr").Str, added.Get("content").Str))
	case "hook_blocking_error":
		return sessionfile.Notice(added.Get("blockingError.blockingError").Str)
	case "hook_stopped_continuation":
		return sessionfile.Notice(added.Get("message").Str)
	case "hook_system_message":
		return sessionfile.Notice(added.Get("content").Str)
	case "goal_status":
		return sessionfile.Notice(added.Get("reason").Str)
	default:
		return nil
	}
}

func (im *importer) systemRow(row gjson.Result) []event.Event {
	switch subtype, content := row.Get("subtype").Str, row.Get("content"); {
	case subtype == "compact_boundary":
		return []event.Event{event.Divider(event.DividerCompacted)}
	case subtype == "local_command":
		events, _ := im.markup(row, content.Str)
		return events
	case slices.Contains(bookkeepingSubtypes, subtype), row.Get("isMeta").Bool():
		return nil
	case subtype == "away_summary":
		return sessionfile.Notice(cmp.Or(content.Str, row.Get("summary").Str))
	case content.Str != "":
		return sessionfile.Notice(content.Str)
	default:
		return sessionfile.Unknown("system/"+subtype, row.Raw)
	}
}
