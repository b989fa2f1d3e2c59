package claude

import (
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
)

const maxRecent = 50_000

// importer reads the rows of a session file.
type importer struct {
	// Hashes of row ids, as a resume may write earlier rows again. Sorted, they take a fraction of a map's room.
	recent map[uint64]struct{}
	older  []uint64
}

func (im *importer) Line(line string) []event.Event {
	row := gjson.Parse(strings.ToValidUTF8(line, "\uFFFD"))
	events := rowEvents(row)
	if len(events) == 0 || row.Get("isSidechain").Bool() || im.repeats(row.Get("uuid").Str) {
		return nil
	}
	at, _ := time.Parse(time.RFC3339, row.Get("timestamp").Str) // zero where unknown
	for i := range events {
		events[i].Time = at
	}
	return events
}

func (im *importer) repeats(id string) bool {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(id))
	_, recent := im.recent[hash.Sum64()]
	_, older := slices.BinarySearch(im.older, hash.Sum64())
	if im.recent[hash.Sum64()] = struct{}{}; len(im.recent) >= maxRecent {
		im.older = slices.AppendSeq(im.older, maps.Keys(im.recent))
		slices.Sort(im.older)
		clear(im.recent)
	}
	return (recent || older) && id != ""
}

func rowEvents(row gjson.Result) (events []event.Event) {
	switch row.Get("type").Str {
	case "assistant":
		r, valid := readReply(row.Raw)
		if !valid || r.model == syntheticModel {
			return nil
		}
		for _, block := range r.blocks {
			if ev, _ := block.event(); ev.Type != "" {
				events = append(events, ev)
			}
		}
	case "user":
		for _, block := range row.Get("message.content").Array() {
			if block.Get("type").Str == "tool_result" {
				events = append(events, toolResult(block))
			}
		}
		if prompt, ok := promptOf(row); ok {
			events = append(events, prompt)
		}
	case "attachment": // a message that joined a running turn
		if queued := row.Get("attachment"); queued.Get("type").Str == "queued_command" && queued.Get("commandMode").Str == "prompt" {
			if prompt, ok := userEvent(queued.Get("prompt")); ok {
				events = append(events, prompt)
			}
		}
	case "system":
		if row.Get("subtype").Str == "compact_boundary" {
			events = append(events, event.Divider(event.DividerCompacted))
		}
	}
	return events
}

// promptOf returns what a person said in a row. The CLI files its own notes to the model as the user's too.
func promptOf(row gjson.Result) (event.Event, bool) {
	if row.Get("type").Str != "user" || row.Get("isMeta").Bool() || row.Get("isCompactSummary").Bool() || row.Get("noCommandRan").Bool() {
		return event.Event{}, false
	}
	return userEvent(row.Get("message.content"))
}

func userEvent(content gjson.Result) (event.Event, bool) {
	text, images := textAndImages(content)
	for _, note := range []string{"<local-command-", "<task-notification>", "<bash-stdout>", "[Request interrupted by user"} {
		if strings.HasPrefix(text, note) {
			return event.Event{}, false
		}
	}
	if strings.HasPrefix(text, "<command-") {
		text = strings.TrimSpace(tagged(text, "command-name") + " " + tagged(text, "command-args"))
	}
	return event.Event{Type: event.TypeUser, Text: event.TextOf(text), Attachments: images}, text != "" || len(images) > 0
}

func tagged(text, tag string) string {
	_, rest, _ := strings.Cut(text, "<"+tag+">")
	inside, _, _ := strings.Cut(rest, "</"+tag+">")
	return inside
}
