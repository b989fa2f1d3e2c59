package proc

import (
	"bytes"
	"strings"
)

const (
	// maxStderrLine is MaxLine for stderr, which carries no protocol.
	maxStderrLine = 64 << 10
	// droppedHead is how much is kept of a line that is over its limit.
	droppedHead = 16 << 10
)

// A framer cuts a stream into lines. Between calls it holds only the line
// that is not finished, and of that no more than its limit.
type framer struct {
	limit  int
	stderr bool

	unfinished strings.Builder
	size       int64 // of the unfinished line, kept or not
}

// feed returns the lines that chunk completes. Those that lie wholly inside it share one allocation.
func (f *framer) feed(chunk []byte) []Line {
	end := bytes.LastIndexByte(chunk, '\n') + 1
	whole, rest := chunk[:end], chunk[end:]
	lines := make([]Line, 0, bytes.Count(whole, []byte{'\n'}))
	if f.size > 0 && end > 0 {
		var ending []byte
		ending, whole, _ = bytes.Cut(whole, []byte{'\n'})
		f.hold(ending)
		lines = append(lines, f.flush()...)
	}
	for text := range strings.Lines(string(whole)) {
		lines = append(lines, f.line(text[:len(text)-1], int64(len(text)-1)))
	}
	f.hold(rest)
	return lines
}

// flush returns the unfinished line, if there is one, as it stands.
func (f *framer) flush() []Line {
	if f.size == 0 {
		return nil
	}
	line := f.line(f.unfinished.String(), f.size)
	f.unfinished.Reset()
	f.size = 0
	return []Line{line}
}

func (f *framer) hold(piece []byte) {
	f.size += int64(len(piece))
	if f.size <= int64(f.limit) {
		f.unfinished.Grow(len(piece)) // doubles, where Write would leave more garbage
		f.unfinished.Write(piece)
		return
	}
	if held := f.unfinished.String(); len(held) != f.headSize() {
		held = held[:min(len(held), f.headSize())]
		f.unfinished.Reset()
		f.unfinished.WriteString(held)
		f.unfinished.Write(piece[:f.headSize()-len(held)])
	}
}

func (f *framer) headSize() int { return min(f.limit, droppedHead) }

func (f *framer) line(text string, size int64) Line {
	if size > int64(f.limit) {
		return Line{Text: text[:f.headSize()], Stderr: f.stderr, Dropped: size}
	}
	return Line{Text: strings.TrimSuffix(text, "\r"), Stderr: f.stderr}
}
