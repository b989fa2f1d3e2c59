package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

// A CLI's file only grows, so any beginning of it is the conversation as it once was, compactions
// and all. What is left to do is to find where, in the mirror, a turn begins.

// Boundary is a place between two turns.
type Boundary struct {
	// Seq is the last event before it.
	Seq int64
	// Later are all the turns after it, oldest first.
	Later []Later
}

// Later is a turn after a Boundary.
type Later struct {
	FirstSeq, LastSeq int64
	// Mirror is nil for a turn that Belay did not send in this block: an imported or inherited one, or one of the first release.
	Mirror *Position
}

// course is a conversation that a block has, or had until a rewind.
type course struct {
	blocks.Conversation
	end int64 // its last event
}

// courseOf returns the last conversation that had an event.
func courseOf(r db.Reader, b *blocks.Block, seq int64) (course, error) {
	dropped, err := DroppedBy(r, b.ID, b.LastSeq)
	s := dropped.around(seq)
	if err != nil || s == nil {
		return course{b.Conversation(), b.LastSeq}, err
	}
	former, err := formerConversation(r, b.ID, s.Divider)
	return course{former, s.Divider - 1}, err
}

// prefix is the beginning of a mirror. Without a mirror, the CLI has no file to be given.
type prefix struct {
	mirror *mirror
	Position
}

// prefixAt returns the conversation as it was at a boundary. seq is an event of the course that is meant.
func (h *History) prefixAt(ctx context.Context, b *blocks.Block, at Boundary, seq int64) (prefix, error) {
	c, err := courseOf(h.deps.DB.Read, b, seq)
	if err != nil {
		return prefix{}, err
	}
	for _, next := range at.Later {
		if next.FirstSeq > c.end {
			break
		}
		p, err := h.prefixBefore(ctx, b, c, next)
		if err != nil || p.mirror != nil || next.Mirror != nil {
			return p, err
		}
		// A turn that no agent answered may be in no file. The next one then begins at the same place.
		if answered, err := logHas(h.deps.DB.Read, b.ID, next.FirstSeq-1, next.LastSeq, isAnswer); err != nil || answered {
			return p, err
		}
	}
	p := prefix{Position: Position{Memo: c.Memo, Context: c.Context, Todos: c.Todos}}
	p.mirror, err = h.measured(ctx, b, c.Agent, sessionOf(c.Conversation))
	return p, err
}

// canRead reports whether a block's agent can take up the sessions of one that the block had earlier.
func (h *History) canRead(b *blocks.Block, agentName string) bool {
	earlier := *b
	earlier.Agent = cmp.Or(agentName, b.Agent)
	return h.sameDriver(&earlier, b)
}

// measured returns the mirror of a session, fixed at its present size, or nil if it is empty or another CLI's.
func (h *History) measured(ctx context.Context, b *blocks.Block, agentName, sessionID string) (found *mirror, err error) {
	if sessionID == "" || !h.canRead(b, agentName) {
		return nil, nil
	}
	if _, err := h.deps.Agents.Get(b.Agent); err != nil {
		return nil, nil //nolint:nilerr // its profile has been removed, so nothing is known of its files
	}
	err = h.withMirror(ctx, b.ID, sessionID, func(m *mirror) error {
		if len(m.Files) > 0 {
			found = m
		}
		return m.measure()
	})
	return found, err
}

// prefixBefore returns the conversation up to a turn. It has no mirror if the turn cannot be found in one.
func (h *History) prefixBefore(ctx context.Context, b *blocks.Block, c course, next Later) (prefix, error) {
	p := prefix{Position: Position{Agent: c.Agent, SessionID: sessionOf(c.Conversation), Generation: -1}}
	if next.Mirror != nil {
		p.Position = *next.Mirror
	}
	m, err := h.measured(ctx, b, p.Agent, p.SessionID)
	if err != nil || m == nil {
		return p, err
	}
	if next.Mirror == nil { // the session that there is now may have begun after the turn, and only repeat its words
		if began, err := logBeginsSession(h.deps.DB.Read, b.ID, next.FirstSeq, c.end); err != nil || began {
			return p, err
		}
	}
	first, err := landmark(h.deps.DB.Read, b.ID, next)
	if err != nil {
		return p, err
	}
	var size int64
	switch positioned := p.Generation == m.Generation; {
	case positioned && (first == nil || first.Type == event.TypeUser):
		size, err = m.promptAfter(ctx, p.Size)
	case first != nil:
		size, err = m.findTurn(ctx, *first, c.end)
	}
	if err != nil || size == 0 {
		return p, err
	}
	m.Files[0].limit = size
	m.Lacks = cmp.Or(p.Lacks, m.Lacks)
	p.mirror = m
	return p, nil
}

