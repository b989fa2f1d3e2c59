package history

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/event"
)

const branchNotice = "The conversation branches here, after a rewind or in a terminal that was left open. " +
	"Some turns above are not on this branch, which is the one that the agent goes on from."

// branches follows the lines of a main copy, to find the prompts that leave an answered turn behind.
type branches struct {
	mirror *mirror
	// Turns are counted from one. turnOf has, by id, the lines from the last answered turn on.
	turn, answered int
	turnOf         map[string]int
	lost           map[string]link // nil until it is needed
}

// leaves takes the next line with its events, and reports whether it is such a prompt.
func (b *branches) leaves(ctx context.Context, text string, events []event.Event) (left bool, err error) {
	id, parent := links(b.mirror.chain(), text)
	if id == "" {
		return false, nil
	}
	turn, follows := b.turnOf[parent.Str]
	if !follows && parent.Str != "" && b.answered > 0 && b.lost == nil {
		if b.lost, _, err = b.mirror.bridges(ctx, b.mirror.Files[0], link{}); err != nil {
			return false, err
		}
	}
	if _, bridged := b.lost[parent.Str]; bridged || parent.Str == "" { // a compaction has no parent
		turn = b.turn
	}
	if slices.ContainsFunc(events, func(ev event.Event) bool { return ev.Type == event.TypeUser }) {
		left = turn < b.answered
		if left {
			b.answered = 0
		}
		b.turn++
		turn = b.turn
	} else if turn > b.answered && slices.ContainsFunc(events, isAnswer) {
		b.answered = turn
		maps.DeleteFunc(b.turnOf, func(_ string, of int) bool { return of < turn })
	}
	if turn > 0 {
		b.turnOf[strings.Clone(id)] = turn
	}
	return left, nil
}
