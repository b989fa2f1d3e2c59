package history

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/proc"
)

// commitSize is about the most that one commit holds.
const commitSize = 1 << 20

// mirror is a block's copy of one of its CLI sessions. It only ever grows.
type mirror struct {
	site
	state
	deps      Deps
	block     *blocks.Block
	sessionID string
	saved     []byte // state as it is stored
	title     string // what the CLI calls a session that has just been adopted
	found     bool   // the CLI has the main file
}

// Mirror copies what the CLI's files have gained, and adds to the transcript
// any turns that were made in a terminal. It is cheap when nothing has changed.
func (h *History) Mirror(ctx context.Context, blockID string) error {
	return h.withMirror(ctx, blockID, "", func(m *mirror) error { return m.update(ctx, glance) })
}

// MirrorExit is Mirror for a process that has exited, which is yet to be stored.
func (h *History) MirrorExit(ctx context.Context, blockID string) error {
	return h.withMirror(ctx, blockID, "", func(m *mirror) error { return m.update(ctx, atExit) })
}

// Outdated reports whether a block's live process may lack some of its past:
// turns that Mirror has found, or a record whose prompt was cancelled.
func (h *History) Outdated(blockID string) (bool, error) {
	b, err := blocks.Get(h.deps.DB.Read, blockID)
	if err != nil {
		return false, err
	}
	m := mirror{deps: h.deps, block: b, sessionID: b.SessionID()}
	if err := m.load(); err != nil || m.Outdated != "" && m.Outdated == b.Private.Process {
		return err == nil, err
	}
	return recordUnanswered(h.deps.DB.Read, b)
}

// withMirror runs fn on the mirror of a session, by default the block's own.
// It does nothing if there is no session, or the agent's files are unknown.
func (h *History) withMirror(ctx context.Context, blockID, sessionID string, fn func(*mirror) error) error {
	unlock, err := h.mirrors.Lock(ctx, blockID)
	if err != nil {
		return err
	}
	defer unlock()
	b, err := blocks.Get(h.deps.DB.Read, blockID)
	if err != nil {
		return err
	}
	m := &mirror{deps: h.deps, block: b, sessionID: cmp.Or(sessionID, sessionOf(b.Conversation()))}
	if m.sessionID == "" || b.Kind != blocks.Session {
		return nil
	}
	if _, err := h.deps.Agents.Get(b.Agent); err != nil && sessionID == "" {
		return nil //nolint:nilerr // its profile has been removed, which its next message reports
	}
	if m.site, err = h.site(ctx, b.Agent, b.Worker); err != nil || m.store == nil {
		return err
	}
	if err := m.load(); err != nil {
		return err
	}
	if len(m.Files) == 0 {
		m.begin(ctx)
	}
	return fn(m)
}

// begin sets up the mirror of a session that is new, or has just been adopted.
func (m *mirror) begin(ctx context.Context) {
	m.BlockCwd = cmp.Or(m.resolve(ctx, m.block.Cwd), m.block.Cwd)
	m.Cwd, m.Foreign = m.BlockCwd, m.block.LastSeq == 0
	if m.Foreign {
		summary, _ := m.find(ctx, m.ref()) // pull meets the same failure, and reports it
		if !beginsWithRecord(summary.Title) {
			m.title = summary.Title
		}
		m.Cwd = cmp.Or(summary.Cwd, m.Cwd)
		if m.resolve(ctx, m.Cwd) == "" {
			m.BlockCwd = m.Cwd // nobody can go on there, so the files move before the first turn
		}
	}
}

func (m *mirror) ref() agent.SessionRef { return agent.SessionRef{ID: m.sessionID, Cwd: m.Cwd} }

// generation begins the name of every copy.
func (m *mirror) generation() string { return fmt.Sprintf("mirror/%s/%d/", m.sessionID, m.Generation) }

func (m *mirror) copyOf(c *copied) filestore.File {
	return filestore.File{BlockID: m.block.ID, Name: fmt.Sprint(m.generation(), slices.Index(m.Files, c))}
}

func (m *mirror) main() filestore.File { return m.copyOf(m.Files[0]) }

// open reads a copy from an offset on.
func (m *mirror) open(c *copied, from int64) io.Reader {
	stored := m.copyOf(c).Open(m.deps.DB.Read, from)
	if c.limit > 0 {
		return io.LimitReader(stored, c.limit-from)
	}
	return stored
}

// occasion is why a mirror is brought up to date.
type occasion int

const (
	glance       occasion = iota // only the ends of the files are read
	atExit                       // the same, and the process will write no more
	beforeResume                 // the main file is checked whole, as a CLI is about to read it whole
)