// landmark returns, whole, the event by which a turn is known in the CLI's file: its prompt or, if the agent
// began it, its first words or call. It returns nil if there is none.
func landmark(r db.Reader, blockID string, t Later) (*event.Event, error) {
	for ev, err := range filestore.Events(r, blockID, t.FirstSeq-1, t.LastSeq) {
		if err != nil {
			return nil, err
		}
		if ev.ParentCallID == "" && (ev.Type == event.TypeUser || isAnswer(ev) && ev.Type != event.TypeToolResult) {
			ev, err = filestore.Whole(r, ev)
			return &ev, err
		}
	}
	return nil, nil
}

// repeats reports whether an event, of the log or of the CLI's file, cannot be told from a landmark.
func repeats(ev, landmark event.Event) bool {
	switch {
	case ev.Type != landmark.Type || ev.ParentCallID != "" || ev.Partial:
		return false
	case ev.Type == event.TypeToolCall:
		return ev.CallID == landmark.CallID
	default:
		return isPrompt(ev.Text.String(), landmark.Text.String())
	}
}

func (s site) opensTurn(text string) bool {
	store, marks := s.store.(agent.TurnMarking)
	return marks && store.OpensTurn(text)
}

// promptAfter returns where the turn begins whose prompt was sent at a position: past any answers that the CLI saved late.
func (m *mirror) promptAfter(ctx context.Context, from int64) (int64, error) {
	start, offset := from, from
	importer := m.store.NewImporter()
	for l, err := range lines(ctx, m.open(m.Files[0], from)) {
		if err != nil {
			return 0, err
		}
		if l.whole() && m.opensTurn(l.text) {
			return offset, nil
		}
		offset += l.size
		if !l.whole() {
			continue
		}
		for _, ev := range importer.Line(l.text) {
			if ev.Type == event.TypeUser || ev.Type == event.TypeDivider {
				return start, nil
			}
			if isAnswer(ev) {
				start = offset
			}
		}
	}
	return start, nil
}

// findTurn returns where the turn of a landmark begins in the main copy, or 0. Repeats of it, up to the event end, are
// counted from there, since the copy may lack the beginning of the transcript, as after /clear.
func (m *mirror) findTurn(ctx context.Context, landmark event.Event, end int64) (int64, error) {
	later, err := m.countRepeats(landmark, end)
	if err != nil {
		return 0, err
	}
	var starts []int64
	var offset, start int64
	opened := false // start is that of a turn, if this line is still part of its opening
	importer := m.store.NewImporter()
	for l, err := range lines(ctx, m.open(m.Files[0], 0)) {
		if err != nil {
			return 0, err
		}
		if !opened {
			start = offset
		}
		offset += l.size
		if !l.whole() {
			continue
		}
		events := importer.Line(l.text)
		if slices.ContainsFunc(events, func(ev event.Event) bool { return repeats(ev, landmark) }) {
			starts = append(starts, start)
		}
		opened = !slices.ContainsFunc(events, isSpoken) && (opened || landmark.Type != event.TypeUser || m.opensTurn(l.text))
	}
	if len(starts) <= later {
		return 0, nil
	}
	return starts[len(starts)-1-later], nil
}

// isSpoken picks out the events that cannot be part of a turn's opening.
func isSpoken(ev event.Event) bool {
	return ev.Type != event.TypeNotice && ev.Type != event.TypeRaw && ev.Type != event.TypeThinking
}

func (m *mirror) countRepeats(landmark event.Event, end int64) (count int, err error) {
	for ev, err := range backward(m.deps.DB.Read, m.block.ID, landmark.Seq, end, landmark.Type, event.TypeDivider) {
		if err == nil {
			ev, err = filestore.Whole(m.deps.DB.Read, ev)
		}
		switch {
		case err != nil:
			return 0, err
		case beginsSession(ev):
			count = 0
		case repeats(ev, landmark):
			count++
		}
	}
	return count, nil
}

// beginsSession reports whether what follows an event is in another of the CLI's sessions.
func beginsSession(ev event.Event) bool {
	return ev.Outcome == event.DividerCleared || ev.Outcome == event.DividerContinued || ev.Outcome == event.DividerFresh
}

// logBeginsSession reports whether another of the CLI's sessions begins between two events.
func logBeginsSession(r db.Reader, blockID string, after, upTo int64) (bool, error) {
	for ev, err := range backward(r, blockID, after, upTo, event.TypeDivider) {
		if err != nil || beginsSession(ev) {
			return err == nil, err
		}
	}
	return false, nil
}
