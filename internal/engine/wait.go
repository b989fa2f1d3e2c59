package engine

import (
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/setup"
)

// Wait says how long a client wants to wait for something to be done.
type Wait string

// The ways to wait. Any other value does not wait.
const (
	UntilPersonNeeded Wait = "true"
	UntilDone         Wait = "done"
)

// Wanted reports whether the client waits at all.
func (w Wait) Wanted() bool { return w == UntilPersonNeeded || w == UntilDone }

// AwaitMessage returns a message once it is done, or else with the reason why it needs a person.
// If ctx ends first, it returns the message as it stands, with that error.
func (e *Engine) AwaitMessage(ctx context.Context, id, messageID string, wait Wait) (m *blocks.Message, needs *event.Reason, err error) {
	err = e.env.Blocks.Await(ctx, id, func() (bool, error) {
		b, err := e.Block(id)
		if err != nil {
			return false, err
		}
		done, err := blocks.MessageIsDone(e.env.DB.Read, id, messageID)
		if err != nil {
			return false, err
		}
		if !done && wait == UntilPersonNeeded {
			needs = personNeeded(b)
		}
		return done || needs != nil, nil
	})
	if err != nil && ctx.Err() == nil {
		return nil, nil, err
	}
	m, readErr := blocks.GetMessage(e.env.DB.Read, id, messageID)
	if readErr != nil || m.State == blocks.MessageDone {
		return m, nil, readErr
	}
	return m, needs, err
}

// AwaitBlock returns a block once it and its subtree have settled, or else with the reason why it needs a person.
// Its own scheduled message keeps it from settling: a client that got an answer sooner would take the last result for that one's.
func (e *Engine) AwaitBlock(ctx context.Context, id string, wait Wait) (b *blocks.Block, needs *event.Reason, err error) {
	err = e.env.Blocks.Await(ctx, id, func() (done bool, err error) {
		if b, err = e.Block(id); err != nil {
			return false, err
		}
		if wait == UntilPersonNeeded {
			needs, err = e.personNeededIn(b)
		}
		return needs != nil || b.State.Settled() && b.Private.HeldMessages+b.Private.NeedyChildren == 0, err
	})
	return b, needs, err
}

// personNeededIn is personNeeded for a whole subtree.
func (e *Engine) personNeededIn(b *blocks.Block) (*event.Reason, error) {
	if b.AwaitsPerson() || b.Private.NeedyChildren == 0 {
		return personNeeded(b), nil
	}
	subtree, err := blocks.Subtree(e.env.DB.Read, b.ID)
	for _, below := range subtree {
		if needs := personNeeded(below); needs != nil {
			needs.Message = "Subagent " + below.Name + " (block " + below.ID + ") needs a person. " + needs.Message
			return needs, nil
		}
	}
	return nil, err
}

func personNeeded(b *blocks.Block) *event.Reason {
	switch {
	case len(b.Requests) > 0 && setup.IsRequest(b.Requests[0].RequestID):
		return &event.Reason{Code: string(blocks.NeedsInput), Message: "The project's set-up waits for approval, in request " + b.Requests[0].RequestID + "."}
	case len(b.Requests) > 0:
		return &event.Reason{Code: string(blocks.NeedsInput), Message: "The agent waits for an answer to request " + b.Requests[0].RequestID + "."}
	case b.Private.Cut != nil && b.Private.Cut.Capped:
		return &event.Reason{Code: event.CodeBudget, Message: "The block's messages are held until max_cost_usd is raised."}
	case b.HasReason(event.CodeSetupFailed):
		return new(*b.Reason)
	case b.AwaitsReset():
		return nil
	case b.Private.HeldMessages > 0 && b.HasReason(event.ReasonRateLimited):
		return new(*b.Reason)
	case b.Private.HeldMessages > 0:
		return &event.Reason{Code: string(blocks.MessageHeld), Message: "The block's messages are held until it is resumed."}
	default:
		return nil
	}
}
