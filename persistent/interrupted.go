package persistent

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
)

const continuePrompt = "Your last turn was interrupted before it finished. Check what was done, and continue from where you left off."

// Resume takes up a session that was interrupted or met a limit: its cut turn, then its held messages.
// It returns the message that continues the turn, or nil if none was cut.
// A note, unless empty, is added to the request to go on.
func (m *Manager) Resume(ctx context.Context, id, note string) (*blocks.Message, error) {
	b, err := blocks.Get(m.env.DB.Read, id)
	if err != nil {
		return nil, err
	}
	messages, err := m.resumption(ctx, b, note)
	if err != nil {
		return nil, fmt.Errorf("find what the agent saved of the cut turn: %w", err)
	}
	var first *blocks.Message
	err = m.env.DB.Write(func(tx *db.Tx) error {
		m.recovery.ClearInterrupted(tx, id)
		_, err := m.env.Blocks.UpdateInbox(tx, id, func(now *blocks.Block, inbox blocks.Inbox) error {
			if !sameCut(now, b) {
				return nil // someone else has taken it up meanwhile
			}
			if err := inbox.Release(); err != nil {
				return err
			}
			for _, message := range messages {
				posted, err := inbox.Post(message)
				if err != nil {
					return err
				}
				if first == nil {
					first = posted
				}
			}
			return nil
		})
		return err
	})
	return first, err
}

// sameCut reports whether two readings of a block have the same work to take up.
func sameCut(a, b *blocks.Block) bool {
	bothLimited := a.HeldByLimit() && b.HeldByLimit() // however the wait stands
	return (bothLimited || reflect.DeepEqual(a.Private.Cut, b.Private.Cut)) && reflect.DeepEqual(a.Private.LimitedTurn, b.Private.LimitedTurn)
}

// resumption returns the messages that continue a cut turn: each prompt that
// the CLI never saved, after a request to go on if it saved any.
func (m *Manager) resumption(ctx context.Context, b *blocks.Block, note string) ([]blocks.Message, error) {
	cut := b.Private.Cut
	if cut == nil || !cut.Turn {
		return b.LimitedTurnMessages(m.env.DB.Read)
	}
	var messages []blocks.Message
	for _, id := range cut.MessageIDs {
		prompt, err := blocks.GetMessage(m.env.DB.Read, b.ID, id)
		if err != nil {
			return nil, err
		}
		if saved, err := m.config.History.Saved(ctx, b, prompt); err != nil {
			return nil, err
		} else if !saved {
			messages = append(messages, blocks.Message{Text: prompt.Text, Attachments: prompt.Attachments, From: prompt.From, Urgent: true})
		}
	}
	if len(messages) == 0 || len(messages) < len(cut.MessageIDs) {
		messages = slices.Insert(messages, 0, blocks.Message{Text: strings.TrimSpace(continuePrompt + " " + note), From: "belay", Urgent: true})
	}
	return messages, nil
}