// update brings the copies, and then the transcript, up to date with the CLI's files.
func (m *mirror) update(ctx context.Context, why occasion) error {
	before := m.block
	if err := m.pull(ctx, why); err != nil || len(m.Files) == 0 {
		return err
	}
	// An agent is given a prompt only once it is stored, so a block read after
	// the files knows of every turn of its own that is in them.
	var err error
	if m.block, err = blocks.Get(m.deps.DB.Read, before.ID); err != nil {
		return err
	}
	atRest := before.Private.Turn == nil || why == atExit
	if (atRest || before.Private.Process == "") && !m.found && !m.Unplaced {
		if err := m.noteGap(); err != nil {
			return err
		}
	}
	if err := m.catchUp(ctx); err != nil {
		return err
	}
	if atRest {
		m.Covered = max(m.Covered, before.LastSeq)
	}
	if why == beforeResume {
		if err := m.checkChain(ctx); err != nil {
			return err
		}
		if err := m.audit(ctx); err != nil {
			return err
		}
	}
	if before.Private.Turn == nil && before.Private.Cut == nil && m.block.Private.Turn == nil {
		m.TurnStart = m.Imported
	}
	return m.save()
}

// updateIfReadable is update, before a resume, for a caller that can do with the copies if the CLI's files cannot be read.
func (m *mirror) updateIfReadable(ctx context.Context) error {
	if err := m.update(ctx, beforeResume); !isFileFault(ctx, err) {
		return err
	}
	return nil
}

// noteGap records that whatever the agent has said since the last comparison may not be in the files.
func (m *mirror) noteGap() error {
	spoke, err := m.logHas(m.Covered, isAnswer)
	if spoke {
		m.lack(m.Covered)
	}
	return err
}

// lack records that the files miss something of the transcript after an event.
func (m *mirror) lack(after int64) {
	if m.Lacks == nil || after < *m.Lacks {
		m.Lacks = &after
	}
}

// pull copies what each of the CLI's files has gained.
func (m *mirror) pull(ctx context.Context, why occasion) error {
	files, err := m.store.Locate(ctx, m.host, m.root, m.ref())
	if err != nil {
		return err
	}
	if len(files) > 0 && m.isOldFormat(files[0]) {
		m.found = false
		return m.convert(ctx, files[0])
	}
	present := map[*copied]bool{}
	for i, file := range files {
		c, err := m.entry(i == 0, file)
		if err != nil {
			return err
		}
		err = m.pullFile(ctx, c, file, why == beforeResume && i == 0)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		present[c] = err == nil
	}
	m.found = len(files) > 0 && present[m.Files[0]]
	if m.found && why == beforeResume {
		for _, c := range m.Files {
			c.Short = c.Short || !present[c]
		}
	}
	return nil
}

// entry returns the state of a file, wherever it was last seen.
func (m *mirror) entry(main bool, file proc.FileInfo) (*copied, error) {
	path, err := filepath.Rel(m.root, file.Path)
	if err != nil {
		return nil, err
	}
	if len(m.Files) == 0 { // turns before the latest may be another session's
		if m.Audited.Seq, err = m.beforePrompt(m.block.LastSeq); err != nil {
			return nil, err
		}
	}
	i := 0
	if !main {
		i = slices.IndexFunc(m.Files, func(c *copied) bool {
			return c != m.Files[0] && filepath.Base(c.Path) == filepath.Base(path)
		})
	}
	if i < 0 || len(m.Files) == 0 {
		i, m.Files = len(m.Files), append(m.Files, &copied{})
	}
	m.Files[i].Path = path
	return m.Files[i], nil
}

func (m *mirror) pullFile(ctx context.Context, c *copied, file proc.FileInfo, whole bool) error {
	// Even a file that is seen for the first time may have lost its beginning.
	intact := c.Size <= file.Size && (c.Size > 0 || c != m.Files[0] || m.Foreign || m.chain() == nil)
	var err error
	if intact && whole {
		intact, err = c.matches(m.read(ctx, file.Path))
	}
	if intact && err == nil && (c.Size < file.Size || !c.ModTime.Equal(file.ModTime)) {
		intact, err = m.extend(ctx, c, file)
	}
	if !intact && err == nil {
		err = m.merge(ctx, c, file)
	}
	c.ModTime = file.ModTime
	return err
}

// extend copies the end of a file, as long as it follows what was read before.
func (m *mirror) extend(ctx context.Context, c *copied, file proc.FileInfo) (follows bool, err error) {
	for {
		overlap := min(c.Size, endSize)
		data, err := m.host.ReadAt(ctx, file.Path, c.Size-overlap, int(overlap+min(file.Size-c.Size, commitSize)))
		if err = cmp.Or(err, ctx.Err()); err != nil || !c.endsWith(data[:min(int(overlap), len(data))]) {
			return false, err
		}
		gained := data[overlap:]
		if len(gained) == 0 {
			return true, nil
		}
		c.add(gained, data)
		m.noteRecord(gained)
		if err := m.commit(func(tx *db.Tx) error { return m.copyOf(c).Append(tx, gained) }); err != nil || c.Size >= file.Size {
			return true, err
		}
	}
}

// noteRecord forgets what the files lack once they have gained the record of it.
func (m *mirror) noteRecord(gained []byte) {
	if m.Lacks != nil && bytes.Contains(gained, []byte(gapLabel(*m.Lacks))) {
		m.Lacks = nil
	}
}
