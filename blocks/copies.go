package blocks

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

const (
	// maxCopyBytes bounds the copies. Past it they all go, and each block's next change is sent whole.
	maxCopyBytes = 8 << 20
	// fieldBytes is about what a field, or a copy without any, takes beside its text.
	fieldBytes = 48
)

// Update is a change to one block, as JSON that watchers share.
type Update struct {
	Kind UpdateKind
	JSON string
}

// UpdateKind says what an Update holds.
type UpdateKind int

// The kinds of update.
const (
	// Whole is a block.
	Whole UpdateKind = iota
	// Patch is a block's id, and those of its top-level fields that may differ from the watcher's last update of it.
	Patch
	// Deleted is the id of a block that is gone.
	Deleted
)

// WriteUpdates writes the updates of one kind as a JSON array.
func WriteUpdates(out *bytes.Buffer, kind UpdateKind, updates []Update) {
	out.WriteByte('[')
	separator := ""
	for _, update := range updates {
		if update.Kind == kind {
			out.WriteString(separator)
			out.WriteString(update.JSON)
			separator = ","
		}
	}
	out.WriteByte(']')
}

// TakeWhole yields the changes that are due, if any. A change is read and encoded once, however many watchers take it.
func (w *Watcher) TakeWhole() iter.Seq2[[]Update, error] { return w.take(nil, (*blockCopy).whole) }

// TakeInView is TakeWhole, narrowed as by View.Narrow. A round may then be empty.
func (w *Watcher) TakeInView(v *View) iter.Seq2[[]Update, error] {
	return w.take(v, (*blockCopy).whole)
}

// TakePatches is TakeWhole, but gives a Patch where it can. A block's first update is never one.
func (w *Watcher) TakePatches() iter.Seq2[[]Update, error] { return w.take(nil, w.patch) }

func (w *Watcher) take(v *View, update func(*blockCopy) Update) iter.Seq2[[]Update, error] {
	return func(yield func([]Update, error) bool) {
		due := w.due()
		for ids := range slices.Chunk(slices.Collect(maps.Keys(due)), changesAtOnce) {
			current, err := w.store.feed.copies.get(w.store.db.Read, ids, due)
			if v != nil {
				current = slices.DeleteFunc(current, func(c *blockCopy) bool { return !v.showsCopy(c) })
			}
			updates := make([]Update, len(current))
			for i, c := range current {
				updates[i] = update(c)
			}
			if !yield(updates, err) || err != nil {
				return
			}
		}
	}
}

func (w *Watcher) patch(c *blockCopy) Update {
	if w.sentSince < c.emptiedAt || w.sent == nil {
		w.sent, w.sentSince = map[string]tick{}, c.emptiedAt
	}
	had := w.sent[c.id]
	w.sent[c.id] = c.readAt
	if c.deleted() || had < c.patchesFrom {
		return c.whole()
	}
	return Update{Patch, c.patchFrom(had)}
}

// tick orders commits and reads. No two have the same, and none has zero.
type tick int64

// copies holds the blocks that watchers last took, as JSON.
type copies struct {
	clock atomic.Int64

	mu        sync.Mutex // held while reading, so that only the first who needs a block reads it
	byID      map[string]*blockCopy
	bytes     int
	emptiedAt tick
}

func (s *copies) now() tick { return tick(s.clock.Add(1)) }

func (s *copies) empty() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byID = nil
}

// get returns a copy of each block that was read after its change, oldest block first.
func (s *copies) get(r db.Reader, ids []string, changedAt map[string]tick) ([]*blockCopy, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID == nil {
		s.byID, s.bytes, s.emptiedAt = map[string]*blockCopy{}, 0, s.now()
	}
	var stale []string
	for _, id := range ids {
		if c := s.byID[id]; c == nil || c.readAt < changedAt[id] {
			stale = append(stale, id)
		}
	}
	if len(stale) > 0 {
		if err := s.read(r, stale); err != nil {
			return nil, fmt.Errorf("read the blocks that changed: %w", err)
		}
	}
	current := make([]*blockCopy, len(ids))
	for i, id := range ids {
		current[i] = s.byID[id]
	}
	slices.SortFunc(current, func(a, b *blockCopy) int { return cmp.Compare(a.n, b.n) })
	if s.bytes > maxCopyBytes {
		s.byID = nil
	}
	return current, nil
}

func (s *copies) read(r db.Reader, ids []string) error {
	now := s.now()
	var rows []row
	if err := r.Select(&rows, selectBlocks+`WHERE id IN (SELECT value FROM json_each(?))`, string(event.JSON(ids))); err != nil {
		return err
	}
	for _, stored := range rows {
		b, err := stored.decode(r)
		if err != nil {
			return err
		}
		c := &blockCopy{id: stored.ID, n: stored.N, json: string(event.JSON(b)), traits: traitsOf(b), readAt: now}
		c.compare(s.byID[c.id])
		s.put(c)
	}
	for _, id := range ids {
		if c := s.byID[id]; c == nil || c.readAt != now {
			s.put(&blockCopy{id: id, json: string(event.JSON(id)), readAt: now})
		}
	}
	return nil
}

func (s *copies) put(c *blockCopy) {
	if former := s.byID[c.id]; former != nil {
		s.bytes -= former.size()
	}
	c.emptiedAt = s.emptiedAt
	s.byID[c.id] = c
	s.bytes += c.size()
}

// blockCopy is a block's JSON at one moment or, once it is deleted, its id's.
type blockCopy struct {
	id     string
	n      int64
	json   string
	fields []field
	traits traits
	readAt tick
	// emptiedAt is that of the copies that it was put in.
	emptiedAt tick
	// patchesFrom is the earliest copy that a patch can bring up to this one.
	patchesFrom tick
	// lastPatch is kept because most watchers have the same copy as the one before them.
	lastPatch atomic.Pointer[patch]
}

type field struct {
	name, value string // as JSON
	changedAt   tick
}

type patch struct {
	from tick
	json string
}

func (c *blockCopy) deleted() bool { return len(c.fields) == 0 }

func (c *blockCopy) size() int { return len(c.json) + fieldBytes*(1+len(c.fields)) }

func (c *blockCopy) whole() Update {
	if c.deleted() {
		return Update{Deleted, c.json}
	}
	return Update{Whole, c.json}
}

// compare finds the fields, and when each last changed. No patch can say that
// a field has gone, since null is a value, so after that everyone starts anew.
func (c *blockCopy) compare(former *blockCopy) {
	left := map[string]field{}
	if former != nil {
		for _, f := range former.fields {
			left[f.name] = f
		}
	}
	c.fields = make([]field, 0, len(left))
	for name, value := range gjson.Parse(c.json).ForEach {
		f := field{name.Raw, value.Raw, c.readAt}
		if was := left[f.name]; was.value == f.value {
			f.changedAt = was.changedAt
		}
		delete(left, f.name)
		c.fields = append(c.fields, f)
	}
	c.patchesFrom = c.readAt
	if former != nil && !former.deleted() && len(left) == 0 {
		c.patchesFrom = former.patchesFrom
	}
}

func (c *blockCopy) patchFrom(had tick) string {
	if last := c.lastPatch.Load(); last != nil && last.from == had {
		return last.json
	}
	var members []string
	for _, f := range c.fields {
		if f.changedAt > had || f.name == `"id"` {
			members = append(members, f.name+":"+f.value)
		}
	}
	made := &patch{had, "{" + strings.Join(members, ",") + "}"}
	c.lastPatch.Store(made)
	return made.json
}
