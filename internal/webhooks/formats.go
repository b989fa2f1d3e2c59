package webhooks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/event"
)

// Format is the form in which a webhook takes its notices.
type Format string

// The formats.
const (
	FormatJSON  Format = "json"
	FormatNtfy  Format = "ntfy"
	FormatSlack Format = "slack"
)

// maxName keeps a message far below the 4,096 bytes past which ntfy makes it an attachment.
const maxName = 400

// wording has each type's title, and the tag that ntfy draws as an emoji.
var wording = map[Type]struct{ title, tag string }{
	BlockNeedsInput:  {"Needs your answer", "raising_hand"},
	BlockDone:        {"Done", "white_check_mark"},
	BlockFailed:      {"Failed", "x"},
	BlockInterrupted: {"Interrupted", "warning"},
	BlockLimited:     {"Usage limit reached", "hourglass"},
	BatchDone:        {"Batch done", "checkered_flag"},
	BatchPaused:      {"Batch paused", "pause_button"},
	WebhookTest:      {"Test", "bell"},
}

// outlooks says whether a usage limit is a reason to get up.
var outlooks = map[blocks.Limited]string{
	blocks.LimitedWaiting: "goes on by itself", blocks.LimitedHeld: "waits for you", blocks.LimitedGaveUp: "Belay has given up waiting",
}

// slackText escapes the three characters from which Slack makes links and mentions.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// encode returns a request's headers and body. No name goes into a header.
func (f Format) encode(notice Notice) (header http.Header, body []byte, err error) {
	header = http.Header{"Content-Type": {"application/json"}}
	words, link := wording[notice.Type], notice.Data.URL
	switch f {
	case FormatNtfy:
		header.Set("Content-Type", "text/plain; charset=utf-8")
		header.Set("X-Title", words.title)
		header.Set("X-Tags", words.tag)
		if notice.Type == BlockNeedsInput {
			header.Set("X-Priority", "high")
		}
		if link != "" {
			header.Set("X-Click", link)
		}
		body = []byte(describe(notice))
	case FormatSlack:
		text := strings.TrimSpace(words.title + ": " + describe(notice) + "\n" + link)
		body, err = json.Marshal(map[string]any{"text": slackText.Replace(text), "mrkdwn": false, "unfurl_links": false})
	default:
		body, err = json.Marshal(notice)
	}
	return header, body, err
}

// describe puts a notice's subject into one line for a person.
func describe(notice Notice) string {
	s := notice.Data
	name := event.Headline(s.Name, maxName)
	var parts []string
	switch {
	case notice.Type == WebhookTest:
		return "Belay can reach you here."
	case s.BatchID != "":
		parts = []string{cmp.Or(name, "Batch "+s.BatchID), describeCounts(s.Counts)}
	default:
		parts = []string{name, s.Agent + " in " + event.Headline(s.Project, maxName)}
	}
	if notice.Type != BlockLimited {
		parts = append(parts, strings.ReplaceAll(s.Code, "_", " "))
	}
	if s.Until != nil {
		parts = append(parts, "until "+s.Until.Local().Format("Mon 2 Jan 15:04 MST"))
	}
	parts = append(parts, outlooks[s.Limited])
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}

func describeCounts(counts map[string]int) string {
	var parts []string
	for _, status := range slices.Sorted(maps.Keys(counts)) {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	return strings.Join(parts, ", ")
}
