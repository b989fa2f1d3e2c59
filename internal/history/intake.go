package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

const (
	maxName = 60
	// maxUnknownKinds is how many kinds of unknown row a notice names.
	maxUnknownKinds = 10
)

// intake is imported events on their way into the log.
type intake struct {
	*mirror
	importer agent.Importer
	branches branches
	ours     []string
	batch    filestore.Batch
	torn     int
	// unknown counts the rows that the importer does not know, and unknownKinds names some.
	unknown      int
	unknownKinds []string
	// failure is held back until the next event shows whether the turn ended with it.
	failure     *event.Event
	firstPrompt string
	lastText    event.Text
	// lastTime is given to the events that have none.
	lastTime time.Time
}

func (in *intake) take(ctx context.Context, text string) error {
	events := in.importer.Line(text)
	branched, err := in.branches.leaves(ctx, text, events)
	if err != nil {
		return err
	}
	if branched {
		in.settleFailure(false)
		notice := event.Notice(branchNotice)
		notice.Time = events[0].Time.UTC()
		in.batch.Add(notice)
	}
	for _, ev := range events {
		in.add(ev)
	}
	return nil
}

func (in *intake) add(ev event.Event) {
	if ev.Type == event.TypeUser {
		words, files := ownWords(ev.Text.String())
		i := slices.IndexFunc(in.ours, func(sent string) bool { return isPrompt(words, sent) })
		in.Foreign = i < 0
		if !in.Foreign {
			in.ours = slices.Delete(in.ours, i, i+1)
		} else if in.firstPrompt == "" {
			in.firstPrompt = event.Headline(words, maxName)
		}
		ev.Text = event.TextOf(cmp.Or(words, files))
	}
	if agent.IsTypedCall(ev) {
		in.Foreign = true // only a terminal has those
	}
	in.settleFailure(in.Foreign && continuesTurn(ev))
	if !in.Foreign {
		return
	}
	if !ev.Time.IsZero() {
		in.lastTime = ev.Time.UTC()
	}
	ev.Time = in.lastTime
	switch {
	case ev.Type == event.TypeText:
		in.lastText = ev.Text
	case ev.Type == event.TypeRaw:
		in.noteUnknown(ev.Name)
		ev.Name = ""
	case ev.Type == event.TypeResult && ev.Status == event.StatusError:
		in.failure = new(ev)
		return
	}
	in.batch.Add(ev)
}

// continuesTurn reports whether an event that follows a failure shows that the CLI tried again.
func continuesTurn(ev event.Event) bool {
	return ev.Type == event.TypeText || ev.Type == event.TypeThinking || ev.Type == event.TypeResult ||
		ev.Type == event.TypeToolCall && !agent.IsTypedCall(ev)
}

// settleFailure adds the failure that was held back: as the end of its turn, or as a notice within it.
func (in *intake) settleFailure(retried bool) {
	if in.failure == nil {
		return
	}
	ev := *in.failure
	if retried {
		ev = event.Notice(in.failure.Error.Message)
		ev.Time = in.failure.Time
	}
	in.batch.Add(ev)
	in.failure = nil
}

func (in *intake) noteUnknown(kind string) {
	in.unknown++
	if len(in.unknownKinds) < maxUnknownKinds && !slices.Contains(in.unknownKinds, kind) {
		in.unknownKinds = append(in.unknownKinds, kind)
	}
}

// finish adds what is held back, and says what could not be shown.
func (in *intake) finish() {
	in.settleFailure(false)
	if in.torn > 0 {
		in.batch.Add(event.Notice(fmt.Sprintf("Skipped %s of the agent's session file that could not be read (torn or damaged).", count(in.torn, "line"))))
	}
	if in.unknown > 0 {
		in.batch.Add(event.Notice(fmt.Sprintf("Kept %s of the agent's session file only as raw output, since Belay does not know the kind: %s.",
			count(in.unknown, "row"), strings.Join(in.unknownKinds, ", "))))
	}
}

// flush commits the events with the position that they reach, so that none is ever imported twice.
func (in *intake) flush() error {
	if in.batch.Len() == 0 {
		return nil
	}
	in.Outdated = in.block.Private.Process
	err := in.commit(func(tx *db.Tx) (err error) {
		if in.Covered, err = in.deps.Files.AppendBatch(tx, in.block.ID, &in.batch); err != nil {
			return err
		}
		return in.deps.Blocks.Edit(tx, in.block.ID, func(b *blocks.Block) {
			if action := event.Headline(in.lastText.String(), blocks.MaxAction); action != "" {
				b.LastAction = action
			}
			if b.Name == "" {
				b.Name = cmp.Or(event.Headline(in.title, maxName), in.firstPrompt)
			}
		})
	})
	in.batch = filestore.Batch{}
	return err
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
