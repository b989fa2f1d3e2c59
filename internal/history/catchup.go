package history

import (
	"context"
	"io"
	"runtime/debug"
	"slices"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/event"
)

const (
	// saveLag is how long after a turn a CLI may still be saving it.
	saveLag = 3 * time.Second
	// repeatsWithin is how far back a row is known again when the CLI writes it a second time.
	repeatsWithin = 8 << 20
	// hugeRow is the size of a row after which its memory is given back at once.
	hugeRow = 2 << 20
)

// catchUp adds to the transcript the turns in the mirror that Belay did not run.
func (m *mirror) catchUp(ctx context.Context) error {
	size, err := m.main().Size(m.deps.DB.Read)
	if err != nil || size == m.Imported {
		return err
	}
	if m.block.Private.Process != "" {
		worked, err := m.logHas(m.Covered, func(ev event.Event) bool { return ev.Type == event.TypeResult || isAnswer(ev) })
		if err != nil {
			return err
		}
		if worked || m.block.Private.Turn != nil {
			m.Imported, m.Foreign = size, false
			return nil
		}
	}
	// After a crash the files end with turns that were ours, and then perhaps with some that were not.
	ours, err := m.recentPrompts()
	if err != nil {
		return err
	}
	in := &intake{mirror: m, ours: ours, importer: m.store.NewImporter(), branches: branches{mirror: m, turnOf: map[string]int{}}}
	if err := in.lookBack(ctx); err != nil {
		return err
	}
	return m.importFrom(ctx, in)
}

// lookBack reads the rows just before Imported, unless no event follows them.
func (in *intake) lookBack(ctx context.Context) error {
	if news, err := in.holds(ctx, in.Imported, anyEvent); err != nil || !news {
		return err
	}
	from := max(0, in.Imported-repeatsWithin)
	for l, err := range lines(ctx, io.LimitReader(in.main().Open(in.deps.DB.Read, from), in.Imported-from)) {
		if err == nil && l.whole() {
			_, err = in.branches.leaves(ctx, l.text, in.importer.Line(l.text))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// recentPrompts returns the prompts that Belay has sent and the files may only now have gained.
func (m *mirror) recentPrompts() ([]string, error) {
	var prompts []string
	justEnded := m.block.Private.Process != "" && !m.Foreign && time.Since(m.block.UpdatedAt) < saveLag
	for ev, err := range backward(m.deps.DB.Read, m.block.ID, 0, m.block.LastSeq, event.TypeUser) {
		if err != nil {
			return nil, err
		}
		if ev.Seq <= m.Covered && (!justEnded || len(prompts) > 0) {
			break
		}
		if ev, err = filestore.Whole(m.deps.DB.Read, ev); err != nil {
			return nil, err
		}
		prompts = append(prompts, ev.Text.String())
	}
	return prompts, nil
}

func (m *mirror) importFrom(ctx context.Context, in *intake) error {
	defer m.deps.Files.BeginBulk()()
	for l, err := range lines(ctx, m.main().Open(m.deps.DB.Read, m.Imported)) {
		if err != nil {
			return err
		}
		whole := l.whole()
		if whole {
			if err := in.take(ctx, l.text); err != nil {
				return err
			}
		} else if m.Foreign && !l.blank() && m.Imported >= m.Torn {
			in.torn++
			m.Torn = m.Imported + l.size
		}
		if whole || l.ended { // else the rest of it may yet come
			m.Imported += l.size
		}
		if in.batch.Size() >= commitSize && in.failure == nil {
			if err := in.flush(); err != nil {
				return err
			}
		}
		if l.size >= hugeRow {
			debug.FreeOSMemory() // or the copies of one row pile up on those of the last
		}
	}
	in.finish()
	return in.flush()
}

// Saved reports whether the CLI saved a prompt whose turn was cut.
func (h *History) Saved(ctx context.Context, b *blocks.Block, prompt *blocks.Message) (bool, error) {
	saved, known := false, false
	err := h.withMirror(ctx, b.ID, "", func(m *mirror) (err error) {
		if err := m.update(ctx, glance); err != nil || len(m.Files) == 0 {
			return err
		}
		known = true
		saved, err = m.holds(ctx, m.TurnStart, func(ev event.Event) bool {
			return ev.Type == event.TypeUser && isPrompt(ev.Text.String(), prompt.Text)
		})
		return err
	})
	if saved || err != nil || known && prompt.Mode == blocks.ModeSteer {
		return saved, err
	}
	// An agent that has acted on it must not be asked again, whatever became of its file.
	return logHas(h.deps.DB.Read, b.ID, prompt.Seq, b.LastSeq, isAnswer)
}

// holds reports whether the main copy has a wanted event, from an offset on.
func (m *mirror) holds(ctx context.Context, from int64, wanted func(event.Event) bool) (bool, error) {
	importer := m.store.NewImporter()
	for l, err := range lines(ctx, m.main().Open(m.deps.DB.Read, from)) {
		if err != nil {
			return false, err
		}
		if l.whole() && slices.ContainsFunc(importer.Line(l.text), wanted) {
			return true, nil
		}
	}
	return false, nil
}

func anyEvent(event.Event) bool { return true }
