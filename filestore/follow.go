package filestore

import (
	"math"
	"slices"
	"weak"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/wake"
)

// maxDelta is the most text in one Delta.
const maxDelta = 64 << 10

// Draft is the text so far of an unfinished item.
type Draft struct {
	Item string
	Kind event.Type
	Text string
	// Attempt rises each time that the text starts again.
	Attempt int
}

// Delta extends a draft or, with Replace, starts it again.
type Delta struct {
	Item    string     `json:"item"`
	Kind    event.Type `json:"kind"`
	Text    string     `json:"text"`
	Replace bool       `json:"replace"`
}

// Message returns the delta as a client gets it.
func (d Delta) Message(blockID string) []byte {
	return event.JSON(struct {
		Type    string `json:"type"`
		BlockID string `json:"block_id"`
		Delta
	}{"delta", blockID, d})
}

// topic is the part of a block that lives in memory.
type topic struct {
	followers map[*Follower]struct{}
	drafts    []Draft
	newest    Lines // the last chunk committed, which saves followers that keep up a query
	// lately is what followers last read, newest first, for others that are as far
	// behind. Only until the next collection, so a stalled client keeps none of it.
	lately [4]weak.Pointer[Lines]
}

// readLately returns events that follow after, if some follower has just read them.
func (t *topic) readLately(after int64) Lines {
	for _, read := range t.lately {
		if lines := read.Value(); lines != nil && lines.First <= after+1 && after < lines.Last {
			return *lines
		}
	}
	return Lines{}
}

// Follower is one reader's cursor in a block's log. Replay and live are the
// same path, and one that falls behind holds nothing but its position.
type Follower struct {
	store   *Store
	blockID string
	woken   chan<- struct{}
	after   int64
	behind  bool // the log may have more; guarded by store.mu
	shown   map[string]shown
}

// shown is how much of a draft a follower has had.
type shown struct {
	attempt, length int
	missed          bool // it had begun when the follower came
}

// Follow returns a cursor after the given event. Whenever Next may have more,
// woken gets a value if it has room. Call Next once without waiting.
func (s *Store) Follow(blockID string, after int64, woken chan<- struct{}) *Follower {
	f := &Follower{store: s, blockID: blockID, woken: woken, after: after, behind: true, shown: map[string]shown{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.topic(blockID)
	t.followers[f] = struct{}{}
	for _, draft := range t.drafts {
		f.shown[draft.Item] = shown{missed: true}
	}
	return f
}

// Close releases the cursor.
func (f *Follower) Close() {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	delete(f.store.topic(f.blockID).followers, f)
	f.store.forgetIfUnused(f.blockID)
}

// Next returns the next events, or none if the follower has caught up.
func (f *Follower) Next() (Lines, error) {
	s := f.store
	s.mu.Lock()
	behind, lines := f.behind, s.topic(f.blockID).newest
	f.behind = false
	s.mu.Unlock()
	if !behind {
		return Lines{}, nil
	}

	if lines.First != f.after+1 {
		var err error
		if lines, err = f.catchUp(); err != nil || lines.Empty() {
			return Lines{}, err
		}
		f.Recheck()
	}
	f.after = lines.Last
	return lines, nil
}

// catchUp returns the next events of a follower that is more than one chunk behind.
func (f *Follower) catchUp() (Lines, error) {
	s := f.store
	s.mu.Lock()
	t := s.topic(f.blockID)
	shared := t.readLately(f.after)
	s.mu.Unlock()
	if !shared.Empty() {
		return shared.Between(f.after, math.MaxInt64), nil
	}
	lines, err := Read(s.db.Read, f.blockID, f.after, math.MaxInt64)
	if err == nil && !lines.Empty() {
		s.mu.Lock()
		defer s.mu.Unlock()
		copy(t.lately[1:], t.lately[:])
		t.lately[0] = weak.Make(&lines)
	}
	return lines, err
}

// Recheck makes Next look at the log, even if no commit has been announced yet.
func (f *Follower) Recheck() {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	f.behind = true
}

// Deltas returns what the drafts have gained since the last call. Call it once
// Next has nothing: a client that is behind then costs no deltas, and none
// follows the event that completes its item.
func (f *Follower) Deltas() []Delta {
	f.store.mu.Lock()
	drafts := f.store.topic(f.blockID).drafts
	f.store.mu.Unlock()

	for item := range f.shown {
		if !slices.ContainsFunc(drafts, func(d Draft) bool { return d.Item == item }) {
			delete(f.shown, item)
		}
	}
	var deltas []Delta
	for _, draft := range drafts {
		had := f.shown[draft.Item]
		replace := had.missed || had.attempt != draft.Attempt
		if replace {
			had.length = 0
		}
		for text := draft.Text[had.length:]; text != "" || replace; replace = false {
			piece := event.Clip(text, maxDelta)
			deltas = append(deltas, Delta{Item: draft.Item, Kind: draft.Kind, Text: piece, Replace: replace})
			text = text[len(piece):]
		}
		f.shown[draft.Item] = shown{attempt: draft.Attempt, length: len(draft.Text)}
	}
	return deltas
}

// ShowDrafts replaces a block's unfinished items, and keeps the slice. An item
// must be taken away before the event that completes it is submitted.
func (s *Store) ShowDrafts(blockID string, drafts []Draft) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.topic(blockID)
	t.drafts = drafts
	for f := range t.followers {
		wake.Up(f.woken)
	}
	s.forgetIfUnused(blockID)
}

func (s *Store) publish(blockID string, newest Lines) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.topics[blockID]; t != nil {
		t.newest = newest
		for f := range t.followers {
			f.behind = true
			wake.Up(f.woken)
		}
	}
}

func (s *Store) topic(blockID string) *topic {
	t := s.topics[blockID]
	if t == nil {
		t = &topic{followers: map[*Follower]struct{}{}}
		s.topics[blockID] = t
	}
	return t
}

func (s *Store) forgetIfUnused(blockID string) {
	if t := s.topics[blockID]; len(t.followers) == 0 && len(t.drafts) == 0 {
		delete(s.topics, blockID)
	}
}
