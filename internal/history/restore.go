package history

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// Resumption says what it took to make a session ready to resume.
type Resumption struct {
	// Restored says that a file was put back.
	Restored bool
	// Missing is a record of turns that the transcript has and the CLI's file
	// lacks, to go before the next prompt. It is usually empty.
	Missing string
}

// Reconcile makes the CLI's files and the transcript agree before a session is
// resumed. A file that has simply gone is left for the CLI to reject.
func (h *History) Reconcile(ctx context.Context, b *blocks.Block) (Resumption, error) {
	var r Resumption
	owed, err := recordUnanswered(h.deps.DB.Read, b)
	if err != nil {
		return r, err
	}
	err = h.withMirror(ctx, b.ID, "", func(m *mirror) (err error) {
		err = m.update(ctx, beforeResume)
		if err == nil {
			r.Restored, err = m.repair(ctx)
		}
		if err != nil && !isFileFault(ctx, err) {
			return err
		}
		if err != nil {
			m.deps.Log.Warn().Err(err).Str("block", b.ID).Msg("the session file could not be checked or repaired")
			r.Restored = false
			if len(m.Files) > 0 && m.Files[0].Short {
				m.lack(0)
			}
		}
		m.renew(ctx)
		if r.Missing, err = m.missing(ctx); err != nil || !owed || len(m.Files) == 0 {
			return err
		}
		saved, err := m.holds(ctx, 0, func(ev event.Event) bool { return beginsWithRecord(ev.Text.String()) })
		owed = !saved
		return err
	})
	if err == nil && owed {
		r.Missing, err = h.deps.pendingRecord(ctx, b, 0, continuationPreface)
	}
	return r, err
}

// Restore puts back a session that the CLI has rejected. Restored is false if
// the mirror holds no conversation, or cannot be written where the CLI looks.
func (h *History) Restore(ctx context.Context, b *blocks.Block, sessionID string) (Resumption, error) {
	var r Resumption
	err := h.withMirror(ctx, b.ID, sessionID, func(m *mirror) (err error) {
		if err := m.updateIfReadable(ctx); err != nil {
			return err
		}
		if usable, err := m.usable(ctx); err != nil || !usable {
			return err
		}
		if err := m.placeAll(ctx); isFileFault(ctx, err) {
			m.deps.Log.Warn().Err(err).Str("block", b.ID).Msg("the session file could not be restored")
			return nil
		} else if err != nil {
			return err
		}
		m.renew(ctx)
		r.Restored = true
		r.Missing, err = m.missing(ctx)
		return err
	})
	return r, err
}

// isFileFault tells a failure that lies in the CLI's files from one that may
// pass, and for which no conversation should be given up.
func isFileFault(ctx context.Context, err error) bool {
	_, ours := errors.AsType[*fault.Error](err)
	return err != nil && !ours && ctx.Err() == nil && !errors.Is(err, proc.ErrUnreachable)
}

// usable reports whether the mirror holds a conversation, and not only a CLI's first bookkeeping.
func (m *mirror) usable(ctx context.Context) (bool, error) {
	if len(m.Files) == 0 {
		return false, nil
	}
	return m.holds(ctx, 0, func(ev event.Event) bool { return ev.Type != event.TypeRaw && ev.Type != event.TypeNotice })
}

// repair writes the files that hold less than their copies, or belong somewhere else by now.
func (m *mirror) repair(ctx context.Context) (restored bool, err error) {
	if len(m.Files) == 0 {
		return false, nil
	}
	restored = m.found && m.Files[0].Short
	if m.misplaced(ctx) {
		return restored, m.placeAll(ctx)
	}
	for _, c := range m.Files {
		if m.found && c.Short {
			if err := m.place(ctx, c); err != nil {
				return false, err
			}
		}
	}
	return restored, m.save()
}

// misplaced reports whether the files are yet to be written for the block's directory.
func (m *mirror) misplaced(ctx context.Context) bool {
	return m.Unplaced || m.found && m.destination(ctx).Cwd != m.BlockCwd
}

// destination is the session as a process started now would look for it.
func (m *mirror) destination(ctx context.Context) agent.SessionRef {
	return agent.SessionRef{ID: m.sessionID, Cwd: cmp.Or(m.resolve(ctx, m.block.Cwd), m.BlockCwd)}
}

