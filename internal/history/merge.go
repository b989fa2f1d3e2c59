package history

import (
	"bufio"
	"context"
	"hash/maphash"
	"io"
	"path/filepath"
	"strings"

	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/proc"
)

// merge takes in a file that is no longer what was read: truncated, damaged,
// or deleted and begun again. The copy keeps all it has, and gains the lines that are new.
func (m *mirror) merge(ctx context.Context, c *copied, file proc.FileInfo) error {
	if !isLines(c) {
		return m.replace(ctx, c, file)
	}
	known := inventory{seed: maphash.MakeSeed(), chain: m.chain(), lines: map[uint64]bool{}, ids: map[uint64]struct{}{}}
	for l, err := range lines(ctx, m.open(c, 0)) {
		if err != nil {
			return err
		}
		if l.whole() {
			known.add(l.text, false)
		}
	}
	if err := m.endLine(c); err != nil {
		return err
	}

	var read fingerprinter
	var mended bool
	out := inCommits(m.commit, m.copyOf(c))
	for l, err := range lines(ctx, io.TeeReader(m.read(ctx, file.Path), &read)) {
		if err != nil {
			return err
		}
		text := l.text
		if l.whole() {
			if known.has(text) {
				continue
			}
			text = known.link(text)
			mended = mended || text != l.text
			known.add(text, true)
			m.noteRecord([]byte(text))
		} else if l.ended {
			continue
		}
		if l.ended {
			text += "\n" // else the CLI is still writing it, and the rest will follow
		}
		if _, err := out.WriteString(text); err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	c.fingerprint, c.Short = read.fingerprint, mended || known.anyUnseen()
	// What was written between the last read and the damage is gone. A chain shows whether there was any.
	switch {
	case c != m.Files[0] || !c.Short:
		return nil
	case mended:
		return m.noteBreak()
	case known.branched: // it went on from an old copy, and the CLI will follow only that branch
		m.lack(0)
		return nil
	case known.grew:
		return nil
	default:
		return m.noteGap()
	}
}

// noteBreak records that lines are certainly lost. They may be the end of the last turn that was compared.
func (m *mirror) noteBreak() error {
	from, err := m.beforePrompt(m.Covered)
	if err == nil && m.block.LastSeq > 0 {
		m.lack(from)
	}
	return err
}

// replace takes in a side file that is not a log, and was written anew.
func (m *mirror) replace(ctx context.Context, c *copied, file proc.FileInfo) error {
	c.Short = file.Size < c.Size
	if c.Short {
		return nil
	}
	c.fingerprint = fingerprint{}
	if err := m.commit(m.copyOf(c).Remove); err != nil {
		return err
	}
	_, err := m.extend(ctx, c, file)
	return err
}

func isLines(c *copied) bool { return filepath.Ext(c.Path) == ".jsonl" }

// endLine keeps what comes next in a copy apart from a torn line at its end.
func (m *mirror) endLine(c *copied) error {
	file := m.copyOf(c)
	size, err := file.Size(m.deps.DB.Read)
	if err != nil || size == 0 {
		return err
	}
	last, err := io.ReadAll(file.Open(m.deps.DB.Read, size-1))
	if err != nil || string(last) == "\n" {
		return err
	}
	return m.commit(func(tx *db.Tx) error { return file.Append(tx, []byte("\n")) })
}

// inCommits returns a writer to the end of a file, which commits in bounded pieces.
func inCommits(commit committer, file filestore.File) *bufio.Writer {
	return bufio.NewWriterSize(writerFunc(func(p []byte) (int, error) {
		p = p[:min(len(p), commitSize)] // bufio calls again with the rest
		return len(p), commit(func(tx *db.Tx) error { return file.Append(tx, p) })
	}), readSize)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// inventory is the lines of a copy, by their hashes.
type inventory struct {
	seed  maphash.Seed
	chain agent.Chained
	lines map[uint64]bool // whether the CLI's file has it too
	ids   map[uint64]struct{}
	last  string // the newest id
	// The CLI's file has added to the chain, and if it has branched, not at its end.
	grew, branched bool
}

func (v *inventory) hash(s string) uint64 { return maphash.String(v.seed, s) }

func (v *inventory) add(text string, fromFile bool) {
	if !fromFile {
		v.lines[v.hash(text)] = false
	}
	if id, parent := links(v.chain, text); id != "" {
		v.branched = v.branched || fromFile && !v.grew && parent.Str != v.last
		v.ids[v.hash(id)], v.last, v.grew = struct{}{}, strings.Clone(id), fromFile
	}
}

// has reports whether the copy holds a line of the CLI's file, or another version of it.
func (v *inventory) has(text string) bool {
	if _, ok := v.lines[v.hash(text)]; ok {
		v.lines[v.hash(text)] = true
		return true
	}
	id, _ := links(v.chain, text)
	_, ok := v.ids[v.hash(id)]
	return ok && !v.grew
}

// link joins a line whose parent is lost to the newest that is not.
func (v *inventory) link(text string) string {
	_, parent := links(v.chain, text)
	if _, ok := v.ids[v.hash(parent.Str)]; ok || parent.Str == "" {
		return text
	}
	return withParent(text, parent, v.last)
}

func (v *inventory) anyUnseen() bool {
	for _, seen := range v.lines {
		if !seen {
			return true
		}
	}
	return false
}
