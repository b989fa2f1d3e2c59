package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/workers"
)

// surveyTimeout keeps a worker that has just been cut off from holding up the list of all.
const surveyTimeout = 2 * time.Second

// ListWorkers describes the workers, with the agents that each has.
func (e *Engine) ListWorkers(ctx context.Context) []workers.Worker {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	list := e.workers.List()
	var surveys sync.WaitGroup
	for i, w := range list {
		if !w.Online {
			continue
		}
		surveys.Go(func() {
			for _, a := range e.catalog.All() {
				if e.placer.CheckInstalled(ctx, workers.Resolve(w.Name), a) == nil {
					list[i].Agents = append(list[i].Agents, a.Name)
				}
			}
		})
	}
	surveys.Wait()
	return list
}

// order gives a block's owner an order and waits for its effect, but not for a worker that is silent.
func (e *Engine) order(ctx context.Context, b *blocks.Block, give func(ctx context.Context, id string) error) error {
	if b.Private.Process == "" && b.Private.BusyChildren == 0 { // subagents work where their lead does
		return give(ctx, b.ID)
	}
	ctx, cancel := e.workers.UntilSilent(ctx, b.Worker)
	defer cancel()
	err := give(ctx, b.ID)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, proc.ErrUnreachable) {
		return fault.New(fault.Unavailable, event.ReasonWorkerSilent,
			"%v; its agent is told as soon as it does. If it is gone for good, remove the worker", cause)
	}
	return err
}
