package oneshot

import (
	"context"
	"errors"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/sched"
	"github.com/belay/belay/internal/turn"
)

// launchOf returns the process that a run asks for.
func launchOf(b *blocks.Block, options runspec.Spec) agent.Launch {
	launch := turn.Launch(b)
	launch.OneShot, launch.Memo = true, nil
	launch.AllowedTools, launch.MCPServers, launch.JSONSchema = options.AllowedTools, options.MCPServers, options.Schema()
	launch.Isolated = options.Isolated != nil && *options.Isolated
	if b.MaxCostUSD != nil {
		launch.MaxCostUSD = max(0, *b.MaxCostUSD-b.Usage.Own.Cost())
	}
	return launch
}

// attemptIn is attempt in the slot of a lease, which it releases.
func (m *Manager) attemptIn(ctx context.Context, id string, lease *sched.Lease) {
	defer lease.Release()
	m.attempt(ctx, id)
}

// attempt gives a run whose turn has begun a process, and sees that to its end.
func (m *Manager) attempt(ctx context.Context, id string) {
	r, ok := m.load(id)
	if !ok || !r.underWay() {
		return
	}
	pump, err := m.start(ctx, r)
	switch {
	case err == nil:
		m.follow(ctx, id, pump)
	case ctx.Err() != nil:
		m.store(ctx, id, turn.EndWith(whyKilled(ctx)))
	case r.BatchID != nil && m.placer.DiskIsFull(ctx, r.Worker):
		m.store(ctx, id, turn.EndWith(diskFull()))
	default:
		m.store(ctx, id, turn.EndWith(turn.Explain(err)))
	}
}

func (m *Manager) start(ctx context.Context, r *run) (*turn.Pump, error) {
	prompts, err := blocks.RunningMessages(m.env.DB.Read, r.ID)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	} else if len(prompts) == 0 {
		return nil, blocks.NotFound(r.ID)
	}
	if err := m.prepare(ctx, r); err != nil {
		return nil, err
	}
	pump, err := m.env.Start(ctx, r.Block, launchOf(r.Block, r.options), r.options.Limit(), turn.Hooks{})
	if err != nil {
		return nil, err
	}
	if err := pump.Send(prompts[0], turn.Prepared{}); err != nil {
		pump.Kill(event.Failed(event.CodeStorage, "The prompt could not be given to the agent: %v.", err))
	}
	return pump, nil
}

// follow stores a process's output until its whole tree is gone, and then the attempt's outcome.
func (m *Manager) follow(ctx context.Context, id string, pump *turn.Pump) {
	cancelled, shutdown := ctx.Done(), m.ctx.Done()
	for !pump.Exited() {
		if pump.Turns() > 0 && !pump.Ending() {
			pump.Kill(stopped()) // it has reported, so the turn keeps its own result
		}
		select {
		case out := <-pump.Output():
			pump.Handle(out)
		case <-pump.SaveDue():
			pump.Save()
		case <-cancelled:
			cancelled = nil
			if result := whyKilled(ctx); result.Status != event.StatusInterrupted || !pump.Durable() {
				pump.Kill(result)
			}
		case <-shutdown:
			shutdown = nil
			if pump.Durable() {
				pump.Detach()
				return
			}
		}
	}
	m.store(ctx, id, pump.Close())
}

func (m *Manager) store(ctx context.Context, id string, end turn.End) {
	m.retryWrite(id, func(tx *db.Tx) error { return m.settle(tx, id, end) })
	m.assess(ctx, id)
}