// placeAll writes every file where the CLI will look for it.
func (m *mirror) placeAll(ctx context.Context) error {
	old, to := *m, m.destination(ctx)
	var err error
	if m.Files, err = old.entriesFor(ctx, to); err != nil {
		return err
	}
	if to != old.ref() {
		m.Cwd = to.Cwd
		m.Generation++
		// Until the new copies are whole, the state that is stored is the old one.
		if err := old.commit(m.dropCopies); err != nil {
			return err
		}
		if err := old.rekeyInto(ctx, m, old.commit); err != nil {
			return err
		}
	}
	for _, c := range slices.Backward(m.Files) { // the main file last, as it makes the session exist
		if err := m.place(ctx, c); err != nil {
			return err
		}
	}
	m.BlockCwd, m.Unplaced, m.found = to.Cwd, false, true
	if err := m.commit(func(tx *db.Tx) error {
		if m.Generation == old.Generation {
			return nil
		}
		return old.dropCopies(tx)
	}); err != nil || !old.found {
		return err
	}
	for i, c := range old.Files { // a CLI may refuse an id that it finds twice
		if c.Path != m.Files[i].Path {
			if err := m.host.Remove(ctx, filepath.Join(m.root, c.Path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

func (m *mirror) dropCopies(tx *db.Tx) error {
	return filestore.RemoveFiles(tx, m.block.ID, m.generation())
}

// entriesFor returns the files that a session would have if it were another, or somewhere else.
func (m *mirror) entriesFor(ctx context.Context, to agent.SessionRef) ([]*copied, error) {
	entries := make([]*copied, len(m.Files))
	for i, c := range m.Files {
		path, err := m.store.Place(ctx, m.host, m.root, c.Path, m.ref(), to)
		if err == nil {
			path, err = filepath.Rel(m.root, path)
		}
		if err != nil {
			return nil, err
		}
		entries[i] = &copied{Path: path}
	}
	return entries, nil
}

// rekeyInto fills another mirror with these copies, as they read in its session.
func (m *mirror) rekeyInto(ctx context.Context, to *mirror, commit committer) error {
	for i, c := range m.Files {
		out := inCommits(commit, to.copyOf(to.Files[i]))
		if err := m.writeCopy(ctx, out, c, to.ref()); err != nil {
			return err
		}
	}
	size, err := to.main().Size(m.deps.DB.Read)
	to.Imported, to.TurnStart, to.Audited.Offset, to.Torn = size, size, size, 0
	to.Linked = link{Offset: size, ID: m.Linked.ID}
	return err
}

// writeCopy writes out a copy for the given session, less any torn lines, and joined up where lines are lost.
func (m *mirror) writeCopy(ctx context.Context, out *bufio.Writer, c *copied, to agent.SessionRef) error {
	if !isLines(c) {
		_, err := io.Copy(out, m.open(c, 0))
		return cmp.Or(err, out.Flush())
	}
	lost, _, err := m.bridges(ctx, c, link{})
	if err != nil {
		return err
	}
	for l, err := range lines(ctx, m.open(c, 0)) {
		if err != nil {
			return err
		}
		if !l.whole() {
			continue
		}
		if len(lost) > 0 {
			if _, parent := links(m.chain(), l.text); lost[parent.Str].ID != "" {
				l.text = withParent(l.text, parent, lost[parent.Str].ID)
			}
		}
		if to != m.ref() {
			l.text = m.store.Rekey(l.text, m.ref(), to)
		}
		if _, err := out.WriteString(l.text + "\n"); err != nil {
			return err
		}
	}
	return out.Flush()
}

// place writes one file from its copy. The CLI never sees half of it.
func (m *mirror) place(ctx context.Context, c *copied) error {
	path := filepath.Join(m.root, c.Path)
	temporary := filepath.Join(filepath.Dir(path), ".belay-"+m.block.ID)
	var written fingerprinter
	out := bufio.NewWriterSize(io.MultiWriter(&hostFile{ctx: ctx, files: m.host, path: temporary}, &written), readSize)
	err := m.host.WriteAt(ctx, temporary, 0, nil)
	if err == nil {
		err = m.writeCopy(ctx, out, c, m.ref())
	}
	if err == nil {
		err = m.host.Rename(ctx, temporary, path)
	}
	if err != nil {
		_ = m.host.Remove(context.WithoutCancel(ctx), temporary) // it may never have been made
		return err
	}
	c.fingerprint, c.Short = written.fingerprint, false
	if isLines(c) {
		return m.endLine(c)
	}
	return nil
}

// missing returns the record of what the files lack, if they lack anything.
func (m *mirror) missing(ctx context.Context) (string, error) {
	if m.Lacks == nil {
		return "", nil
	}
	return m.deps.pendingRecord(ctx, m.block, *m.Lacks, gapPreface+" ("+gapLabel(*m.Lacks)+")")
}

// pendingRecord returns the record of the events from after up to the message in hand.
func (d Deps) pendingRecord(ctx context.Context, b *blocks.Block, after int64, preface string) (string, error) {
	r, files := d.DB.Read, d.findAttached(ctx, b)
	inHand, err := blocks.RunningMessages(r, b.ID)
	if err != nil {
		return "", err
	} else if len(inHand) > 0 {
		return buildRecord(r, b.ID, after, inHand[0].Seq, preface, files)
	}
	last, err := filestore.LastSeq(r, b.ID)
	if err != nil {
		return "", err
	}
	return buildRecord(r, b.ID, after, last+1, preface, files)
}
