package persistent

import (
	"context"
	"errors"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/turn"
)

// preparation is the slow work before a prompt. It runs in the background, so that the
// owner goes on taking commands, and Stop can cut it short.
type preparation struct {
	cancel  context.CancelFunc
	done    chan outcome
	outcome *outcome // once it is done

	// aborted, unless nil, is the result that its turn is to get instead.
	aborted *event.Result
	stopped bool // by a stop, so any message that is queued came after that
}

// outcome is what a preparation has made ready.
type outcome struct {
	block    *blocks.Block // as it was when the preparation began
	prepared turn.Prepared
	pump     *turn.Pump // of a new process
	outdated bool       // the live process knows less than the transcript
	err      error
}

func (o *owner) beginPreparation(during state, work func(context.Context) outcome) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan outcome, 1)
	o.preparation = &preparation{cancel: cancel, done: done}
	o.move(during)
	go func() { done <- work(ctx) }()
}

// abort cuts the preparation short. The first result that it is given stands.
func (p *preparation) abort(result event.Result) {
	p.cancel()
	if p.aborted == nil {
		p.aborted = &result
	}
}

func (p *preparation) abortedByShutdown() bool {
	return p.aborted != nil && p.aborted.Status == event.StatusInterrupted
}

// storeFailure ends the turn of a preparation that failed or was aborted, and has given the agent nothing.
func (o *owner) storeFailure(p *preparation) error {
	switch err := p.outcome.err; {
	case p.abortedByShutdown():
		return nil // the scan that follows finds the turn, if it had begun
	case p.aborted != nil:
		return o.endUnstarted(*p.aborted, !p.stopped)
	case errors.Is(err, errNoMessage):
		return nil
	case turn.Explain(err).Error.Code == event.CodeSetupFailed:
		return o.holdForSetup(turn.Explain(err))
	default:
		return o.endUnstarted(turn.Explain(err), true)
	}
}

// holdForSetup keeps a person's messages for when the set-up is tried again. A subagent's fails instead, since its lead waits.
func (o *owner) holdForSetup(result event.Result) error {
	b, err := blocks.Get(o.env.DB.Read, o.id)
	if err != nil {
		return err
	}
	if b.ParentID != nil {
		return o.endUnstarted(result, true)
	}
	return o.env.DB.Write(func(tx *db.Tx) error {
		return o.env.EndUnstarted(tx, o.id, nil, result, func(inbox blocks.Inbox) error {
			return inbox.HoldFor(blocks.Cut{Setup: result.Error.Message})
		})
	})
}
