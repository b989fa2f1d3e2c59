package blocks

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/wake"
)

const (
	// pace is the least time between two rounds of changes to one watcher.
	pace = 100 * time.Millisecond
	// changesAtOnce bounds the blocks that are loaded together.
	changesAtOnce = 1000
)

// feed tells those who wait that a block has changed. It passes on ids only:
// what a slow reader never asks for is never loaded.
type feed struct {
	mu       *sync.Mutex
	watchers map[*Watcher]struct{}
	waiters  map[string]map[chan struct{}]struct{} // by block
	copies   *copies
}

func newFeed() feed {
	return feed{mu: &sync.Mutex{}, watchers: map[*Watcher]struct{}{}, waiters: map[string]map[chan struct{}]struct{}{}, copies: &copies{}}
}

// Changes is blocks as they are now, and the ids of those that are gone.
type Changes struct {
	Changed []*Block `json:"changed" nullable:"false"`
	Deleted []string `json:"deleted" nullable:"false"`
}

// Empty reports whether there is nothing to tell.
func (c Changes) Empty() bool { return len(c.Changed)+len(c.Deleted) == 0 }

// View narrows changes to those of a filtered list that a client holds.
type View struct {
	filter Filter
	listed map[string]bool
}

// NewView returns the view of a client that has nothing yet.
func NewView(filter Filter) *View { return &View{filter: filter, listed: map[string]bool{}} }

// Narrow keeps the blocks that match the filter and, one last time, each that has ceased to.
func (v *View) Narrow(changes Changes) Changes {
	changes.Changed = slices.DeleteFunc(changes.Changed, func(b *Block) bool { return !v.shows(b.ID, traitsOf(b)) })
	for _, id := range changes.Deleted {
		delete(v.listed, id)
	}
	return changes
}

// shows reports whether the client is to hear of a block's change, and notes whether it then holds the block.
func (v *View) shows(id string, now traits) bool {
	if v.filter.matches(now) {
		v.listed[id] = true
		return true
	}
	wasListed := v.listed[id]
	delete(v.listed, id)
	return wasListed
}

func (v *View) showsCopy(c *blockCopy) bool {
	if c.deleted() {
		delete(v.listed, c.id)
		return true
	}
	return v.shows(c.id, c.traits)
}

// Watcher collects the changes to blocks for one client.
type Watcher struct {
	store   *Store
	batchID string
	woken   chan<- struct{}

	// sent has the copy of each block that TakePatches last gave, since the copies were last emptied.
	sent      map[string]tick
	sentSince tick

	// guarded by feed.mu
	dirty    map[string]tick // when each last changed
	timer    *time.Timer     // running while changes wait for their turn
	nextTake time.Time
}

// Watch starts collecting changes. Those of a batch's items are left out, unless batchID is that batch's or "any".
// When some are due, woken gets a value if it has room: at once the first time, and then at most once in 100 ms.
func (s *Store) Watch(batchID string, woken chan<- struct{}) *Watcher {
	w := &Watcher{store: s, batchID: batchID, woken: woken, dirty: map[string]tick{}}
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	s.feed.watchers[w] = struct{}{}
	return w
}

// Close stops collecting.
func (w *Watcher) Close() {
	w.store.feed.mu.Lock()
	delete(w.store.feed.watchers, w)
	last := len(w.store.feed.watchers) == 0
	if w.timer != nil {
		w.timer.Stop()
	}
	w.store.feed.mu.Unlock()
	if last {
		w.store.feed.copies.empty()
	}
}

// Take yields the changes that are due, if any.
//
// Deprecated: it reads each block anew for each watcher. Use TakeWhole.
func (w *Watcher) Take() iter.Seq2[Changes, error] {
	return func(yield func(Changes, error) bool) {
		for ids := range slices.Chunk(slices.Collect(maps.Keys(w.due())), changesAtOnce) {
			changes, err := loadChanges(w.store.db.Read, ids)
			if (err != nil || !changes.Empty()) && !yield(changes, err) {
				return
			}
		}
	}
}

func (w *Watcher) due() map[string]tick {
	w.store.feed.mu.Lock()
	defer w.store.feed.mu.Unlock()
	if len(w.dirty) == 0 || time.Now().Before(w.nextTake) {
		return nil
	}
	due := w.dirty
	w.dirty, w.nextTake = map[string]tick{}, time.Now().Add(pace)
	return due
}

func loadChanges(r db.Reader, ids []string) (changes Changes, err error) {
	list := string(event.JSON(ids))
	changes.Deleted = []string{}
	if changes.Changed, err = query(r, `WHERE id IN (SELECT value FROM json_each(?)) ORDER BY n`, list); err != nil {
		return changes, err
	}
	if len(changes.Changed) < len(ids) {
		err = r.Select(&changes.Deleted, `SELECT value FROM json_each(?) WHERE value NOT IN (SELECT id FROM blocks)`, list)
	}
	return changes, db.While("find the blocks that were deleted", err)
}

func (w *Watcher) mark(id string, at tick) {
	first := len(w.dirty) == 0
	w.dirty[id] = at
	if !first {
		return
	}
	if wait := time.Until(w.nextTake); wait > 0 {
		w.timer = time.AfterFunc(wait, func() { wake.Up(w.woken) })
	} else {
		wake.Up(w.woken)
	}
}

// Await calls done at once, and again after each change to a block or its
// messages, until it returns true or an error.
func (s *Store) Await(ctx context.Context, id string, done func() (bool, error)) error {
	changed := make(chan struct{}, 1)
	defer s.Notify(id, changed)()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Notify gives woken a value, if it has room, after each change to a block or its messages.
func (s *Store) Notify(id string, woken chan struct{}) (stop func()) {
	f := s.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.waiters[id] == nil {
		f.waiters[id] = map[chan struct{}]struct{}{}
	}
	f.waiters[id][woken] = struct{}{}
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.waiters[id], woken)
		if len(f.waiters[id]) == 0 {
			delete(f.waiters, id)
		}
	}
}

func (s *Store) announce(tx *db.Tx, b *Block) {
	id, batchID := b.ID, b.BatchID
	tx.OnCommit(func() {
		s.feed.mu.Lock()
		defer s.feed.mu.Unlock()
		now := s.feed.copies.now()
		for w := range s.feed.watchers {
			if batchID == nil || *batchID == w.batchID || w.batchID == anyBatch {
				w.mark(id, now)
			}
		}
		for waiter := range s.feed.waiters[id] {
			wake.Up(waiter)
		}
	})
}
