package history

import (
	"bufio"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/jsonscan"
	"github.com/belay/belay/internal/proc"
)

const (
	// endSize is how much of a file's known end is read again to see that it is the same file.
	endSize = 1 << 10
	// readSize is how much is asked of a host at a time.
	readSize = 256 << 10
)

// fingerprint identifies the part of a file that has been read.
type fingerprint struct {
	Size    int64     `json:"Size"`
	Sum     uint32    `json:"Sum"`    // of all of it
	EndSum  uint32    `json:"EndSum"` // of its last endSize bytes
	ModTime time.Time `json:"ModTime"`
}

// add takes in the next bytes. end is the same with what came just before.
func (f *fingerprint) add(next, end []byte) {
	f.Size += int64(len(next))
	f.Sum = crc32.Update(f.Sum, crc32.IEEETable, next)
	f.EndSum = crc32.ChecksumIEEE(end[max(0, len(end)-endSize):])
}

func (f *fingerprint) endsWith(end []byte) bool {
	return int64(len(end)) == min(f.Size, endSize) && crc32.ChecksumIEEE(end) == f.EndSum
}

// matches reports whether a file still begins with what was read.
func (f *fingerprint) matches(file io.Reader) (bool, error) {
	sum := crc32.NewIEEE()
	n, err := io.Copy(sum, io.LimitReader(file, f.Size))
	return n == f.Size && sum.Sum32() == f.Sum, err
}

// fingerprinter takes the fingerprint of what is written to it.
type fingerprinter struct {
	fingerprint
	end []byte
}

func (f *fingerprinter) Write(p []byte) (int, error) {
	f.end = append(f.end[max(0, len(f.end)-endSize):], p[max(0, len(p)-endSize):]...)
	f.add(p, f.end)
	return len(p), nil
}

// hostFile reads or writes a file on a host, from its beginning.
type hostFile struct {
	ctx    context.Context //nolint:containedctx // io's interfaces take none
	files  proc.Files
	path   string
	offset int64
}

func (s site) read(ctx context.Context, path string) io.Reader {
	return bufio.NewReaderSize(&hostFile{ctx: ctx, files: s.host, path: path}, readSize)
}

func (f *hostFile) Read(p []byte) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	data, err := f.files.ReadAt(f.ctx, f.path, f.offset, len(p))
	if err == nil && len(data) == 0 {
		err = io.EOF
	}
	f.offset += int64(len(data))
	return copy(p, data), err
}

func (f *hostFile) Write(p []byte) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	if err := f.files.WriteAt(f.ctx, f.path, f.offset, p); err != nil {
		return 0, err
	}
	f.offset += int64(len(p))
	return len(p), nil
}

// line is a line of a session file.
type line struct {
	text  string // without its padding and ending; only its beginning if it is longer than proc.MaxLine
	size  int64  // in the file
	ended bool
}

func (l line) blank() bool { return strings.TrimSpace(l.text) == "" }

// whole reports whether the line is a record, and not a torn piece of one.
func (l line) whole() bool { return strings.HasPrefix(l.text, "{") && jsonscan.Valid(l.text) }

func lines(ctx context.Context, r io.Reader) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		buffered := bufio.NewReaderSize(r, 64<<10)
		for {
			l, err := readLine(buffered)
			if err == nil {
				err = ctx.Err()
			}
			if err == nil && l.size == 0 || !yield(l, err) || err != nil || !l.ended {
				return
			}
		}
	}
}

func readLine(r *bufio.Reader) (line, error) {
	var l line
	var parts []string // joined once, as growing one buffer would allocate a long line five times over
	for {
		part, err := r.ReadSlice('\n')
		l.size += int64(len(part))
		if l.size <= proc.MaxLine {
			parts = append(parts, string(part))
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		l.text, l.ended = strings.TrimLeft(strings.TrimRight(strings.Join(parts, ""), "\r\n"), agent.LinePadding), err == nil
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return l, err
	}
}
