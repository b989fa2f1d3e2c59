package persistent

import (
	"context"
	"errors"
	"fmt"
	"maps"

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

// startIfNeeded takes a session that has no process towards one, if it has a turn to run.
func (o *owner) startIfNeeded() error {
	b, err := o.admitted()
	if b == nil {
		o.releaseSlot()
		o.move(dormant)
		return err
	}
	if ready, err := o.acquireSlot(b); !ready {
		o.move(queued)
		return err
	}
	hooks := o.m.hooks(b.ID, o.attempts.rejected > 0)
	o.beginPreparation(starting, func(ctx context.Context) outcome { return o.m.launchAgent(ctx, b, hooks) })
	return nil
}

// admitted returns the block if its next turn may begin, and otherwise nil.
func (o *owner) admitted() (*blocks.Block, error) {
	if o.closing {
		return nil, nil
	}
	b, err := o.block()
	if err != nil {
		return nil, err
	}
	if ok, err := o.admit(b); !ok {
		return nil, err
	}
	return b, nil
}

// launchAgent opens the turn, unless one is in hand, and starts a process for it.
func (m *Manager) launchAgent(ctx context.Context, b *blocks.Block, hooks turn.Hooks) outcome {
	// First, so that a missing directory is not taken for a lost conversation.
	if err := m.env.Prepare(ctx, b); err != nil {
		return outcome{err: err}
	}
	snapshot := m.snapshotBefore(ctx, b)
	awaitingWorker := m.env.WaitForWorker(ctx, b.ID)
	b, refused, err := m.forgetRefusal(awaitingWorker, b)
	if err != nil {
		return outcome{err: fmt.Errorf("take back the message that a usage limit refused: %w", err)}
	}
	plan, err := m.planStart(awaitingWorker, b, refused)
	if err != nil {
		return outcome{err: fmt.Errorf("get its conversation back: %w", err)}
	}
	if err := m.env.DB.Write(func(tx *db.Tx) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := m.storePlan(tx, b.ID, plan); err != nil {
			return err
		}
		if err := m.openTurn(tx, b.ID); err != nil {
			return err
		}
		return refused.note(tx, b.ID)
	}); err != nil {
		return outcome{err: err}
	}
	launch := turn.Launch(b)
	launch.SessionID = plan.sessionID
	servers, err := m.config.Tools(awaitingWorker, b)
	if err != nil {
		return outcome{err: fmt.Errorf("give it the tools for subagents: %w", err)}
	}
	if len(servers) > 0 {
		maps.Copy(servers, launch.MCPServers)
		launch.MCPServers = servers
	}
	prepared := turn.Prepared{Preamble: plan.preamble, Mirror: m.mirrorPosition(m.env.DB.Read, b, plan.sessionID), Snapshot: snapshot}
	pump, err := m.env.Start(ctx, b, launch, 0, hooks)
	return outcome{block: b, prepared: prepared, pump: pump, err: err}
}

// openTurn begins a turn with the next message, unless one is already open.
func (m *Manager) openTurn(tx *db.Tx, id string) error {
	if b, err := blocks.Get(tx, id); err != nil || b.InTurn() {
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

func (o *owner) finishStarting() error {
	p := o.preparation
	if p.outcome == nil {
		return nil
	}
	p.cancel()
	if p.outcome.err != nil {
		// The start is over only once its end is stored, or a cancelled turn would be started again.
		if err := fault.OKIfDeleted(o.storeFailure(p)); err != nil && !o.closing {
			return err
		}
		o.preparation, o.attempts = nil, attempts{}
		o.processes++
		o.move(dormant)
		return nil
	}

	o.preparation = nil
	o.adopt(p.outcome.block, p.outcome.pump)
	outlivesShutdown := p.abortedByShutdown() && o.pump.Durable()
	if p.aborted != nil && !outlivesShutdown {
		o.terminate(*p.aborted)
	} else if b, err := blocks.Get(o.env.DB.Read, o.id); err == nil && o.pump.IsLooserThan(b.PermissionMode) {
		o.terminate(agent.Cancelled())
		o.retry = true // in the mode that was chosen meanwhile
	} else if err := o.sendInHand(p.outcome.prepared); err != nil {
		o.pump.Kill(storageFailure(err))
	}
	o.followProcess()
	return nil
}

func (o *owner) adopt(b *blocks.Block, pump *turn.Pump) {
	o.process = &process{pump: pump, subagent: b.ParentID != nil, hasTools: b.InTree(), turns: pump.Turns()}
	if a, err := o.env.Agents.Get(b.Agent); err == nil {
		o.steers = a.Capabilities().Steer
	}
	o.stale = true
}

// attach takes over a process that the last server left running.
func (o *owner) attach(ctx context.Context, b *blocks.Block) error {
	pump, err := o.env.Attach(ctx, b, o.m.hooks(b.ID, false))
	if err != nil {
		return err
	}
	o.adopt(b, pump)
	o.lease = o.m.config.Slots.Request(o.claim(b))
	if pump.Ending() && !pump.Rejected() {
		pump.TerminateAgain(stopGrace)
	}
	o.followProcess()
	return nil
}

// sendInHand gives a new process the messages of the open turn.
func (o *owner) sendInHand(prepared turn.Prepared) error {
	inHand, err := blocks.RunningMessages(o.env.DB.Read, o.id)
	if err != nil {
		return err
	} else if len(inHand) == 0 {
		return errNoMessage
	}
	for _, message := range inHand {
		if err := o.pump.Send(message, prepared); err != nil {
			return err
		}
		prepared = turn.Prepared{}
	}
	return nil
}

func storageFailure(err error) event.Result {
	return event.Failed(event.CodeStorage, "The message could not be given to the agent: %v.", err)
}
