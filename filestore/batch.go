package filestore

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

const (
	// seqField begins every stored event. The number is only known at the commit.
	seqField = `{"seq":`
	// maxSubject bounds the subject of a tool call, whose input has all of it.
	maxSubject = 4 << 10
	// unnumbered is how an event without a number begins.
	unnumbered = seqField + "0"
)

// Batch is events that are encoded and ready to append. Encoding is the
// caller's work, so that the one writer does little more than copy.
type Batch struct {
	tails     []byte // a line for each event, from after its number
	count     int
	blobs     []blob
	blobBytes int

	stamped time.Time // the last time encoded, which is usually the next one too
	stamp   []byte
}

type blob struct {
	key  string
	data []byte
}

// Len returns the number of events.
func (b *Batch) Len() int { return b.count }

// Size returns about how many bytes the batch holds.
func (b *Batch) Size() int { return len(b.tails) + b.blobBytes }

// Join adds the events of a later batch.
func (b *Batch) Join(later *Batch) {
	b.tails = append(b.tails, later.tails...)
	b.blobs = append(b.blobs, later.blobs...)
	b.count += later.count
	b.blobBytes += later.blobBytes
}

// Add encodes an event, and returns it as it will be stored, less its Seq.
func (b *Batch) Add(ev event.Event) event.Event {
	ev.Seq = 0
	if ev.Time.IsZero() {
		ev.Time = db.Now()
	}
	b.count++
	if isPlainText(&ev) {
		b.addPlainText(&ev)
		return ev
	}
	return b.addAny(ev)
}

// addAny stands apart because its event escapes to the heap.
func (b *Batch) addAny(ev event.Event) event.Event {
	ev.Subject = event.Clip(ev.Subject, maxSubject)
	ev.Input, ev.Output = asJSON(ev.Input), asJSON(ev.Output)
	if len(ev.Attachments) > 0 {
		ev.Attachments = b.Attach(ev.Attachments)
	}
	b.spill(&ev)
	line := event.JSON(&ev)
	if !bytes.HasPrefix(line, []byte(unnumbered)) {
		ev = event.Notice("An event of type " + string(ev.Type) + " could not be encoded, and was left out.")
		ev.Time = db.Now()
		line = event.JSON(&ev)
	}
	b.tails = append(append(b.tails, line[len(unnumbered):]...), '\n')
	return ev
}

// isPlainText picks out the events that agents send by the thousand.
func isPlainText(ev *event.Event) bool {
	return (ev.Type == event.TypeText || ev.Type == event.TypeThinking) &&
		!ev.Partial && ev.ParentCallID == "" && ev.Blob == nil && len(ev.Text.Literal()) <= maxField
}

// addPlainText writes what encoding/json would, several times faster.
func (b *Batch) addPlainText(ev *event.Event) {
	if !ev.Time.Equal(b.stamped) {
		b.stamped, b.stamp = ev.Time, ev.Time.AppendFormat(b.stamp[:0], time.RFC3339Nano)
	}
	const besidesText = 256
	if size := len(ev.Text.Literal()) + besidesText; size > cap(b.tails)-len(b.tails) {
		b.tails = slices.Grow(b.tails, size+len(b.tails)) // doubles, where append would leave more garbage
	}
	b.tails = append(b.tails, `,"time":"`...)
	b.tails = append(b.tails, b.stamp...)
	b.tails = append(b.tails, `","type":"`...)
	b.tails = append(b.tails, ev.Type...)
	b.tails = append(b.tails, `","text":`...)
	b.tails = append(b.tails, ev.Text.Literal()...)
	if ev.Item != "" {
		b.tails = append(b.tails, `,"item":`...)
		b.tails = appendString(b.tails, ev.Item)
	}
	b.tails = append(b.tails, "}\n"...)
}

func appendString(dst []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return append(dst, event.JSON(s)...)
		}
	}
	return append(append(append(dst, '"'), s...), '"')
}

// asJSON returns raw as valid JSON in UTF-8, quoting it if it was something else.
func asJSON(raw json.RawMessage) json.RawMessage {
	if !utf8.Valid(raw) {
		raw = bytes.ToValidUTF8(raw, []byte("\uFFFD"))
	}
	if len(raw) > 0 && !json.Valid(raw) {
		return event.JSON(string(raw))
	}
	return raw
}
