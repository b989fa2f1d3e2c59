package sessionfile

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/jsonscan"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

const (
	// A file is read a little at first, which nearly always holds its first prompt, and then in larger pieces.
	firstRead, largestRead = 16 << 10, 1 << 20
	// The head of a file is counted in rows, since one with images may take many megabytes.
	headRows, headBytes = 1000, proc.MaxLine
	maxTitle            = 120
)

// reader reads a file on a host from its beginning.
type reader struct {
	ctx    context.Context //nolint:containedctx // io.Reader takes none
	files  proc.Files
	path   string
	offset int64
	unread []byte
	ended  bool
}

// Open returns a reader of a file's head.
func Open(ctx context.Context, files proc.Files, path string) io.Reader {
	return io.LimitReader(&reader{ctx: ctx, files: files, path: path}, headBytes)
}

func (r *reader) Read(p []byte) (n int, err error) {
	if len(r.unread) == 0 && !r.ended {
		size := int(min(max(firstRead, 4*r.offset), largestRead))
		if r.unread, err = r.files.ReadAt(r.ctx, r.path, r.offset, size); err != nil {
			return 0, err
		}
		r.offset += int64(len(r.unread))
		r.ended = len(r.unread) < size
	}
	if len(r.unread) == 0 {
		return 0, io.EOF
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// Lines yields the lines of a file's head.
func Lines(ctx context.Context, files proc.Files, path string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		buffered := bufio.NewReader(Open(ctx, files, path))
		for {
			line, err := buffered.ReadString('\n')
			if errors.Is(err, io.EOF) {
				yield(line, nil)
				return
			}
			if !yield(line, err) || err != nil {
				return
			}
		}
	}
}

// Head shows visit the first of some lines that are whole rows, until it has seen enough.
func Head(lines iter.Seq2[string, error], visit func(row gjson.Result) (enough bool)) error {
	read := 0
	for line, err := range lines {
		if err != nil {
			return err
		}
		line = strings.TrimLeft(line, agent.LinePadding)
		if jsonscan.Valid(line) && visit(gjson.Parse(line)) {
			break
		}
		read++
		if read == headRows {
			break
		}
	}
	return nil
}

// Tail returns at most so many bytes from the end of a file.
func Tail(ctx context.Context, files proc.Files, file proc.FileInfo, limit int64) ([]byte, error) {
	return files.ReadAt(ctx, file.Path, max(0, file.Size-limit), int(min(file.Size, limit)))
}

// LastValue returns a string from the last line that has it. Only lines with the marker in them are parsed.
func LastValue(lines []byte, marker, path string) string {
	var value string
	for line := range bytes.Lines(lines) {
		if bytes.Contains(line, []byte(marker)) {
			value = cmp.Or(gjson.GetBytes(line, path).Str, value)
		}
	}
	return value
}

// Title returns the beginning of a text, on one line.
func Title(text string) string { return event.Headline(text, maxTitle) }

// Opening finds what a conversation is about in its first events: the first
// prompt, or the first command that the model answered, or else the first command.
type Opening struct {
	// Spoken says that anybody has said or done anything.
	Spoken bool

	title, firstCommand, lastCommand string
}

// Add takes the events of the next row, and reports whether the title is settled.
func (o *Opening) Add(events []event.Event) (settled bool) {
	for _, ev := range events {
		switch {
		case o.title != "":
		case agent.IsTypedCall(ev):
			o.command("!" + gjson.GetBytes(ev.Input, "command").Str)
			o.lastCommand = ""
		case ev.Type == event.TypeUser:
			if text := Title(wire.WordsOrFile(ev.Text.String())); strings.HasPrefix(text, "/") {
				o.command(text)
			} else {
				o.Spoken, o.title = true, text
			}
		case ev.Type == event.TypeToolCall, ev.Type == event.TypeText && !ev.Partial:
			o.Spoken, o.title = true, o.lastCommand
		}
	}
	return o.title != ""
}

func (o *Opening) command(text string) {
	o.Spoken = true
	o.lastCommand = Title(text)
	o.firstCommand = cmp.Or(o.firstCommand, o.lastCommand)
}

// Title returns the best title so far.
func (o *Opening) Title() string { return cmp.Or(o.title, o.firstCommand) }
