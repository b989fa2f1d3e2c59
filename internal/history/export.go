package history

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/event"
)

// ExportJSONL writes a block's events, one a line, with their large fields whole, and those that were rewound marked.
func (h *History) ExportJSONL(w io.Writer, b *blocks.Block) error {
	dropped, err := DroppedBy(h.deps.DB.Read, b.ID, b.LastSeq)
	if err != nil {
		return err
	}
	for part, err := range filestore.Scan(h.deps.DB.Read, b.ID, 0, b.LastSeq) {
		if err == nil {
			err = h.writeWhole(w, part, dropped)
		}
		if err != nil {
			return err
		}
	}
	return h.stillThere(b)
}

func (h *History) writeWhole(w io.Writer, events filestore.Lines, dropped Dropped) error {
	const blobField = `"blob":{`
	if len(dropped) == 0 && !bytes.Contains(events.Data, []byte(blobField)) {
		_, err := w.Write(events.Data)
		return err
	}
	seq := events.First - 1
	for text := range bytes.Lines(events.Data) {
		seq++
		if rewound := dropped.Has(seq); rewound || bytes.Contains(text, []byte(blobField)) {
			var ev event.Event
			err := json.Unmarshal(text, &ev)
			if err == nil {
				ev, err = filestore.Whole(h.deps.DB.Read, ev)
			}
			if err != nil {
				return err
			}
			ev.Rewound = rewound
			text = append(event.JSON(ev), '\n')
		}
		if _, err := w.Write(text); err != nil {
			return err
		}
	}
	return nil
}

// stillThere keeps the export of a block that was deleted meanwhile from passing for a whole one.
func (h *History) stillThere(b *blocks.Block) error {
	_, err := blocks.StateOf(h.deps.DB.Read, b.ID)
	return err
}

// ExportMarkdown writes a block's transcript for people to read.
func (h *History) ExportMarkdown(w io.Writer, b *blocks.Block) error {
	dropped, err := DroppedBy(h.deps.DB.Read, b.ID, b.LastSeq)
	if err != nil {
		return err
	}
	doc := document{out: bufio.NewWriterSize(w, 64<<10)}
	doc.paragraph("# " + inline(cmp.Or(b.Name, b.ID)))
	doc.paragraph(inline(b.Agent) + " in " + inline(b.Cwd) + ", begun " + b.CreatedAt.Format(time.DateOnly))
	for ev, err := range filestore.Events(h.deps.DB.Read, b.ID, 0, b.LastSeq) {
		if err == nil {
			ev, err = filestore.Whole(h.deps.DB.Read, ev)
		}
		if err = cmp.Or(err, doc.err); err != nil {
			return err
		}
		doc.setRewound(dropped.Has(ev.Seq))
		doc.add(ev)
	}
	return cmp.Or(doc.out.Flush(), h.stillThere(b))
}

// document is a transcript being written as Markdown.
type document struct {
	out     *bufio.Writer
	speaker string
	rewound bool // the events at hand are dropped
	err     error
	// awaited names the calls that have no result yet, by their ids. lastCall is the id of the one just written, if any.
	awaited  map[string]string
	lastCall string
}

func (d *document) paragraph(text string) {
	if text != "" {
		_, _ = d.out.WriteString(text) // a failure stays, for the next write to report
		_, d.err = d.out.WriteString("\n\n")
	}
}

func (d *document) speak(speaker string) {
	if speaker != d.speaker {
		d.speaker = speaker
		if d.rewound {
			speaker += " (rewound)"
		}
		d.paragraph("## " + speaker)
	}
}

func (d *document) setRewound(rewound bool) {
	if rewound == d.rewound {
		return
	}
	d.rewound, d.speaker = rewound, ""
	if rewound {
		d.paragraph("---")
		d.aside("From here up to the rewind, nothing is part of the conversation any more")
	}
}

func dividerText(ev event.Event) string {
	rewind := ev.Rewind
	switch {
	case rewind == nil:
		return "Conversation " + strings.Replace(string(ev.Outcome), "fresh", "started fresh", 1)
	case ev.Outcome == event.DividerRewindUndone:
		return fmt.Sprintf("Rewind to before turn %d undone", rewind.BeforeTurn)
	case !rewind.Conversation:
		return fmt.Sprintf("Files rewound to before turn %d", rewind.BeforeTurn)
	case !rewind.Files:
		return fmt.Sprintf("Conversation rewound to before turn %d", rewind.BeforeTurn)
	default:
		return fmt.Sprintf("Conversation and files rewound to before turn %d", rewind.BeforeTurn)
	}
}

func speakerOf(ev event.Event) string {
	if ev.ParentCallID != "" {
		return "Assistant's subagent"
	}
	return "Assistant"
}

// verbatim writes a labelled block of text that is not Markdown.
func (d *document) verbatim(label, language, text string) {
	d.paragraph("**" + label + "**")
	d.paragraph(fenced(language, text))
}

func (d *document) aside(text string) { d.paragraph("> " + inline(text)) }

// notice keeps the lines of a long one, which may be a command's output.
func (d *document) notice(text string) {
	first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	d.aside(first)
	if rest != "" {
		d.paragraph(fenced("", rest))
	}
}

func (d *document) add(ev event.Event) {
	switch ev.Type {
	case event.TypeUser:
		d.speaker = ""
		d.speak(inline(cmp.Or(ev.From, "User")))
		d.paragraph(inert(ev.Text.String()))
	case event.TypeText:
		d.speak(speakerOf(ev))
		d.paragraph(inert(ev.Text.String()))
	case event.TypeThinking:
		d.speak(speakerOf(ev))
		d.verbatim("Thinking", "", ev.Text.String())
	case event.TypeToolCall:
		d.speak(speakerOf(ev))
		d.call(callLabel(ev), ev)
		d.await(ev)
	case event.TypeToolResult:
		d.speak(speakerOf(ev))
		d.callResult(ev)
	case event.TypeRequest:
		d.call(requestLabel(ev), ev)
	case event.TypeRequestResolved:
		d.aside("Request resolved: " + string(ev.Outcome))
	case event.TypeResult:
		d.result(ev)
	case event.TypeDivider:
		d.paragraph("---")
		d.aside(dividerText(ev))
	case event.TypeSubagent:
		d.aside(fmt.Sprintf("Subagent %s: %s", ev.Name, ev.Status))
	case event.TypeNotice:
		d.notice(ev.Text.String())
	case event.TypeStderr, event.TypeRaw:
	}
	for _, a := range ev.Attachments {
		d.aside(fmt.Sprintf("Attachment: %s (%s, %d bytes)", a.Name, a.MediaType, a.Bytes))
	}
}

func (d *document) result(ev event.Event) {
	if len(ev.Output) > 0 {
		d.verbatim("Output", "json", indented(ev.Output))
	}
	if ev.Error != nil {
		d.aside(fmt.Sprintf("Turn ended (%s): %s", ev.Status, ev.Error.Message))
	}
}
