package persistent

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/turn"
)

var errNoMessage = errors.New("no message is left to start")

// attempts counts the processes that failed the turn in hand, so that trying again always ends.
type attempts struct {
	rejected, silent int
}

// start is a process being prepared. That can take long, so it happens in the
// background, where Stop can cut it short.
type start struct {
	cancel  context.CancelFunc
	done    chan launched
	outcome *launched
	aborted *event.Result
	stopped bool // messages queued from now on came after the stop
}

type launched struct {
	block    *blocks.Block
	pump     *turn.Pump
	preamble string
	err      error
}

func (o *owner) startIfNeeded() error {
	if o.closing {
		o.releaseSlot()
		return nil
	}
	b, err := o.block()
	if err != nil {
		o.releaseSlot()
		return err
	}
	if b.Private.Turn == nil && b.Private.QueuedMessages == 0 {
		o.releaseSlot()
		return o.unqueue(b)
	}
	if admitted, err := o.admit(b); !admitted {
		o.releaseSlot()
		return err
	}
	if ready, err := o.acquireSlot(b); !ready {
		return err
	}

	ctx, cancel := context.WithCancel(context.Background())
	done, hooks := make(chan launched, 1), o.m.hooks(b.ID, o.attempts.rejected > 0)
	o.start = &start{cancel: cancel, done: done}
	go func() { done <- o.m.launchAgent(ctx, b, hooks) }()
	return nil
}

// launchAgent opens the turn, unless one is in hand, and starts a process for it.
func (m *Manager) launchAgent(ctx context.Context, b *blocks.Block, hooks turn.Hooks) launched {
	plan, err := m.plan(m.env.Patiently(ctx, b.ID), b)
	if err != nil {
		return launched{err: err}
	}
	if err := m.env.DB.Write(func(tx *db.Tx) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := m.announce(tx, b.ID, plan); err != nil {
			return err
		}
		return m.openTurn(tx, b.ID)
	}); err != nil {
		return launched{err: err}
	}
	launch := turn.Launch(b)
	launch.SessionID = plan.sessionID
	if launch.MCPServers, err = m.config.Tools(m.env.Patiently(ctx, b.ID), b); err != nil {
		return launched{err: err}
	}
	pump, err := m.env.Start(ctx, b, launch, 0, hooks)
	return launched{block: b, pump: pump, preamble: plan.preamble, err: err}
}

// openTurn begins a turn with the next message, unless one is already open.
func (m *Manager) openTurn(tx *db.Tx, id string) error {
	if b, err := blocks.Get(tx, id); err != nil || b.Private.Turn != nil {
		return err
	}
	next, err := blocks.NextMessage(tx, id)
	if err != nil {
		return err
	} else if next == nil {
		return errNoMessage
	}
	return m.env.Begin(tx, id, next.ID)
}

func (o *owner) abortStart(result event.Result) condition {
	o.start.cancel()
	if o.start.aborted == nil {
		o.start.aborted = &result
	}
	return o.processGone()
}

func (o *owner) finishStart() error {
	s := o.start
	if s.outcome == nil {
		return nil
	}
	s.cancel()
	if l := s.outcome; l.err == nil {
		o.start = nil
		o.adopt(l.block, l.pump)
		if s.aborted != nil {
			o.terminate(*s.aborted)
		} else if err := o.sendInHand(l.preamble); err != nil {
			o.pump.Kill(storageFailure(err))
		}
		return nil
	}

	// The start is over only once its end is stored, or a cancelled turn would be started again.
	if err := fault.OKIfDeleted(o.storeFailedStart(s)); err != nil && !o.closing {
		return err
	}
	o.start, o.attempts = nil, attempts{}
	o.processes++
	return nil
}

func (o *owner) storeFailedStart(s *start) error {
	switch err := s.outcome.err; {
	case errors.Is(err, errNoMessage) && s.aborted == nil, s.aborted != nil && s.aborted.Status == event.StatusInterrupted:
		return nil
	case s.aborted != nil:
		return o.endUnstarted(*s.aborted, !s.stopped)
	default:
		return o.endUnstarted(turn.Explain(err), true)
	}
}

func (o *owner) adopt(b *blocks.Block, pump *turn.Pump) {
	o.process = &process{pump: pump, subagent: b.ParentID != nil, hasTools: b.InTree(), turns: pump.Turns()}
	if a, err := o.env.Agents.Get(b.Agent); err == nil {
		o.steers = a.Capabilities().Steer
	}
	o.mail = true
}

// attach takes over a process that the last server left running.
func (o *owner) attach(ctx context.Context, b *blocks.Block) error {
	pump, err := o.env.Attach(ctx, b, o.m.hooks(b.ID, false))
	if err != nil {
		return err
	}
	o.adopt(b, pump)
	o.lease = o.m.config.Slots.Request(o.claim(b))
	o.cancelBy = time.Now().Add(cancelGrace)
	if pump.Ending() && !pump.Rejected() {
		pump.Terminate(agent.Cancelled(), stopGrace) // the signal may not have reached it
	}
	return nil
}

func (o *owner) sendInHand(preamble string) error {
	inHand, err := blocks.RunningMessages(o.env.DB.Read, o.id)
	if err != nil {
		return err
	} else if len(inHand) == 0 {
		return errNoMessage
	}
	for _, message := range inHand {
		if err := o.pump.Send(message, preamble); err != nil {
			return err
		}
		preamble = ""
	}
	return nil
}

// endUnstarted ends a turn that has no process: the one in hand or, with orNext, that of the next message.
func (o *owner) endUnstarted(result event.Result, orNext bool) error {
	err := o.env.DB.Write(func(tx *db.Tx) error {
		if orNext {
			if err := o.m.openTurn(tx, o.id); err != nil {
				return err
			}
		}
		return o.env.Finish(tx, o.id, turn.EndWith(result))
	})
	if errors.Is(err, errNoMessage) {
		return nil
	}
	return err
}

func storageFailure(err error) event.Result {
	return event.Failed(event.CodeStorage, "The message could not be given to the agent: %v.", err)
}
